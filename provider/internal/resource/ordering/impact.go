package ordering

import (
	"context"
	"reflect"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// A preview does not call what the program has dropped, so the ordering hooks speak for it.

// NoteImpact also tells each group what the program has edited, since Preflight alone has the old inputs as written.
func (preflightCheck) NoteImpact(_ context.Context, op *lifecycle.Op, s *preflightState, want preflightArgs) {
	if op.Creating || op.Component() == "" {
		return
	}
	for key := range want.NodeGroups {
		op.NoteGroupEdits(key, s.editsOf(op, want, key))
	}
	op.NoteImpact(s.Name, func(*impact.Plan) {}) // Whatever else is noted of the cluster is then summed up.
	wanted := want.EnabledAddons()
	for name, addon := range s.EnabledAddons() {
		if _, stays := wanted[name]; !stays && !want.NodeGroupsOnly {
			op.Own(s.Name, impact.Subject{Addon: name}, impact.Owner{})
			if !addon.KeepsSoftware(name) {
				noteUninstall(op, s.Name, impact.AddonChange{Addon: name})
			}
		}
	}
}

// editsOf lists the edited inputs of a group, and those of the cluster that reach its nodes.
func (s *preflightState) editsOf(op *lifecycle.Op, want preflightArgs, key string) (edits []impact.Cause) {
	wanted := want.NodeGroups[key]
	old, existed := s.NodeGroups[key]
	if !existed {
		if old, existed = s.NodeGroups[wanted.RenamedFrom]; !existed {
			return nil
		}
	}
	before, after := reflect.ValueOf(old.NodeGroup), reflect.ValueOf(wanted.NodeGroup)
	for _, field := range shape.Fields(before.Type()) {
		known := op.Known(prop.NodeGroups.Key(key).Field(field.Path()))
		was, is := before.FieldByName(field.GoName).Interface(), after.FieldByName(field.GoName).Interface()
		if !known || !reflect.DeepEqual(was, is) {
			edits = append(edits, impact.Cause{Input: field.Path(), Unknown: !known})
		}
	}
	edits = append(edits, op.Causes(prop.InstanceTags, prop.Iam)...)
	had, has := len(s.RulesFor(spec.ToNodes)) > 0, len(want.RulesFor(spec.ToNodes)) > 0
	if had != has {
		text := "the first rule for nodes adds"
		if had {
			text = "without a rule, nodes lose"
		}
		edits = append(edits, impact.Cause{
			Input: prop.SecurityGroupRules, Text: prop.SecurityGroupRules.String() + " (" + text + " a security group)",
		})
	}
	return edits
}

// NoteImpact speaks for an add-on that was dropped in a run which failed after Preflight had recorded that. Only the
// add-on's own state knows whether its software is kept.
func (barrier) NoteImpact(_ context.Context, op *lifecycle.Op, s *barrierState, want barrierArgs) {
	if op.Creating || op.Component() == "" || want.Stage != StageReady {
		return
	}
	for _, name := range s.Addons {
		dropped := !op.Declares(op.Component() + "-addon-" + name)
		if dropped && !spec.CoreAddon(name) && !isNoted(op, s.ClusterName, impact.Subject{Addon: name}) {
			noteUninstall(op, s.ClusterName, impact.AddonChange{Addon: name, Maybe: true})
		}
	}
}

func noteUninstall(op *lifecycle.Op, cluster string, change impact.AddonChange) {
	change.Removed = true
	op.NoteImpact(cluster, func(plan *impact.Plan) { plan.Addons = append(plan.Addons, change) })
}

// noteRemovals notes the dropped compute that no resource has claimed to replace.
func (s *guardState) noteRemovals(ctx context.Context, op *lifecycle.Op, dropped compute.Change) {
	for _, ref := range dropped.Removed {
		if !isNoted(op, s.ClusterName, impact.Subject{Compute: ref}) {
			live, _ := s.ComputeAPI(op).Describe(ctx, ref) // Without its tags, it goes by its name in AWS.
			s.noteRemoval(op, impact.ComputeChange{Ref: ref}, live.Health.Tags)
		}
	}
}

// noteUnfinishedRemoval is for compute that the guard's state has lost, since the engine deletes after it has updated
// the guard. It may also have been retained, or taken out of state.
func (s *guardState) noteUnfinishedRemoval(op *lifecycle.Op, ref compute.Ref, tags ownership.Tags) {
	letGo := ownership.IsBeingAdopted(tags)
	if op.InProgram() && !letGo && !isNoted(op, s.ClusterName, impact.Subject{Compute: ref}) {
		change := impact.ComputeChange{Ref: ref, Maybe: true, Reasons: []string{"an earlier run left it"}}
		s.noteRemoval(op, change, tags)
	}
}

func isNoted(op *lifecycle.Op, cluster string, subject impact.Subject) (noted bool) {
	op.NoteImpact(cluster, func(plan *impact.Plan) { _, noted = plan.Owners[subject] })
	return noted
}

func (s *guardState) noteRemoval(op *lifecycle.Op, change impact.ComputeChange, tags ownership.Tags) {
	resource := ownership.HolderOf(tags).Resource.Name
	owner := impact.Owner{Key: op.KeyOf(resource), ForceDelete: slices.Contains(s.ForceDeleted, change.Ref.Name)}
	if op.Declares(resource) { // Its key now stands for its successor.
		owner.Key, change.Reasons = "", []string{"an earlier run began to replace it"}
	}
	change.Action = impact.Remove
	op.Own(s.ClusterName, impact.Subject{Compute: change.Ref}, owner)
	op.NoteImpact(s.ClusterName, func(plan *impact.Plan) { plan.Compute = append(plan.Compute, change) })
}
