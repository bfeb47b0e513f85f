package wait

import "context"

type againKey struct{}

// LooksAgain reports whether the context is that of a probe after the first, which no earlier answer may serve.
func LooksAgain(ctx context.Context) bool { return ctx.Value(againKey{}) != nil }

func lookingAgain(ctx context.Context) context.Context {
	if LooksAgain(ctx) {
		return ctx
	}
	return context.WithValue(ctx, againKey{}, true)
}
