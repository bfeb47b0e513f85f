package sandbox_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

func TestControlABurstOfCallsMeetsTheRateLimit(t *testing.T) {
	// Its clock all but stands, so that only a jump refills a bucket.
	account := must(sandbox.Start(t.Context(), sandbox.Options{Speed: 0.001, BinDir: "../../bin"}))(t)
	t.Cleanup(func() { assert.NoError(t, account.Close()) })
	require.ErrorContains(t, account.SetFault("rate-limit", "0"), "calls a second")
	require.NoError(t, account.SetFault("rate-limit", "2"))
	config := account.DeployerConfig()
	config.RetryMaxAttempts = 1
	answeredOf := func(region string, calls int) (answered int) {
		client := eks.NewFromConfig(config, func(o *eks.Options) { o.Region = region })
		for range calls {
			if _, err := client.ListClusters(t.Context(), nil); err == nil {
				answered++
			} else {
				requireRefused(t, err, "TooManyRequestsException", "")
			}
		}
		return answered
	}
	assert.Equal(t, 10, answeredOf(config.Region, 15), "a full bucket")
	assert.Equal(t, 3, answeredOf("eu-west-1", 3), "another region has its own")
	account.AdvanceClock(2 * time.Second)
	assert.Equal(t, 4, answeredOf(config.Region, 15), "the refill, of which refused calls take nothing")
	account.AdvanceClock(time.Hour)
	assert.Equal(t, 10, answeredOf(config.Region, 15), "a bucket holds no more")
}
