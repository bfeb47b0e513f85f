package sweep

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

func TestTheSummaryLeadsWithWhatIsKeptAndNamesClaims(t *testing.T) {
	s := offlineSweep()
	survey := s.judge(inventory{volumes: []types.Volume{
		volume("vol-1", tags{
			ownedByProd:                               "owned",
			"kubernetes.io/created-for/pvc/name":      "data",
			"kubernetes.io/created-for/pvc/namespace": "shop",
		}),
		volume("vol-2", tags{ownedByProd: "owned"}),
	}})
	var said messages
	ctx := report.WithSink(t.Context(), &said, nil)
	s.reportSummary(ctx, Survey{}, nil)
	assert.Empty(t, said)
	s.reportSummary(ctx, survey, []Finding{{Type: instanceType, ID: "i-1", Proof: "a tag"}})
	const why = ": no PersistentVolume with reclaim policy Delete was seen for it\n"
	assert.Equal(t, messages{"kept 2 volumes; deleted 1 instance. Cluster prod had left these:\n" +
		"  kept volume vol-1 of PersistentVolumeClaim shop/data" + why +
		"  kept volume vol-2" + why +
		"  deleted instance i-1 (a tag)"}, said)
}

func TestTheStacksOwnSecurityGroupsAreNoBlockers(t *testing.T) {
	of := func(stack string) tags {
		return tags{ownership.StackTag: "shop/" + stack, ownership.ClaimTag: "claim/" + stack + "/digest/name"}
	}
	neverInState := of("dev")
	neverInState[ownership.PendingTag] = "name"
	found := inventory{securityGroups: []types.SecurityGroup{
		securityGroup("sg-1", "nodes", of("dev")),
		securityGroup("sg-2", "theirs", of("prod")),
		securityGroup("sg-3", "lost", neverInState),
	}}
	assert.Equal(t, []string{
		"security group sg-2 (theirs, of Pulumi stack shop/prod)",
		"security group sg-3 (lost, of Pulumi stack shop/dev)",
	}, vpcBlockers(found, nil, ownership.Stack{AllIDs: []string{"dev"}}))
}
