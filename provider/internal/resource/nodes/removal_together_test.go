package nodes

import (
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/drain"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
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

func TestAGroupIsNotCordonedAheadOfItsSuccessor(t *testing.T) {
	stack := ownership.Stack{Name: "shop/prod", ID: "1", AllIDs: []string{"1"}}
	group := func(name, resource string, age time.Duration) compute.State {
		live := compute.State{Ref: compute.Ref{Kind: compute.ManagedNodeGroup{}, Name: name}}
		live.CreatedAt, live.Health.Status = time.Now().Add(-age), awsapi.Active
		live.Health.Tags = ownership.Tags{ownership.StackTag: stack.Name, ownership.ClaimTag: "c/1/" + resource}
		return live
	}
	old, dropped := group("old", "managed/web", time.Hour), group("dropped", "other/batch", time.Hour)
	all := []compute.State{old, dropped, group("new", "selfmanaged/web", 0)}
	for _, ready := range []bool{true, false} {
		works := func(compute.State) bool { return ready }
		assert.Equal(t, ready, hasBeenTakenOver(old, all, stack, works))
		assert.True(t, hasBeenTakenOver(dropped, all, stack, works))
	}
}

func TestAFailedDeleteUndoesAndFinishesForTheOthers(t *testing.T) {
	groups := compute.Refs(compute.ManagedNodeGroup{}, "accepted", "failing", "running", "waiting")
	op := lifecycle.NewOp(nil, "")
	d := computeDeleter{cluster: &incluster.ClusterRef{}, target: groups[1]}
	var undone []compute.Ref
	finished := 0
	d.departure(op, func(all *runstate.Departure) {
		all.Groups, all.Begun, all.UnderWay = groups, groups[:3], 2
		all.Undo = func(_ context.Context, refs []compute.Ref) { undone = refs }
		all.Unfinished = append(all.Unfinished, func(context.Context) error { finished++; return nil })
	})
	failure := errors.New("refused")
	assert.Equal(t, failure, d.endDelete(t.Context(), op, failure))
	assert.Equal(t, groups[3:], undone)
	assert.Zero(t, finished, "another Delete is under way")
	assert.NoError(t, d.endDelete(t.Context(), op, nil))
	assert.Equal(t, 1, finished)
	assert.Zero(t, op.Run.Departures.Get("").UnderWay)
}

func TestWithoutTheGuardsRecordEachGroupDrainsItself(t *testing.T) {
	op := lifecycle.NewOp(nil, "") // Any call to AWS would panic.
	d := computeDeleter{cluster: &incluster.ClusterRef{}}
	assert.NoError(t, d.drainAllGroups(t.Context(), op, drain.Group{}))
	assert.Empty(t, op.Run.Departures.Get("").Groups)
}
