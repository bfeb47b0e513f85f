// Package report carries messages to the user through the context, with secrets taken out.
package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// Sink shows messages. Pulumi's logger is one.
type Sink interface {
	InfoStatus(string)
	Info(string)
	Warning(string)
}

type reporter struct {
	sink     Sink
	redactor *strings.Replacer
}

type key struct{}

// Shorter secrets, such as "true", would blot out ordinary words and so give themselves away.
const shortestRedacted = 5

// WithSink returns a context whose messages go to the sink, less the secrets.
func WithSink(ctx context.Context, sink Sink, secrets []string) context.Context {
	secrets = slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortestRedacted {
			pairs = append(pairs, secret, "[secret]")
		}
	}
	return context.WithValue(ctx, key{}, reporter{sink, strings.NewReplacer(pairs...)})
}

// Silenced returns a context whose messages go nowhere.
func Silenced(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, nil) }

// Redact takes the context's secrets out of a text.
func Redact(ctx context.Context, text string) string {
	if r, ok := ctx.Value(key{}).(reporter); ok {
		return r.redactor.Replace(text)
	}
	return text
}

// Status shows a line that the next one replaces.
func Status(ctx context.Context, format string, args ...any) {
	send(ctx, Sink.InfoStatus, format, args)
}

// Info shows a line that stays.
func Info(ctx context.Context, format string, args ...any) { send(ctx, Sink.Info, format, args) }

// Warn shows a warning.
func Warn(ctx context.Context, format string, args ...any) { send(ctx, Sink.Warning, format, args) }

func send(ctx context.Context, show func(Sink, string), format string, args []any) {
	if r, ok := ctx.Value(key{}).(reporter); ok {
		show(r.sink, InPlainWords(r.redactor.Replace(fmt.Sprintf(format, args...))))
	}
}

// JoinFew joins the first few items, and counts the rest.
func JoinFew(items []string) string {
	const shown = 5
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Counted puts a number before a noun whose plural ends in s.
func Counted(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return fmt.Sprint(number, " ", noun)
}
