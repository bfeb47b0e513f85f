package resources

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
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/readiness"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/teardown"
)

// ManagedNodeGroup is an EKS managed node group.
var ManagedNodeGroup = lifecycle.Custom[nodeGroupArgs, nodeGroupState](lifecycle.Info{
	Name: "ManagedNodeGroup", Timeout: time.Hour, UpdateTimeout: 12 * time.Hour,
	Description: "An EKS managed node group. A replacement starts at the old group's size. Deleting it drains its nodes, " +
		"honouring disruption budgets, and removes the interfaces that they leave. Import it by `<cluster name>:<group name>`.",
}, nodeGroup{})

type nodeGroup struct{}

type nodeGroupArgs struct {
	ClusterRef
	GeneratedName
	spec.NodeSettings
	NodeRoleArn           string            `json:"nodeRoleArn" is:"replaces" form:"role" doc:"The nodes' role."`
	KubernetesVersion     string            `json:"kubernetesVersion,omitempty" is:"computed" form:"version" doc:"The least Kubernetes version for the nodes. A new group starts at the cluster's. Raising it rolls the nodes. By default they stay at the version that they start with."`
	LaunchTemplateID      string            `json:"launchTemplateId,omitempty" is:"replaces" doc:"A launch template for the nodes. Defaults to none."`
	LaunchTemplateVersion string            `json:"launchTemplateVersion,omitempty" is:"computed" form:"number" doc:"The template's version number. Defaults to its default version at creation. A change rolls the nodes."`
	CustomImage           bool              `json:"customImage,omitempty" is:"replaces" doc:"Whether the template names the image, which a group cannot start or stop doing. Defaults to false."`
	SingleSubnet          bool              `json:"singleSubnet,omitempty" is:"replaces" doc:"Whether to default to one subnet only, as a placement group needs. Defaults to false."`
	DrainTimeout          string            `json:"drainTimeout,omitempty" form:"duration" default:"15m" doc:"How long the pods may take to leave when the group is deleted. A change replaces nothing."`
	ReadyTimeout          string            `json:"readyTimeout,omitempty" form:"duration" doc:"How long the group may take to be ACTIVE. Defaults to an hour. A change replaces nothing."`
	Tags                  map[string]string `json:"tags,omitempty" is:"tags" keys:"tag" form:"tagValue" max:"45" doc:"Tags for the group, which do not reach its instances. Defaults to none. They change in place."`
}

type nodeGroupState struct {
	nodeGroupArgs
	lifecycle.Record
	Maturity
	Arn         string `json:"arn" doc:"The group's ARN."`
	Predecessor string `json:"predecessor,omitempty" doc:"The working group that it was made to replace, if any. Until it has been ACTIVE, its failure then stops every run."`
}

func (nodeGroup) Validate(_ *lifecycle.Op, args nodeGroupArgs) shape.Problems { return args.Problems() }

func describeGroup(op *lifecycle.Op, cluster string) func(context.Context, string) (awsapi.Condition, error) {
	return func(ctx context.Context, name string) (awsapi.Condition, error) {
		live, err := op.AWS.NodeGroup(ctx, cluster, name)
		return awsapi.NodeGroupCondition(new(orZero(live))), err
	}
}

func (s *nodeGroupState) object(op *lifecycle.Op) object {
	return object{
		op: op, record: &s.Record, what: "node group " + s.Name, id: s.ClusterName + ":" + s.Name, tag: op.AWS.TagEKS,
		patience: cmp.Or(s.ReadyTimeout, "1h"),
		describe: func(ctx context.Context) (awsapi.Condition, error) {
			return describeGroup(op, s.ClusterName)(ctx, s.Name)
		},
		explain: func(ctx context.Context) []string {
			client, err := s.kube(ctx, op)
			if err != nil {
				return nil
			}
			return readiness.Absentees(ctx, op.AWS, client, s.ClusterName, s.Name)
		},
	}
}

func (n nodeGroup) Create(ctx context.Context, op *lifecycle.Op, s *nodeGroupState) error {
	cluster, err := s.cluster(ctx, op)
	if err != nil {
		return err
	}
	m, err := s.machinery(ctx, op)
	if err != nil {
		return err
	}
	defaulted := len(s.SubnetIDs) == 0
	if s.SubnetIDs, err = place(ctx, op, cluster, s.SubnetIDs, m.names, m.machines); err != nil {
		return err
	}
	if s.AmiType = m.amiType; defaulted && s.SingleSubnet {
		s.SubnetIDs = []string{slices.Min(s.SubnetIDs)}
	}
	scope := slices.Sorted(slices.Values(slices.Concat(s.SubnetIDs, s.InstanceTypes,
		[]string{s.NodeRoleArn, s.LaunchTemplateID, string(s.CapacityType), string(s.AmiType)})))
	inherited, err := s.succeed(ctx, op, scope)
	if err != nil {
		return err
	}
	if err := clearStaleEntry(ctx, op, cluster, s.NodeRoleArn); err != nil {
		return err
	}
	want, o := s.nodeGroupArgs, s.object(op)
	for attempt := 1; ; attempt++ {
		err = o.acquire(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
			_, err := op.AWS.EKS.CreateNodegroup(ctx, createGroupInput(want, inherited, tags))
			return err
		}, scope...)
		if err != nil {
			return err
		}
		live, err := o.await(ctx, idle)
		if err == nil {
			err = s.converge(ctx, op, want)
		}
		if attempt > 1 || !unlucky(live) {
			return excuse(ctx, op, want, err, s.Predecessor != "")
		}
		report.Warn(ctx, "making %s once more: %v", o.what, err)
		if err := n.Delete(ctx, op, s); err != nil {
			return err
		}
	}
}

// unlucky reports whether a group failed only because IAM throttled EKS, which another try usually mends.
func unlucky(live awsapi.Condition) bool {
	return live.Stillborn() && len(live.Issues) > 0 &&
		!slices.ContainsFunc(live.Issues, func(issue string) bool { return !strings.HasPrefix(issue, "IamThrottling:") })
}

// excuse turns the failure of a group that does not gate readiness into a warning. A replacement is never excused:
// going on would drain the working group.
func excuse(ctx context.Context, op *lifecycle.Op, want nodeGroupArgs, err error, replacing bool) error {
	if err == nil || spec.On(want.GatesReadiness) || replacing || errors.Is(err, context.Canceled) {
		return err
	}
	report.Warn(context.WithoutCancel(ctx), "going on, since gatesReadiness is false: %v", err)
	op.Postpone()
	return nil
}

// succeed names the new group, and finds the size of the working group that it replaces, if there is one.
func (s *nodeGroupState) succeed(ctx context.Context, op *lifecycle.Op, scope []string) (size *int32, err error) {
	prefix := cmp.Or(s.NamePrefix, op.URN.Name())
	names, err := op.AWS.NodeGroupNames(ctx, s.ClusterName)
	if err != nil {
		return nil, err
	}
	earlier, err := siblings(ctx, prefix, names, describeGroup(op, s.ClusterName))
	if err != nil {
		return nil, err
	}
	if s.Name == "" {
		s.Name = chooseName(ctx, op, randomName(prefix, computeNameLimit), earlier, scope)
	}
	replaced, _ := replacedGroups.Load(op.URN)
	candidates, _ := replaced.([]string)
	for name := range earlier {
		candidates = append(candidates, name)
	}
	for _, name := range candidates {
		live, err := op.AWS.NodeGroup(ctx, s.ClusterName, name)
		if awsapi.IgnoreGone(err) != nil {
			return nil, err
		}
		if condition := awsapi.NodeGroupCondition(new(orZero(live))); err == nil && name != s.Name && !condition.Stillborn() && !condition.Going() {
			s.Predecessor, size = name, new(max(aws.ToInt32(size), aws.ToInt32(live.ScalingConfig.DesiredSize)))
		}
	}
	return size, nil
}

func createGroupInput(args nodeGroupArgs, inheritedSize *int32, tags map[string]string) *eks.CreateNodegroupInput {
	least, most := args.ScalingConfig.Bounds()
	input := &eks.CreateNodegroupInput{
		ClusterName: &args.ClusterName, NodegroupName: &args.Name, NodeRole: &args.NodeRoleArn, Subnets: args.SubnetIDs,
		InstanceTypes: args.InstanceTypes, CapacityType: types.CapacityTypes(args.CapacityType),
		ScalingConfig: &types.NodegroupScalingConfig{MinSize: &least, MaxSize: &most, DesiredSize: new(args.ScalingConfig.Size(inheritedSize))},
		Labels:        args.Labels, Taints: eksTaints(args.Taints), Tags: tags,
		AmiType: types.AMITypes(args.AmiType), ReleaseVersion: awsapi.Optional(args.ReleaseVersion), UpdateConfig: eksUpdateConfig(args.UpdateConfig.Effective()),
		NodeRepairConfig: &types.NodeRepairConfig{Enabled: new(args.NodeRepairConfig.On())},
	}
	if args.LaunchTemplateID != "" {
		input.LaunchTemplate = &types.LaunchTemplateSpecification{Id: &args.LaunchTemplateID, Version: awsapi.Optional(args.LaunchTemplateVersion)}
	}
	return input
}

func (nodeGroup) Import(id string, s *nodeGroupState) error {
	s.GatesReadiness, s.DrainTimeout = new(true), "15m"
	s.ScalingConfig = spec.ScalingConfig{MinSize: new(int32(0)), MaxSize: new(int32(0))}
	return s.importChild(id, "group name", &s.Name)
}

func (nodeGroup) Read(ctx context.Context, op *lifecycle.Op, s *nodeGroupState) error {
	if _, err := s.cluster(ctx, op); err != nil {
		return err
	}
	live, err := op.AWS.NodeGroup(ctx, s.ClusterName, s.Name)
	if err != nil {
		return err
	}
	if s.Arn == "" && s.NodeRoleArn == "" { // An import: types that the program left to EKS are not drift.
		s.InstanceTypes = live.InstanceTypes
	}
	s.observe(live)
	s.note(awsapi.NodeGroupCondition(live))
	s.NodeRoleArn, s.CapacityType, s.SubnetIDs = aws.ToString(live.NodeRole), spec.CapacityType(live.CapacityType), live.Subnets
	s.Labels, s.Taints, s.Tags = live.Labels, specTaints(live.Taints), observed(&s.Record, live.Tags)
	if have := specUpdateConfig(live); have != s.UpdateConfig.Effective() {
		s.UpdateConfig = &have
	}
	if have := repairs(live); have != s.NodeRepairConfig.On() {
		s.NodeRepairConfig = &spec.NodeRepairConfig{Enabled: have}
	}
	if live.Status != types.NodegroupStatusUpdating { // A roll raises the sizes for a while.
		s.ScalingConfig = observedScaling(s.ScalingConfig, orZero(live.ScalingConfig))
	}
	return nil
}

func (s *nodeGroupState) observe(live *types.Nodegroup) {
	template := orZero(live.LaunchTemplate)
	s.Arn, s.KubernetesVersion = aws.ToString(live.NodegroupArn), aws.ToString(live.Version)
	s.AmiType, s.ReleaseVersion = spec.AmiType(live.AmiType), aws.ToString(live.ReleaseVersion)
	s.LaunchTemplateID, s.LaunchTemplateVersion = aws.ToString(template.Id), aws.ToString(template.Version)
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

func (nodeGroup) Lost(ctx context.Context, op *lifecycle.Op, s *nodeGroupState) (bool, error) {
	replacedGroups.Store(op.URN, s.stillReplacing()) // A lost group gets no Review.
	return s.object(op).lost(ctx)
}

func (nodeGroup) Delete(ctx context.Context, op *lifecycle.Op, s *nodeGroupState) error {
	return s.ifAlive(ctx, op, func(cluster *types.Cluster) error {
		o := s.object(op)
		live, err := awsapi.Confirmed(ctx, o.current)
		if awsapi.IgnoreGone(err) != nil || err != nil && live.Ref != "" { // With a Ref, it is a newer resource's.
			return awsapi.IgnoreGone(err)
		}
		resumed := err != nil || live.Going()
		settings, err := teardown.Resolve(spec.ClusterTeardown{Timeout: s.DrainTimeout})
		if err != nil {
			return err
		}
		group := teardown.Group{AWS: op.AWS, Cluster: cluster, Name: s.Name, Stack: op.Stack(), Settings: settings}
		if err := group.Vacate(ctx, resumed); err != nil {
			return err
		}
		err = o.remove(ctx, func(ctx context.Context, live awsapi.Condition) error {
			if live.Going() { // An interface may be what made the last try fail.
				if err := group.RemoveInterfaces(ctx); err != nil {
					return err
				}
			}
			_, err := op.AWS.EKS.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: &s.ClusterName, NodegroupName: &s.Name})
			return err
		})
		if err != nil {
			group.PutBack(ctx)
			return err
		}
		if resumed {
			if err := group.Recall(ctx); err != nil {
				return err
			}
		}
		return group.RemoveInterfaces(ctx)
	})
}
