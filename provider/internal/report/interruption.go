package report

import (
	"regexp"
	"strings"
)

// Interrupted stands in for whatever a library says of a call that Ctrl-C has cut short.
const Interrupted = "the run was interrupted"

// wrappers are what the AWS SDK, client-go and gRPC put before the error of a context. They say nothing to a user.
const wrappers = `(?:` +
	`operation error [\w ]+: \w+, |https response error StatusCode: 0, RequestID: , |(?:request )?canceled, |` +
	`get identity: |get credentials: |failed to refresh cached credentials, |request send failed, |` +
	`failed to get rate limit token, |client rate limiter Wait returned an error: |` +
	`(?:Get|Put|Post|Patch|Delete) "[^"]*": |rpc error: code = \w+ desc = ` +
	`)*`

var (
	canceled = regexp.MustCompile(wrappers + `(?:context canceled|dial tcp[^\n]*?: operation was canceled)`)
	tooLate  = regexp.MustCompile(wrappers + `context deadline exceeded`)
)

// InPlainWords rewords the errors of contexts in a text. It works on text, since errors are also passed on as reasons.
func InPlainWords(text string) string {
	if !strings.Contains(text, "canceled") && !strings.Contains(text, "deadline") {
		return text
	}
	text = canceled.ReplaceAllLiteralString(text, Interrupted)
	return tooLate.ReplaceAllLiteralString(text, "the time ran out")
}
