package owned

import (
	"context"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
)

// foreignObject is one that another tool made, and a Cluster's child has adopted.
type foreignObject struct {
	live  awsapi.ObjectStatus
	state lifecycle.CommonState
}

func adoptedObject(t *testing.T) *foreignObject {
	f := &foreignObject{live: active(ownership.Tags{}), state: lifecycle.CommonState{Claim: "mine"}}
	found, err := f.inNewRun().AdoptForeign(t.Context())
	require.NoError(t, err)
	require.True(t, found)
	return f
}

func (f *foreignObject) inNewRun() Object {
	const urn = "urn:pulumi:prod::shop::eksready:index:Cluster$eksready:index:Addon::prod-dns"
	return Object{
		Op: lifecycle.Circumstances{Component: "prod"}.NewOp(nil, urn), State: &f.state, What: "add-on dns",
		Describe: func(context.Context) (awsapi.ObjectStatus, error) { return f.live, nil },
		Tag: func(_ context.Context, _ string, set map[string]string, remove []string) error {
			maps.Copy(f.live.Tags, set)
			for _, key := range remove {
				delete(f.live.Tags, key)
			}
			return nil
		},
	}
}

// wouldBeDeleted asks as a destroy does.
func (f *foreignObject) wouldBeDeleted(t *testing.T) (deleted bool, warned string) {
	ctx, warnings := stub.WithWarnings(t)
	_, err := f.inNewRun().ReadIfStillOwned(ctx)
	require.NoError(t, awsapi.IgnoreGone(err))
	return err == nil, warnings.String()
}

func TestAnAdoptedObjectWithNoClaimIsLetGo(t *testing.T) {
	stripped := adoptedObject(t)
	clear(stripped.live.Tags)
	deleted, warned := stripped.wouldBeDeleted(t)
	assert.False(t, deleted)
	assert.Contains(t, warned, "puts the tags back")

	destroyedTwice := adoptedObject(t)
	for range 2 {
		deleted, _ = destroyedTwice.wouldBeDeleted(t)
		assert.False(t, deleted)
		assert.Empty(t, destroyedTwice.live.Tags)
	}

	imported := &foreignObject{live: active(ownership.Tags{})}
	deleted, _ = imported.wouldBeDeleted(t)
	assert.True(t, deleted, "state has no record of an adoption")
}

func TestAnUpdatePutsTheTagsOfAnAdoptedObjectBack(t *testing.T) {
	f := adoptedObject(t)
	had := maps.Clone(f.live.Tags)
	clear(f.live.Tags)
	o := f.inNewRun()
	_, err := o.AwaitIdleAndSyncTags(t.Context(), nil, nil)
	require.NoError(t, err)
	assert.Equal(t, had, f.live.Tags, "it is being adopted until this update has gone through")
	require.NoError(t, o.Op.FinishAdoptions(t.Context()))
	deleted, _ := f.wouldBeDeleted(t)
	assert.True(t, deleted)

	f.live = awsapi.ObjectStatus{TaggingID: "a namesake", Status: awsapi.Active, Tags: ownership.Tags{}}
	_, err = f.inNewRun().AwaitIdleAndSyncTags(t.Context(), nil, nil)
	require.NoError(t, err)
	assert.Empty(t, f.live.Tags)
}
