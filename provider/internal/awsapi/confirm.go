package awsapi

import (
	"context"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// GoneStreak is how many reads in a row must find nothing: a single "not found" may be stale.
const GoneStreak = 3

// Confirmed reads an object, and reports it gone only once several reads agree.
func Confirmed[T any](ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	var found T
	var answer error
	misses := 0
	err := wait.For{What: "AWS to answer", Timeout: 5 * time.Minute}.Until(ctx, func(ctx context.Context) error {
		if found, answer = read(ctx); !Gone(answer) {
			return answer
		}
		if misses++; misses < GoneStreak {
			return wait.NotYet("not found; asking again")
		}
		return nil
	})
	if err != nil {
		return found, err
	}
	return found, answer
}
