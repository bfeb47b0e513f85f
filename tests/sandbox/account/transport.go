package account

import (
	"io"
	"net/http"
)

// plainBodies hides the WriteTo of the AWS SDK's request bodies, which fails once the SDK has closed them. On loopback
// the answer can come before net/http has looked for the body's end. It then takes that failure for a broken
// connection, and closes it under the answer.
type plainBodies struct{ http.RoundTripper }

func (t plainBodies) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil && request.Body != http.NoBody {
		request = request.Clone(request.Context())
		request.Body = struct{ io.ReadCloser }{request.Body}
	}
	return t.RoundTripper.RoundTrip(request)
}
