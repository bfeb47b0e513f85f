package eks

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakeaws"
)

const associationURN = "urn:pulumi:prod::shop::eksready:index:PodIdentityAssociation::"

func adoptingAssociation() *associationState {
	s := &associationState{associationArgs: associationArgs{Namespace: "shop", ServiceAccount: "api", Adopt: true}}
	s.ClusterName, s.Claim = "prod", "mine"
	return s
}

func TestOnlyANewAssociationAdopts(t *testing.T) {
	sibling := ownership.Holder{Claim: "C", StackID: "id", Resource: ownership.ResourceOf("", "sibling")}
	for name, c := range map[string]struct {
		lifecycle.Circumstances
		claim, refusal string
	}{
		"a new resource": {},
		"an edit":        {Circumstances: lifecycle.Circumstances{InState: true}, refusal: "already exists"},
		"--replace": {
			Circumstances: lifecycle.Circumstances{Args: []string{"pulumi", "up", "--replace", "**"}},
			refusal:       "already exists",
		},
		"a copy": {claim: sibling.String(), refusal: "held by another resource"},
	} {
		live := &types.PodIdentityAssociation{
			AssociationArn: new("arn/a-1"), Tags: ownership.Tags{ownership.ClaimTag: c.claim},
		}
		op := c.NewOp(fakeaws.Session(t, func(input any) any {
			return map[string]any{
				"ListPodIdentityAssociations": &eks.ListPodIdentityAssociationsOutput{
					Associations: []types.PodIdentityAssociationSummary{{AssociationArn: live.AssociationArn}},
				},
				"DescribePodIdentityAssociation": &eks.DescribePodIdentityAssociationOutput{Association: live},
				"TagResource":                    &eks.TagResourceOutput{},
			}[fakeaws.Operation(input)]
		}), associationURN+"api")
		s := adoptingAssociation()
		stub.AssertSays(t, stub.TextOf(association{}.CheckNameAvailable(t.Context(), op, s)), c.refusal)
		adopted, err := s.adoptExisting(t.Context(), op)
		require.NoError(t, err, name)
		assert.Equal(t, c.refusal == "", adopted, name)
	}
}

func TestTwoResourcesCannotAdoptOneAssociation(t *testing.T) {
	first, second := lifecycle.NewOp(nil, associationURN+"api"), lifecycle.NewOp(nil, associationURN+"copy")
	second.Run = first.Run
	require.NoError(t, adoptingAssociation().declare(t.Context(), first, false))
	require.NoError(t, adoptingAssociation().declare(t.Context(), first, true))
	assert.ErrorContains(t, adoptingAssociation().declare(t.Context(), second, true), "api adopts shop/api too")
}
