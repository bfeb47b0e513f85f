package sweep

import (
	"maps"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// capabilityAccount has capabilities by name, and no compute.
type capabilityAccount struct {
	capabilities map[string]*ekstypes.Capability
	listFailure  error
	deleted      []string
}

func (a *capabilityAccount) answer(input any) any {
	switch in := input.(type) {
	case *eks.ListCapabilitiesInput:
		if a.listFailure != nil {
			return a.listFailure
		}
		out := &eks.ListCapabilitiesOutput{}
		for _, name := range slices.Sorted(maps.Keys(a.capabilities)) {
			out.Capabilities = append(out.Capabilities, ekstypes.CapabilitySummary{CapabilityName: &name})
		}
		return out
	case *eks.DescribeCapabilityInput:
		return &eks.DescribeCapabilityOutput{Capability: a.capabilities[*in.CapabilityName]}
	case *eks.DeleteCapabilityInput:
		a.deleted = append(a.deleted, *in.CapabilityName)
		return &eks.DeleteCapabilityOutput{}
	case *eks.DeleteClusterInput:
		return fakeaws.Error("ResourceInUseException", "Cluster has capabilities attached")
	}
	return (&account{}).read(input)
}

func TestWhichCapabilitiesForbidADestroy(t *testing.T) {
	a := &capabilityAccount{capabilities: map[string]*ekstypes.Capability{
		"ours":     {Status: "ACTIVE", Tags: inStateOf("ours")},
		"imported": {Status: "ACTIVE"},
		"going":    {Status: "DELETING"},
		"by-hand":  {Status: "ACTIVE"},
	}}
	session := fakeaws.Session(t, a.answer)
	ctx, warnings := stub.WithWarnings(t)
	check := func() ([]string, error) {
		return CapabilityBlockers(ctx, session, "prod", ourStack(), []string{"imported"})
	}
	reasons, err := check()
	require.NoError(t, err)
	require.Len(t, reasons, 1)
	assert.Contains(t, reasons[0], "capability by-hand is not this stack's")

	for i, code := range []string{"AccessDeniedException", "UnknownOperationException", "InvalidRequestException"} {
		a.listFailure = fakeaws.Error(code, "no")
		reasons, err = check()
		assert.NoError(t, err, code)
		assert.Empty(t, reasons, code)
		assert.Len(t, *warnings, i+1, code)
	}
	a.listFailure = fakeaws.Error("ServerException", "no")
	_, err = check()
	assert.Error(t, err, "a failed list is not an empty one")
}

func TestAClusterIsDeletedOnlyAfterItsCapabilities(t *testing.T) {
	left := &ekstypes.Capability{Status: "CREATING", Tags: pendingIn("ours")}
	a := &capabilityAccount{capabilities: map[string]*ekstypes.Capability{"left": left, "theirs": {Status: "ACTIVE"}}}
	session := fakeaws.Session(t, a.answer)
	step := func() error { return DeleteCluster(t.Context(), session, "prod", ourStack(), deleteAll()) }
	assert.ErrorContains(t, step(), "capability theirs is still there")

	delete(a.capabilities, "theirs")
	assert.True(t, wait.Transient(step()))
	assert.Empty(t, a.deleted)

	left.Status = "ACTIVE"
	assert.True(t, awsapi.Busy(step()))
	assert.Equal(t, []string{"left"}, a.deleted)

	a.listFailure = fakeaws.Error("AccessDeniedException", "no")
	err := step()
	assert.ErrorContains(t, err, "it has capabilities")
	assert.False(t, awsapi.Busy(err), "no wait would mend it")
}
