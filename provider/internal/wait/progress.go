package wait

import (
	"context"
	"slices"
	"strings"
	"time"
)

// Progress says in a few words how far a long job has come, such as "2/5 nodes". It may say nothing.
type Progress func(context.Context) string

type progressKey struct{}

// WithProgress returns a context whose waits lead their status line with the progress, since terminals cut the line.
// That of an enclosing job comes first.
func WithProgress(ctx context.Context, progress Progress) context.Context {
	outer, _ := ctx.Value(progressKey{}).([]Progress)
	return context.WithValue(ctx, progressKey{}, append(slices.Clip(outer), progress))
}

func (f For) statusLine(ctx context.Context, reason string) string {
	all, _ := ctx.Value(progressKey{}).([]Progress)
	ctx = context.WithValue(ctx, progressKey{}, nil) // A Progress may wait too.
	var parts []string
	for _, progress := range all {
		if text := progress(ctx); text != "" {
			parts = append(parts, text)
		}
	}
	if len(parts) == 0 {
		if state, repeats := strings.CutPrefix(reason, f.What+" is "); repeats {
			reason = "it is " + state
		}
		return "waiting for " + f.What + ": " + reason
	}
	return strings.Join(append(parts, reason), "; ")
}

// longestSidePause is the widest spacing of looks that only accompany a job.
const longestSidePause = 20 * time.Second

// SidePause is how long to leave between looks that only accompany a job, which has run since start.
func SidePause(start time.Time) time.Duration {
	return min(max(time.Since(start)/20, shortestPause), longestSidePause)
}
