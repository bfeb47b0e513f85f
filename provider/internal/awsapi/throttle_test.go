package awsapi

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
)

// throttlingEKS answers in 20 ms, and throttles the calls that admits refuses.
type throttlingEKS struct {
	mu        sync.Mutex
	admits    func() bool
	throttled int
}

func (e *throttlingEKS) Do(*http.Request) (*http.Response, error) {
	<-time.After(20 * time.Millisecond)
	e.mu.Lock()
	defer e.mu.Unlock()
	body := io.NopCloser(strings.NewReader("{}"))
	reply := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: body}
	if !e.admits() {
		e.throttled++
		reply.StatusCode = 429
		reply.Header.Set("X-Amzn-Errortype", "TooManyRequestsException")
	}
	return reply, nil
}

// callTogether has each caller make its calls in turn, and says how many were throttled and how long all took.
func callTogether(t *testing.T, callers, calls int, admits func() bool) (throttled int, took time.Duration) {
	stub.AWS(t, nil)
	session, err := Connect(t.Context(), spec.Settings{})
	require.NoError(t, err)
	server := &throttlingEKS{admits: admits}
	client := eks.New(session.EKS.Options(), func(o *eks.Options) {
		o.HTTPClient, o.Credentials = server, aws.AnonymousCredentials{}
	})
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var all sync.WaitGroup
		for range callers {
			all.Go(func() {
				for range calls {
					_, err := client.ListClusters(t.Context(), nil)
					assert.NoError(t, err)
				}
			})
		}
		all.Wait()
		took = time.Since(start)
	})
	return server.throttled, took
}

func TestThrottlingSlowsAllCallersAndFailsNone(t *testing.T) {
	const rate, callers, calls = 5, 150, 2
	tokens, filledAt := 0.0, time.Time{}
	throttled, took := callTogether(t, callers, calls, func() bool {
		tokens, filledAt = min(tokens+rate*time.Since(filledAt).Seconds(), rate), time.Now()
		if tokens < 1 {
			return false
		}
		tokens--
		return true
	})
	assert.Less(t, throttled, callers+callers*calls*2/3, "beyond the first burst, a third of the tries")
	assert.Less(t, took.Seconds(), 1.2*callers*calls/rate, "the limit is used")
}

func TestThrottlingByChanceCostsLittle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	_, took := callTogether(t, 10, 30, func() bool { return random.Float64() > 0.2 })
	assert.Less(t, took, 15*time.Second)
}

func TestACallThatAwaitsItsTurnCanBeStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter()
		l.spacing, l.lastSent = mostSpacing, time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), mostSpacing/2)
		defer cancel()
		assert.ErrorIs(t, l.send(ctx, func() error { return nil }), context.DeadlineExceeded)
	})
}
