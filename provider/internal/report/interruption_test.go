package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheErrorsOfContextsAreReworded(t *testing.T) {
	for text, want := range map[string]string{
		"context canceled": "the run was interrupted",
		"stopped waiting for it (CREATING): context canceled. AWS goes on": "stopped waiting for it (CREATING): " +
			"the run was interrupted. AWS goes on",
		"subnetIds: operation error EC2: DescribeSubnets, https response error StatusCode: 0, RequestID: , " +
			"canceled, context canceled": "subnetIds: the run was interrupted",
		"operation error Auto Scaling: DescribeTags, request canceled, context canceled": "the run was interrupted",

		`listing: Get "https://127.0.0.1/api?limit=1": context deadline exceeded`: "listing: the time ran out",
		`Get "https://127.0.0.1": dial tcp 127.0.0.1:443: operation was canceled`: "the run was interrupted",
		"client rate limiter Wait returned an error: context canceled":            "the run was interrupted",
		"rpc error: code = Canceled desc = context canceled":                      "the run was interrupted",
		"operation error EKS: DescribeUpdate, the update was canceled": "operation error EKS: DescribeUpdate, " +
			"the update was canceled",
	} {
		assert.Equal(t, want, InPlainWords(text))
	}
}

func TestWhatTheAPIServerSaysOfItsOwnCallsIsKept(t *testing.T) {
	for _, text := range []string{
		`Internal error occurred: failed calling webhook "a.example.com": failed to call webhook: ` +
			`Post "https://hook.system.svc:9443/check?timeout=10s": context deadline exceeded`,
		`admission: failed calling webhook "a.example.com": Post "https://hook.system.svc:443": context canceled`,
		`conversion webhook for example.com/v1, Kind=A failed: Post "https://a.b.svc": context deadline exceeded`,
		`failing or missing response from https://10.0.1.5:4443: Get "https://10.0.1.5": context deadline exceeded`,
	} {
		assert.Equal(t, text+"\nnodes: "+Interrupted, InPlainWords(text+"\nnodes: context canceled"))
	}
}
