package nodes

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// nodeEntries are a group's labels and taints, to which others may add.
type nodeEntries struct {
	labels owned.TextEntries
	taints ownership.Entries[string, spec.Taint]
}

func (s *nodeGroupState) nodeEntries(op *lifecycle.Op, want nodeGroupArgs, live *types.Nodegroup) nodeEntries {
	e := nodeEntries{
		labels: owned.EntriesOf(op, prop.Labels, nil, want.Labels, live.Labels),
		taints: ownership.Entries[string, spec.Taint]{
			Wanted:         taintEntries(want.Taints),
			Live:           taintEntries(specTaints(live.Taints)),
			MayBeUnwritten: op.MayBeUnwritten(prop.Taints),
			Same:           ownership.Equal[spec.Taint],
		},
	}
	labels, taints := s.Labels, taintEntries(s.Taints)
	if op.Creating && !s.keepsLiveValues() { // A killed run may have made it from other inputs.
		labels, taints = e.labels.Live, e.taints.Live
	}
	e.labels.SetRecorded(labels, ownership.GrantsOf(live.Tags), ownership.Itself)
	e.taints.SetRecorded(taints, ownership.GrantsOf(live.Tags), ownership.Itself)
	return e
}

func (e nodeEntries) added() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(e.labels.ToSet())), maps.Keys(e.taints.ToSet()))
}

// addedSettings names, for the GrantingTag, the settings that a refresh heeds only once state has them.
func addedSettings(live *types.Nodegroup, target nodeGroupArgs, tags []string) (added []string) {
	if len(tags) > 0 {
		added = append([]string{settingGrant(prop.AutoscalingGroupTags)}, tags...)
	}
	if target.WarmPool.IsEnabled() && !specWarmPool(live).Enabled {
		added = append(added, settingGrant(prop.WarmPool))
	}
	if target.NodeRepairConfig.IsTuned() && !new(specRepairConfig(live)).IsTuned() {
		added = append(added, settingGrant(prop.NodeRepairConfig))
	}
	return added
}

func settingGrant(input prop.Path) string { return "input " + input.String() }

// wasBeingSet reports whether a killed run may have added the setting.
func wasBeingSet(live *types.Nodegroup, input prop.Path) bool {
	return ownership.GrantsOf(live.Tags).Has(settingGrant(input))
}

// forceUpdateForEntries shows in the diff the labels, taints, tags and settings that a killed run has set.
func (s *nodeGroupState) forceUpdateForEntries(
	ctx context.Context, op *lifecycle.Op, want nodeGroupArgs, diff *lifecycle.Diff,
) error {
	live, err := op.AWS.NodeGroup(ctx, s.ClusterName, s.Name)
	if err != nil || ownership.GrantsOf(live.Tags) == "" {
		return awsapi.IgnoreGone(err)
	}
	entries := s.nodeEntries(op, want, live)
	tags, err := s.autoScalingTags(ctx, op, want, live)
	if awsapi.IgnoreGone(err) != nil {
		return err
	}
	set, remove := tags.Changes(op)
	inSync := map[prop.Path]bool{
		prop.Labels:               entries.labels.InSync(),
		prop.Taints:               entries.taints.InSync(),
		prop.AutoscalingGroupTags: len(set)+len(remove) == 0,
		prop.WarmPool: !wasBeingSet(live, prop.WarmPool) ||
			shape.Same(want.WarmPool.Effective(), specWarmPool(live)),
		prop.NodeRepairConfig: !wasBeingSet(live, prop.NodeRepairConfig) ||
			shape.Same(want.NodeRepairConfig.Effective(), specRepairConfig(live)),
	}
	for input, synced := range inSync {
		if !synced && !diff.Changed(input) {
			diff.ForceUpdate(input)
		}
	}
	return nil
}

// taintEntries are by key and effect, of which a node has one taint.
func taintEntries(taints []spec.Taint) map[string]spec.Taint {
	return ownership.Keyed(taints, func(taint spec.Taint) string { return taint.Key + ":" + string(taint.Effect) })
}

func taintList(entries map[string]spec.Taint) (taints []spec.Taint) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		taints = append(taints, entries[key])
	}
	return taints
}
