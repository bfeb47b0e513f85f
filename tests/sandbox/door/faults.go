package door

import (
	"net/http"

	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
	"github.com/eksready/pulumi-eksready/tests/sandbox/wire"
)

// dialect is how one family of services words the refusals that all share.
type dialect struct{ unknownKey, expiredKey, throttled, broken wire.Error }

const (
	invalidToken = "The security token included in the request is invalid."
	expiredToken = "The security token included in the request is expired"
	internal     = "An internal error has occurred"
)

func says(status int, code, message string) wire.Error {
	return wire.Error{Status: status, Code: code, Message: message}
}

func dialectOf(r *wire.Request) dialect {
	switch {
	case r.Service == "eks":
		return dialect{
			says(http.StatusForbidden, "UnrecognizedClientException", invalidToken),
			says(http.StatusForbidden, "ExpiredTokenException", expiredToken),
			says(http.StatusTooManyRequests, "TooManyRequestsException", "Too Many Requests"),
			says(http.StatusInternalServerError, "ServerException", internal),
		}
	case r.Service == "ec2":
		return dialect{
			says(http.StatusUnauthorized, "AuthFailure", "AWS was not able to validate the provided access credentials"),
			says(http.StatusBadRequest, "RequestExpired", "Request has expired."),
			says(http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."),
			says(http.StatusInternalServerError, "InternalError", internal),
		}
	case r.Form != nil:
		return dialect{
			says(http.StatusForbidden, "InvalidClientTokenId", invalidToken),
			says(http.StatusForbidden, "ExpiredToken", expiredToken),
			says(http.StatusBadRequest, "Throttling", "Rate exceeded"),
			says(http.StatusInternalServerError, "InternalFailure", internal),
		}
	}
	return dialect{
		says(http.StatusBadRequest, "UnrecognizedClientException", invalidToken),
		says(http.StatusBadRequest, "ExpiredTokenException", expiredToken),
		says(http.StatusBadRequest, "ThrottlingException", "Rate exceeded"),
		says(http.StatusInternalServerError, "InternalFailure", internal),
	}
}

// refusal is the reason why a call never reaches its service, or nil.
func (d *Door) refusal(r *wire.Request, known, expired bool) *wire.Error {
	words, faults := dialectOf(r), d.World.Faults
	switch {
	case !known:
		return &words.unknownKey
	case expired || faults.Has(fault.ExpiredCredentials):
		return &words.expiredKey
	case faults.Strikes(fault.Throttle):
		return &words.throttled
	case faults.Strikes(fault.ServerErrors):
		return &words.broken
	}
	return nil
}

// perhapsStale may answer a read with what the same read found the time before.
func (d *Door) perhapsStale(r *wire.Request, fresh *wire.Response) *wire.Response {
	if r.Mutating() || r.Service == "sts" || !d.World.Faults.Has(fault.StaleReads) {
		return fresh
	}
	key := [...]string{r.Caller.Account, r.Region, r.Service, r.Action, r.HTTP.URL.String(), string(r.Body)}
	if earlier, seen := d.lastReads.Swap(key, fresh); seen && d.World.Faults.Strikes(fault.StaleReads) {
		return earlier.(*wire.Response)
	}
	return fresh
}
