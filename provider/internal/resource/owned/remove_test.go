package owned

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

func TestRemove(t *testing.T) {
	for name, c := range map[string]struct {
		claim, status string
		afterDelete   string // Empty if it is gone then.
		calls         int
		failure       string
	}{
		"it is deleted once":                  {claim: "mine", status: awsapi.Active, calls: 1},
		"a newer resource's object is spared": {claim: "newer", status: awsapi.Active},
		"DELETE_FAILED is tried a few more times": {
			claim: "mine", status: awsapi.Active, afterDelete: "DELETE_FAILED", calls: 4, failure: "is DELETE_FAILED",
		},
		"a deletion under way is only waited for": {claim: "mine", status: awsapi.Deleting, failure: "DELETING"},
	} {
		synctest.Test(t, func(t *testing.T) {
			live := awsapi.ObjectStatus{Status: c.status, Tags: ownership.Tags{ownership.ClaimTag: c.claim}}
			o := objectWith(live, nil)
			o.Describe = func(context.Context) (awsapi.ObjectStatus, error) {
				if live.Status == "" {
					return awsapi.ObjectStatus{}, awsapi.ErrGone
				}
				return live, nil
			}
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
			defer cancel()
			calls := 0
			err := o.Remove(ctx, func(context.Context, awsapi.ObjectStatus) error {
				calls++
				live.Status = c.afterDelete
				return nil
			})
			assert.Equal(t, c.calls, calls, name)
			if c.failure == "" {
				assert.NoError(t, err, name)
			} else {
				assert.ErrorContains(t, err, c.failure, name)
			}
		})
	}
}

func TestOnlyWhatWasNeverSeenGetsTimeToShow(t *testing.T) {
	for name, c := range map[string]struct {
		exists, pauses bool
		answer         error
	}{
		"it goes with the call":            {exists: true},
		"it is not found":                  {pauses: true},
		"the call meets a lagging replica": {exists: true, answer: awsapi.ErrGone, pauses: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			live := awsapi.ObjectStatus{Status: awsapi.Active, Tags: ownership.Tags{ownership.ClaimTag: "mine"}}
			o, misses := objectWith(live, nil), 0
			var start time.Time
			o.Describe = func(context.Context) (awsapi.ObjectStatus, error) {
				if c.exists {
					return live, nil
				}
				if misses++; misses == 1 {
					start = time.Now()
				}
				return awsapi.ObjectStatus{}, awsapi.ErrGone
			}
			assert.NoError(t, o.Remove(t.Context(), func(context.Context, awsapi.ObjectStatus) error {
				c.exists = false
				return c.answer
			}))
			assert.Equal(t, awsapi.NotFoundReadsRequired, misses, name)
			assert.Equal(t, c.pauses, time.Since(start) > 0, name)
		})
	}
}
