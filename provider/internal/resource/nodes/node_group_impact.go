package nodes

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (a nodeGroupArgs) owner() impact.Owner {
	return impact.Owner{
		UpdateConfig: a.UpdateConfig.Effective(),
		ForceUpdate:  a.ForceUpdateVersion,
		ForceDelete:  a.ForceDelete,
	}
}

func (nodeGroup) NoteImpact(ctx context.Context, op *lifecycle.Op, s *nodeGroupState, want nodeGroupArgs) {
	switch owner := want.owner(); {
	case s == nil:
		next := nodeGroupState{nodeGroupArgs: want}
		noteReplacement(op, want.ClusterName, owner, next.succession(op).replacedWithoutDiff(ctx)...)
	case op.Creating:
		owner.ForceDelete = owner.ForceDelete || s.ForceDelete // The old group is deleted from its own state.
		noteReplacement(op, s.ClusterName, owner, s.ref())
	default:
		s.noteUpdate(ctx, op, want)
	}
}

func (s *nodeGroupState) noteUpdate(ctx context.Context, op *lifecycle.Op, want nodeGroupArgs) {
	ownCompute(op, s.ClusterName, s.ref(), want.owner())
	evicts := op.Changes(prop.Taints) && (!op.Known(prop.Taints) || len(noExecuteTaints(want.Taints)) > 0)
	if !op.Changes(prop.LaunchTemplateVersion) && !op.Changes(prop.ScalingConfig) && !evicts {
		return
	}
	live, err := op.AWS.NodeGroup(ctx, s.ClusterName, s.Name)
	if err != nil || aws.ToInt32(awsapi.OrZero(live.ScalingConfig).DesiredSize) == 0 {
		return
	}
	target := s.updateTarget(op, want, live)
	s.noteTemplateRoll(ctx, op, want, live)
	s.noteScalingIn(op, target, live)
	if evicts {
		s.noteTaints(op, target, live)
	}
}

// noteTemplateRoll compares with the live version, as the update does.
func (s *nodeGroupState) noteTemplateRoll(
	ctx context.Context, op *lifecycle.Op, want nodeGroupArgs, live *types.Nodegroup,
) {
	from := aws.ToString(awsapi.OrZero(live.LaunchTemplate).Version)
	version, causes := nextTemplateVersion(op, s.LaunchTemplateID, from, want.LaunchTemplateVersion)
	differs := op.Changes(prop.LaunchTemplateVersion) && from != "" && version != from
	if differs && !s.revertsTemplate(ctx, op, from, want) {
		noteCauses(op, s.ClusterName, impact.ComputeChange{Ref: s.ref(), Action: impact.Roll}, causes...)
	}
}

func (s *nodeGroupState) noteScalingIn(op *lifecycle.Op, target nodeGroupArgs, live *types.Nodegroup) {
	size := live.ScalingConfig.DesiredSize
	fewer := *size - target.ScalingConfig.Size(size)
	if !knowsSizes(op) {
		fewer = *size
	}
	if op.Changes(prop.ScalingConfig) && fewer > 0 {
		change := impact.ComputeChange{Ref: s.ref(), Action: impact.ScaleIn, Count: int(fewer)}
		noteCauses(op, s.ClusterName, change, impact.Cause{Input: prop.ScalingConfig, Unknown: !knowsSizes(op)})
	}
}

// knowsSizes reports whether the sizes that can take nodes away are known.
func knowsSizes(op *lifecycle.Op) bool {
	return op.Known(prop.ScalingConfig.Field(prop.DesiredSize)) && op.Known(prop.ScalingConfig.Field(prop.MaxSize))
}

// noteTaints is for EKS putting a group's new taints on its running nodes.
// https://docs.aws.amazon.com/eks/latest/userguide/node-taints-managed-node-groups.html
func (s *nodeGroupState) noteTaints(op *lifecycle.Op, target nodeGroupArgs, live *types.Nodegroup) {
	change := impact.ComputeChange{Ref: s.ref(), Action: impact.Evict}
	if !op.Known(prop.Taints) {
		change.Taints = []corev1.Taint{{Effect: corev1.TaintEffectNoExecute}} // Only a toleration of all keys fits it.
		noteCauses(op, s.ClusterName, change, impact.Cause{Input: prop.Taints, Unknown: true})
		return
	}
	had := noExecuteTaints(specTaints(live.Taints))
	var causes []impact.Cause
	for _, taint := range noExecuteTaints(target.Taints) {
		if slices.Contains(had, taint) {
			continue
		}
		cause := impact.Cause{Text: "they do not tolerate the NO_EXECUTE taint"}
		if !op.MarkedSecret(prop.Taints) {
			cause.Text += " " + taint.Key
		}
		change.Taints, causes = append(change.Taints, taint), append(causes, cause)
	}
	if len(causes) > 0 {
		noteCauses(op, s.ClusterName, change, causes...)
	}
}

func noExecuteTaints(taints []spec.Taint) (found []corev1.Taint) {
	for _, taint := range taints {
		if effect := taint.Effect.InKubernetes(); effect == corev1.TaintEffectNoExecute {
			found = append(found, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: effect})
		}
	}
	return found
}
