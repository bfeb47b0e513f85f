package nodes

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

func TestWhichGroupsAnothersDeleteActsFor(t *testing.T) {
	stack := ownership.Stack{Name: "shop/prod", ID: "1", AllIDs: []string{"1"}}
	for name, c := range map[string]struct {
		tags            ownership.Tags
		status          string
		protected, want bool
	}{
		"the Cluster's own":          {want: true},
		"another stack's":            {tags: ownership.Tags{ownership.ClaimTag: "c/2/r/web"}},
		"another tool's":             {tags: ownership.Tags{ownership.ClaimTag: "", ownership.StackTag: ""}},
		"that of a NodeGroup":        {tags: ownership.Tags{ownership.MadeForTag: "prod-0a1b2c3d"}},
		"one that is in no state":    {tags: ownership.Tags{ownership.PendingTag: "web"}},
		"one that would be let go":   {tags: ownership.Tags{ownership.AdoptingTag: "true"}},
		"one that AWS protects":      {protected: true},
		"one that is deleted before": {status: awsapi.Deleting},
	} {
		live := compute.State{Protected: c.protected}
		live.Health.Status = c.status
		live.Health.Tags = ownership.Tags{
			ownership.StackTag: stack.Name, ownership.ClaimTag: "c/1/r/web", ownership.MadeForTag: "prod",
		}
		maps.Copy(live.Health.Tags, c.tags)
		assert.Equal(t, c.want, isDeletableChild(live, "prod", stack), name)
	}
}
