// Package nodes holds the resources that run pods, and how any of them is drained, replaced and deleted.
package nodes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// ManagedNodeGroup is an EKS managed node group.
var ManagedNodeGroup = lifecycle.Custom[nodeGroupArgs, nodeGroupState](lifecycle.Info{
	Name: "ManagedNodeGroup", Timeout: time.Hour, UpdateTimeout: 12 * time.Hour,
	Description: "An EKS managed node group. A replacement starts at the old group's size. Deleting it drains its " +
		"nodes, honouring PodDisruptionBudgets, and removes the ENIs that they leave. " +
		"Import it by `<cluster name>:<group name>`.",
}, nodeGroup{})

type nodeGroup struct{}

type nodeGroupArgs struct {
	incluster.ClusterRef
	owned.GeneratedName
	adoptionArgs
	spec.NodeSettings
	releaseArgs
	subnetDefaults
	// The nodes' role.
	NodeRoleArn string `json:"nodeRoleArn" is:"replaces" form:"role"`
	// The Kubernetes version of the nodes. A new group starts at the cluster's. Raising it rolls the nodes, and
	// lowering it needs allowRollback. By default they stay at the version that they start with.
	KubernetesVersion string `json:"kubernetesVersion,omitempty" is:"computed" form:"version"`
	// A launch template for the nodes. Defaults to none.
	LaunchTemplateID string `json:"launchTemplateId,omitempty" is:"replaces"`
	// The template's version number. Defaults to its default version at creation. A change rolls the nodes.
	LaunchTemplateVersion string `json:"launchTemplateVersion,omitempty" is:"computed" form:"number"`
	// The id of a certificate authority that the nodes must trust, such as the cluster's preparedCertificateAuthorityId
	// output. Defaults to the last one given. Another id rolls the nodes, unless the template names the image.
	CertificateAuthorityID string `json:"certificateAuthorityId,omitempty" is:"computed" form:"authority"`
	// Whether the template names the image, which a group cannot start or stop doing. Defaults to false.
	CustomImage bool `json:"customImage,omitempty" is:"replaces"`
	// Whether to default to one subnet only, as a placement group needs. Defaults to false.
	SingleSubnet bool `json:"singleSubnet,omitempty" is:"replaces"`
	// How long the pods may take to leave when the group is deleted. A change replaces nothing.
	DrainTimeout string `json:"drainTimeout,omitempty" form:"duration" default:"15m"`
	// How long the group may take to be ACTIVE. Defaults to an hour. A change replaces nothing.
	ReadyTimeout string `json:"readyTimeout,omitempty" form:"duration"`
	// Which rules of the last look at the subnets only warn. By default all that can refuse do. A change replaces
	// nothing.
	Preflight spec.PreflightSettings `json:"preflight,omitzero"`
	// Tags for the group, which do not reach its instances. Defaults to none. They change in place.
	Tags map[string]string `json:"tags,omitempty" is:"tags" keys:"tag" form:"tagValue" max:"45"`
}

type nodeGroupState struct {
	nodeGroupArgs
	lifecycle.CommonState
	owned.ActiveHistory
	releaseState
	// The group's ARN.
	Arn string `json:"arn"`
	// The Auto Scaling group that EKS made for it.
	AutoScalingGroupName string `json:"autoScalingGroupName,omitempty"`
	// The working group that it was made to replace, if any. Until it has been ACTIVE, its failure then stops every
	// run.
	Predecessor string `json:"predecessor,omitempty"`
	// What an adopted group had when it was last read, for making it again.
	LiveValues *LiveValues `json:"liveValues,omitempty" is:"volatile" holds:"instanceTypes capacityType scalingConfig"`
}

func (nodeGroup) Validate(op *lifecycle.Op, args nodeGroupArgs) prop.Problems {
	problems := append(args.Problems(), preflight.SettingsProblems(args.Preflight, op.Known)...)
	if args.WarmPool.IsEnabled() && (args.CustomImage || args.AmiType == spec.CustomImage) {
		problems.Add(prop.WarmPool, spec.WarmPoolNeedsEKSImage)
	}
	return append(problems, args.nameProblems(args.Name)...)
}

func (s *nodeGroupState) ref() compute.Ref {
	return compute.Ref{Kind: compute.ManagedNodeGroup{}, Name: s.Name}
}

func (s *nodeGroupState) deleter() computeDeleter {
	return computeDeleter{
		cluster:      &s.ClusterRef,
		target:       s.ref(),
		state:        &s.CommonState,
		drainTimeout: s.DrainTimeout,
		forceDelete:  s.ForceDelete,
		adopted:      s.keepsLiveValues(),
	}
}

func (s *nodeGroupState) object(op *lifecycle.Op) owned.Object {
	return owned.Object{
		Op:                    op,
		State:                 &s.CommonState,
		What:                  "node group " + s.Name,
		ID:                    s.ClusterName + ":" + s.Name,
		Tag:                   op.AWS.TagEKS,
		Operations:            awsapi.NodeGroupOperations(s.ClusterName),
		ReadyTimeout:          cmp.Or(s.ReadyTimeout, "1h"),
		NeverReusePredecessor: true,
		ExtraProviderTags:     ownership.Tags{ownership.MadeForTag: s.MadeFor},
		Describe:              s.ComputeAPI(op).HealthReader(s.ref()),
		KubernetesDiagnostics: func(ctx context.Context) []string {
			client, err := s.KubeClient(ctx, op)
			if err != nil {
				return nil
			}
			return readiness.NotReadyInstances(ctx, s.ComputeAPI(op), client, s.ref())
		},
	}
}

func (nodeGroup) Create(ctx context.Context, op *lifecycle.Op, s *nodeGroupState) error {
	cluster, err := s.ReadCluster(ctx, op)
	if err != nil {
		return err
	}
	if existing, err := s.groupToAdopt(ctx, op); err != nil {
		return err
	} else if existing != nil {
		return s.adopt(ctx, op, existing)
	}
	inheritance, err := s.inherit(ctx, op, aws.ToString(cluster.Version))
	if err != nil {
		return err
	}
	if err := checkWithoutPreflight(ctx, op, nil, s.nodeGroupArgs); err != nil {
		return err
	}
	if err := s.checkMappingIsNotShared(ctx, op, cluster); err != nil {
		return err
	}
	instances, err := s.resolveInstanceChoice(ctx, op)
	if err != nil {
		return err
	}
	defaulted := len(s.SubnetIDs) == 0
	s.SubnetIDs, err = preflight.ChooseSubnets(ctx, op.AWS, preflight.NewCompute{
		Cluster: cluster, SubnetIDs: s.SubnetIDs, InstanceTypes: instances.names, Catalog: instances.instanceTypes,
		UsesProxy: instances.usesProxy, Settings: s.Preflight, DefaultSubnetIDs: s.DefaultSubnetIDs,
	})
	if err != nil {
		return err
	}
	s.AmiType = instances.amiType
	if defaulted && s.SingleSubnet {
		s.SubnetIDs = []string{slices.Min(s.SubnetIDs)}
	}
	madeFrom := slices.Sorted(slices.Values(slices.Concat(s.SubnetIDs, s.InstanceTypes,
		[]string{s.NodeRoleArn, s.LaunchTemplateID, string(s.CapacityType), string(s.AmiType)})))
	var inherited *int32
	if s.Predecessor, inherited, err = s.succession(op).begin(ctx, madeFrom); err != nil {
		return err
	}
	want := s.nodeGroupArgs
	if err := s.setFirstRelease(ctx, op, cluster); err != nil {
		return err
	}
	if err := s.succession(op).beginAsCanary(ctx, &s.ClusterRef); err != nil {
		return err
	}
	if err := clearStaleEntry(ctx, op, cluster, s.NodeRoleArn); err != nil {
		return err
	}
	o := s.object(op)
	create := func() error {
		return o.CreateOrReclaim(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
			return s.createAtFirstRelease(ctx, op, want, inheritance.createInput(want, inherited, tags))
		}, madeFrom...)
	}
	for attempt := 1; ; attempt++ {
		if err := s.createAloneIfFirst(ctx, op, create); err != nil {
			return err
		}
		live, err := o.Await(ctx, owned.RequireUpdatable)
		if err == nil {
			err = s.converge(ctx, op, want)
		}
		if attempt > 1 || !failedFromIAMDelay(live) {
			return warnIfNotGating(ctx, op, want.GatesReadiness, err, s.Predecessor != "")
		}
		report.Warn(ctx, "making %s once more: %v", o.What, err)
		if err := s.deleter().removeNodes(ctx, op); err != nil {
			return err
		}
	}
}

// failedFromIAMDelay reports whether a group failed only because nodeGroupServiceRole was too new, or because IAM
// throttled EKS. Not documented; reported in
// https://github.com/hashicorp/terraform-provider-aws/issues/44853
// Assumed: another try usually mends that.
func failedFromIAMDelay(live awsapi.ObjectStatus) bool {
	otherIssue := func(issue string) bool {
		roleTooNew := strings.HasPrefix(issue, "AccessDenied:") && strings.Contains(issue, "service-linked role")
		return !roleTooNew && !strings.HasPrefix(issue, "IamThrottling:")
	}
	return live.CreateFailed() && len(live.Issues) > 0 && !slices.ContainsFunc(live.Issues, otherIssue)
}

// warnIfNotGating turns the failure of a group that does not gate readiness into a warning. A replacement always fails
// the run: going on would drain the working group. So does a canary, or the later groups would roll.
func warnIfNotGating(ctx context.Context, op *lifecycle.Op, gates *bool, err error, replacing bool) error {
	if err == nil || spec.TrueIfUnset(gates) || replacing || isCanary(op) || errors.Is(err, context.Canceled) {
		return err
	}
	report.Warn(context.WithoutCancel(ctx), "going on, since gatesReadiness is false: %v", err)
	op.RetryNextRun()
	return nil
}

func (s *nodeGroupState) orphans(op *lifecycle.Op) OrphanSearch {
	return ownOrphans(op, compute.ManagedNodeGroup{}, s.ClusterRef, s.GeneratedName, namesBeingReplaced(op)...)
}

func createGroupInput(args nodeGroupArgs, inheritedSize *int32, tags map[string]string) *eks.CreateNodegroupInput {
	least, most := args.ScalingConfig.Bounds()
	input := &eks.CreateNodegroupInput{
		ClusterName:   &args.ClusterName,
		NodegroupName: &args.Name,
		NodeRole:      &args.NodeRoleArn,
		Subnets:       args.SubnetIDs,
		InstanceTypes: args.InstanceTypes,
		CapacityType:  types.CapacityTypes(args.CapacityType),
		ScalingConfig: &types.NodegroupScalingConfig{
			MinSize:     &least,
			MaxSize:     &most,
			DesiredSize: new(args.ScalingConfig.Size(inheritedSize)),
		},
		Labels:           args.Labels,
		Taints:           eksTaints(args.Taints),
		Tags:             tags,
		AmiType:          types.AMITypes(args.AmiType),
		UpdateConfig:     eksUpdateConfig(args.UpdateConfig.Effective()),
		NodeRepairConfig: eksRepairConfig(args.NodeRepairConfig.Effective()),
	}
	if args.WarmPool.IsEnabled() {
		input.WarmPoolConfig = eksWarmPool(args.WarmPool.Effective(), nil)
	}
	if args.LaunchTemplateID != "" {
		input.LaunchTemplate = &types.LaunchTemplateSpecification{
			Id:      &args.LaunchTemplateID,
			Version: awsapi.NilIfZero(args.LaunchTemplateVersion),
		}
	}
	return input
}

func (nodeGroup) Import(id string, s *nodeGroupState) error {
	s.GatesReadiness = new(true)
	s.DrainTimeout = "15m"
	s.ScalingConfig = spec.ScalingConfig{MinSize: new(int32(0)), MaxSize: new(int32(0))}
	return s.ParseImportID(id, "group name", &s.Name)
}

func (nodeGroup) Read(ctx context.Context, op *lifecycle.Op, s *nodeGroupState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil {
		return err
	}
	live, err := op.AWS.NodeGroup(ctx, s.ClusterName, s.Name)
	if err != nil {
		return err
	}
	if s.Arn == "" && s.NodeRoleArn == "" { // An import: types that the program left to EKS are not drift.
		s.InstanceTypes = live.InstanceTypes
	}
	defer s.forgetUnlisted(s.NodeSettings)
	s.observe(live)
	s.RecordIfActive(awsapi.NodeGroupStatus(live))
	s.NodeRoleArn = aws.ToString(live.NodeRole)
	s.CapacityType = spec.CapacityType(live.CapacityType)
	s.SubnetIDs = live.Subnets
	s.Labels = owned.EntriesInState(op, live.Labels, s.Labels)
	s.Tags = owned.RefreshOwnTags(op, &s.CommonState, live.Tags, s.Tags)
	s.Taints = taintList(owned.EntriesInState(op, taintEntries(specTaints(live.Taints)), taintEntries(s.Taints)))
	if have := specUpdateConfig(live); have != s.UpdateConfig.Effective() {
		s.UpdateConfig = &have
	}
	s.NodeRepairConfig = observedRepairConfig(op, s.NodeRepairConfig, live)
	s.WarmPool = observedWarmPool(op, s.WarmPool, live)
	// Assumed: EKS raises the group's sizes while it rolls the nodes.
	if live.Status != types.NodegroupStatusUpdating {
		s.ScalingConfig = observedScaling(s.withLiveSettings(live).ScalingConfig, awsapi.OrZero(live.ScalingConfig))
	}
	return s.refreshAutoScalingTags(ctx, op, live)
}

func (s *nodeGroupState) observe(live *types.Nodegroup) {
	template := awsapi.OrZero(live.LaunchTemplate)
	s.Arn = aws.ToString(live.NodegroupArn)
	s.AutoScalingGroupName = awsapi.AutoScalingGroupOf(live)
	s.KubernetesVersion = aws.ToString(live.Version)
	s.AmiType = spec.AmiType(live.AmiType)
	s.ReleaseVersion = aws.ToString(live.ReleaseVersion)
	s.LaunchTemplateID = aws.ToString(template.Id)
	s.LaunchTemplateVersion = aws.ToString(template.Version)
	s.recordLiveValues(live)
}

// observedScaling takes over what has drifted. The size is the autoscaler's, unless the program enforces it.
func observedScaling(have spec.ScalingConfig, live types.NodegroupScalingConfig) spec.ScalingConfig {
	if least, most := have.Bounds(); least != aws.ToInt32(live.MinSize) || most != aws.ToInt32(live.MaxSize) {
		have.MinSize, have.MaxSize = live.MinSize, live.MaxSize
	}
	if have.DesiredSize != nil {
		have.DesiredSize = live.DesiredSize
	}
	return have
}

func (nodeGroup) NeedsRecreate(ctx context.Context, op *lifecycle.Op, s *nodeGroupState) (bool, error) {
	noteReplaced(op, s.stillReplacing()...) // A group that must be made again gets no AdjustDiff.
	s.noteReleaseForSuccessor(op)
	return s.object(op).NeedsRecreate(ctx)
}

func (nodeGroup) Delete(ctx context.Context, op *lifecycle.Op, s *nodeGroupState) error {
	return s.IfClusterExists(ctx, op, func(cluster *types.Cluster) error {
		return s.deleter().removeGroup(ctx, op, cluster, s.orphans(op))
	})
}
