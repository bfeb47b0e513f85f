package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
	"github.com/eksready/pulumi-eksready/provider/internal/stub/fakekube"
)

// manyGroups have a node and a pod each, beside a group that stays. The Group is the first of them.
func manyGroups(t *testing.T, count int) (*fakekube.Server, Group, []compute.Ref) {
	server := fakekube.NewServer(t, currentCNI(), groupNode("staying"), runningPod("bystander", "staying"))
	aws := account{groups: map[string]types.NodegroupStatus{}}
	var groups []compute.Ref
	for i := range count {
		name := fmt.Sprint("going-", i)
		server.Put(groupNode(name), runningPod("on-"+name, name))
		aws.groups[name] = "ACTIVE"
		groups = append(groups, groupNamed(name))
	}
	group := Group{Removal: removalOf(groups[0], aws.session(t), server.Cluster()), Stack: testStack()}
	group.Settings.Timeout = time.Minute
	group.Change = func() compute.Change { return compute.Change{Removed: groups} }
	return server, group, groups
}

func allBegun(compute.Ref) bool { return true }

func verbsOf(writes []string) (verbs []string) {
	for _, write := range writes {
		verbs = append(verbs, strings.Fields(write)[0])
	}
	return slices.Compact(verbs)
}

func TestGroupsThatGoWithTheirClusterAreDrainedAsOne(t *testing.T) {
	const count = 2 * fewNodes
	server, group, groups := manyGroups(t, count)
	var listsBeforeDeletes atomic.Int64
	server.Intercept = func(call fakekube.Call) error {
		if call.String() == "list pods" && !slices.Contains(verbsOf(server.Writes()), "delete") {
			listsBeforeDeletes.Add(1)
		}
		return nil
	}
	var err error
	group.DrainedNodes, err = group.DrainTogether(t.Context(), groups, allBegun)
	require.NoError(t, err)
	assert.Len(t, group.DrainedNodes, count)
	assert.Equal(t, []string{"patch", "delete", "patch"}, verbsOf(server.Writes()), "cordons, pods, and then the CNI")
	assert.Len(t, server.Writes(), 3*count)
	assert.EqualValues(t, 1, listsBeforeDeletes.Load())
	assert.NotContains(t, server.Writes(), "patch nodes staying")
	assert.NotContains(t, server.Writes(), "delete pods bystander")

	group.IgnorePDBs = true
	server.Put(runningPod("tolerant", "going-0"))
	require.NoError(t, group.DrainAndStopCNI(t.Context(), false))
	assert.Len(t, server.Writes(), 3*count, "a group's own Delete finds the work done")

	server.Put(groupNode("going-0", func(node *corev1.Node) { node.Name = "late" }), runningPod("on-late", "late"))
	require.NoError(t, group.DrainAndStopCNI(t.Context(), false))
	assert.Contains(t, server.Writes(), "delete pods on-late", "unless a node has joined since")
}

func TestAGroupWhoseDeleteHasNotBegunKeepsWhatItsBudgetsProtect(t *testing.T) {
	server, group, groups := manyGroups(t, 3)
	server.Intercept = func(call fakekube.Call) error {
		if call.String() == "eviction pods on-going-1" {
			return pdbRefusal()
		}
		return nil
	}
	drained, err := group.DrainTogether(t.Context(), groups, func(ref compute.Ref) bool { return ref == groups[0] })
	require.NoError(t, err)
	assert.Equal(t, sets.New("going-0", "going-2"), drained)
	removals := slices.DeleteFunc(server.Writes(), func(write string) bool { return strings.HasPrefix(write, "patch") })
	assert.ElementsMatch(t,
		[]string{"delete pods on-going-0", "eviction pods on-going-1", "eviction pods on-going-2"}, removals)
	for name, emptied := range map[string]bool{"going-0": true, "going-1": false, "going-2": true} {
		node := liveNode(t, server, name)
		assert.True(t, node.Spec.Unschedulable, name)
		assert.Equal(t, emptied, isExcluded(node), name)
		assert.Equal(t, emptied, node.Labels[computeTypeLabel] == computeTypeWithoutCNI, name)
	}
}

func TestADrainOfSeveralGroupsThatFails(t *testing.T) {
	t.Run("leaves each to its own drain, and one refusal keeps no other pod", func(t *testing.T) {
		server, group, groups := manyGroups(t, 3)
		server.Intercept = func(call fakekube.Call) error {
			if call.String() == "delete pods on-going-0" {
				return apierrors.NewBadRequest("denied")
			}
			return nil
		}
		drained, err := group.DrainTogether(t.Context(), groups, allBegun)
		require.NoError(t, err)
		assert.Empty(t, drained)
		assert.Contains(t, server.Writes(), "delete pods on-going-2")
	})
	t.Run("leaves the others their own time", func(t *testing.T) {
		server, group, groups := manyGroups(t, 3)
		held := func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/hold"} }
		server.Put(runningPod("slow", "going-0", endingIn(time.Hour), held))
		server.Put(runningPod("slower", "going-1", endingIn(time.Hour), held))
		synctest.Test(t, func(t *testing.T) {
			ctx, warned := stub.WithWarnings(t)
			drained, err := group.DrainTogether(ctx, groups, allBegun)
			require.NoError(t, err)
			assert.Equal(t, sets.New("going-0", "going-2"), drained)
			stub.AssertSays(t, warned.String(), "pod shop/slow is stopping")
		})
	})
	t.Run("is undone for every group if it was interrupted", func(t *testing.T) {
		server, group, groups := manyGroups(t, 3)
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		server.Intercept = func(call fakekube.Call) error {
			if call.Verb == "delete" {
				interrupt()
			}
			return nil
		}
		_, err := group.DrainTogether(ctx, groups, allBegun)
		require.ErrorIs(t, err, context.Canceled)
		for _, ref := range groups {
			assert.False(t, HasBegun(liveNode(t, server, ref.Name)), ref.Name)
		}
	})
}

func TestGroupsThatGoLaterAreOnlyCordoned(t *testing.T) {
	server, group, groups := manyGroups(t, 3)
	group.IgnorePDBs = true // The forceDelete of one group is not the others'.
	group.CordonAhead(t.Context(), groups[1:])
	assert.ElementsMatch(t, []string{"patch nodes going-1", "patch nodes going-2"}, server.Writes())
	assert.True(t, liveNode(t, server, "going-1").Spec.Unschedulable)
	assert.False(t, isExcluded(liveNode(t, server, "going-1")))

	group.UndoDrains(t.Context(), groups[2:])
	assert.True(t, liveNode(t, server, "going-1").Spec.Unschedulable)
	assert.False(t, liveNode(t, server, "going-2").Spec.Unschedulable)

	server, group, groups = manyGroups(t, 2)
	server.Put(groupNode("staying", cordoned))
	group.CordonAhead(t.Context(), groups[1:])
	assert.Empty(t, server.Writes(), "the drain will be refused")
}
