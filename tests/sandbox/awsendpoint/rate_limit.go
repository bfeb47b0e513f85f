package awsendpoint

import (
	"strconv"
	"sync"
	"time"

	"github.com/eksready/pulumi-eksready/tests/sandbox/awsproto"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
)

// burstSeconds is how many seconds of refill a bucket holds. EC2's bucket for a read holds 100 tokens, and gets 20 a
// second. EKS publishes no figures, so every service gets those, for all its actions together.
// https://docs.aws.amazon.com/ec2/latest/devguide/ec2-api-throttling.html
const burstSeconds = 5

type bucketKey struct{ account, region, service string }

// tokenBuckets are those of the fault rate-limit. The zero value has them all full.
type tokenBuckets struct {
	mu sync.Mutex
	// fullAt is the simulated time at which each bucket is full again.
	fullAt map[bucketKey]time.Duration
}

// take reports whether the bucket had a token.
func (b *tokenBuckets) take(key bucketKey, perSecond float64, now time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	fullAt := max(b.fullAt[key], now) + time.Duration(float64(time.Second)/perSecond)
	if fullAt > now+burstSeconds*time.Second {
		return false
	}
	if b.fullAt == nil {
		b.fullAt = map[bucketKey]time.Duration{}
	}
	b.fullAt[key] = fullAt
	return true
}

func (e *Endpoint) exceedsRateLimit(r *awsproto.Request) bool {
	value, limited := e.Sim.Faults.Value(fault.RateLimit)
	perSecond, _ := strconv.ParseFloat(value, 64) // The fault was checked when it was set.
	return limited && !e.buckets.take(bucketKey{r.Caller.Account, r.Region, r.Service}, perSecond, e.Sim.Clock.Now())
}
