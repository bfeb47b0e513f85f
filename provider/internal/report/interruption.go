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
	// quoted begins the API server's report of a call of its own, whose address tells which port is closed.
	quoted = regexp.MustCompile(
		`Internal error occurred: |failed calling webhook|conversion webhook for|failing or missing response from`)
)

// InPlainWords rewords the errors of contexts in a text. It works on text, since errors are also passed on as reasons.
func InPlainWords(text string) string {
	if !strings.Contains(text, "canceled") && !strings.Contains(text, "deadline") {
		return text
	}
	var plain strings.Builder
	for line := range strings.Lines(text) {
		end := len(line)
		if found := quoted.FindStringIndex(line); found != nil {
			end = found[0]
		}
		ours := canceled.ReplaceAllLiteralString(line[:end], Interrupted)
		plain.WriteString(tooLate.ReplaceAllLiteralString(ours, "the time ran out") + line[end:])
	}
	return plain.String()
}
