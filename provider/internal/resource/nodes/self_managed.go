package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/roll"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// SelfManagedNodeGroup is an Auto Scaling group whose instances join a cluster.
var SelfManagedNodeGroup = lifecycle.Custom[selfManagedArgs, selfManagedState](lifecycle.Info{
	Name: "SelfManagedNodeGroup", Timeout: time.Hour, UpdateTimeout: 12 * time.Hour,
	Description: "An Auto Scaling group whose instances join a cluster, and the access that lets them. " +
		"It is made once its nodes are Ready. Rolling it, scaling it in and deleting it drain the nodes, honouring " +
		"PodDisruptionBudgets. Import it by `<cluster name>:<Auto Scaling group name>`.",
}, selfManagedGroup{})

type selfManagedGroup struct{}

type selfManagedArgs struct {
	incluster.ClusterRef
	owned.GeneratedName
	spec.SelfManagedSettings
	subnetDefaults
	// An Auto Scaling group to take over as it is. What the program leaves out then keeps its live value. Defaults to
	// none. It is read at creation, and another name is refused.
	Adopt *spec.AdoptByName `json:"adopt,omitempty" is:"initial,identity"`
	// Set it to true, once adopt is dropped, for capacityType to go on having no default. Defaults to false. A change
	// replaces nothing.
	KeepLiveValues bool `json:"keepLiveValues,omitempty" is:"initial"`
	// The nodes' role, which the template's instance profile holds. It gets an access entry unless it has one.
	NodeRoleArn string `json:"nodeRoleArn" is:"replaces" form:"role"`
	// Set it to true for Windows nodes, whose access entry is of another type. Defaults to false.
	Windows bool `json:"windows,omitempty" is:"replaces"`
	// A launch template with an image, an instance profile, and user data that joins the cluster.
	LaunchTemplateID string `json:"launchTemplateId" is:"replaces" form:"template"`
	// The template's version number. Defaults to its default version at creation. A change rolls the nodes.
	LaunchTemplateVersion string `json:"launchTemplateVersion,omitempty" is:"computed" form:"number"`
	// EC2 instance types that the image runs on, the preferred first. Defaults to the template's, or else t3.medium.
	// Dropping one rolls its nodes.
	InstanceTypes []string `json:"instanceTypes,omitempty" is:"set" max:"20"`
	// How the instances are bought.
	CapacityType spec.CapacityType `json:"capacityType,omitempty" is:"replaces,computed" default:"ON_DEMAND"`
	// Subnets for the nodes. Defaults to the cluster's private subnets at creation, or all of them if none is private.
	SubnetIDs []string `json:"subnetIds,omitempty" is:"set,replaces,computed" form:"subnet" min:"1" max:"64"`
	// Whether to default to one subnet only, as a placement group needs. Defaults to false.
	SingleSubnet bool `json:"singleSubnet,omitempty" is:"replaces"`
	// The group's size. It changes in place. Defaults to one node, and at most two.
	ScalingConfig spec.ScalingConfig `json:"scalingConfig,omitzero"`
	// Instances that have booted ahead. Their user data must not join until they are in service. Defaults to none. It
	// changes in place.
	WarmPool *spec.WarmPool `json:"warmPool,omitempty"`
	// The labels that the template has nodes join with, for what a preview says of pods. Defaults to none. A change
	// rolls no node.
	Labels map[string]string `json:"labels,omitempty" keys:"nodeLabel" form:"nodeLabelValue" max:"100"`
	// The taints that the template has nodes join with, likewise. Defaults to none. A change rolls no node.
	Taints []spec.Taint `json:"taints,omitempty" is:"set" max:"50"`
	// How many nodes a roll takes at once. Defaults to one. It changes in place.
	UpdateConfig *spec.UpdateConfig `json:"updateConfig,omitempty"`
	// Set it to true to let a roll break PodDisruptionBudgets. Defaults to false. A change rolls no node.
	ForceUpdateVersion bool `json:"forceUpdateVersion,omitempty"`
	// Set it to true to delete the pods when the group goes or scales in, past their PodDisruptionBudgets and with
	// nowhere to go. Deploy it before you drop the group. Defaults to false. A change replaces nothing.
	ForceDelete bool `json:"forceDelete,omitempty"`
	// Set it to false to have a sick group give a warning, and not fail the run. A change replaces nothing.
	GatesReadiness *bool `json:"gatesReadiness,omitempty" default:"true"`
	// Where proof that new nodes are Ready comes from. A change replaces nothing.
	Evidence spec.Evidence `json:"evidence,omitempty" default:"auto"`
	// How long pods may take to leave their nodes. A change replaces nothing.
	DrainTimeout string `json:"drainTimeout,omitempty" form:"duration" default:"15m"`
	// How long new nodes may take to be Ready. A change replaces nothing.
	ReadyTimeout string `json:"readyTimeout,omitempty" form:"duration" default:"20m"`
	// Which rules of the last look at the subnets only warn. By default all that can refuse do. A change replaces
	// nothing.
	Preflight spec.PreflightSettings `json:"preflight,omitzero"`
	// Tags for the Auto Scaling group, which do not reach its instances. Defaults to none. They change in place.
	Tags map[string]string `json:"tags,omitempty" is:"tags" keys:"tag" form:"tagValue" max:"40"`
}

type selfManagedState struct {
	selfManagedArgs
	lifecycle.CommonState
	owned.ActiveHistory
	// The Auto Scaling group's ARN.
	Arn string `json:"arn"`
	// The working group that it was made to replace, if any. Until its nodes have been Ready, its failure then stops
	// every run.
	Predecessor string `json:"predecessor,omitempty"`
	// The name of the group that was adopted: this one, or one that it has replaced.
	AdoptedFrom string `json:"adoptedFrom,omitempty"`
	// Whether Auto Scaling's AZRebalance is on, which terminates nodes undrained. An update suspends it, unless the
	// group was imported or adopted.
	Rebalances bool `json:"rebalances,omitempty" is:"volatile"`
}

func (selfManagedGroup) Validate(op *lifecycle.Op, args selfManagedArgs) prop.Problems {
	shared := spec.NodeSettings{
		ScalingConfig: args.ScalingConfig, UpdateConfig: args.UpdateConfig, Taints: args.Taints,
		CapacityType: args.CapacityType, WarmPool: args.WarmPool,
	}
	problems := append(shared.Problems(), preflight.SettingsProblems(args.Preflight, op.Known)...)
	if op.Known(prop.CapacityType) {
		problems = append(problems, args.ProblemsWith(shared)...)
	}
	if args.Adopt != nil && args.Name != "" {
		problems.Add(prop.Name, "cannot be given with adopt, which names the group. Remove it")
	}
	problems.Nest(prop.Tags, spec.ReservedTagProblems(args.Tags))
	return problems
}

func (s *selfManagedState) ref() compute.Ref {
	return compute.Ref{Kind: compute.SelfManagedNodeGroup{}, Name: s.Name}
}

// describe counts a namesake as gone, and leaves out what an unfinished roll has changed for its own ends.
func (s *selfManagedState) describe(ctx context.Context, op *lifecycle.Op) (awsapi.AutoScalingGroup, error) {
	live, err := op.AWS.AutoScalingGroup(ctx, s.Name)
	if err == nil && s.Arn != "" && s.Arn != aws.ToString(live.AutoScalingGroupARN) {
		return awsapi.AutoScalingGroup{}, errNamesake
	}
	return roll.AsBefore(live), err
}

var errNamesake = fmt.Errorf("another group has its name: %w", awsapi.ErrGone)

func (s *selfManagedState) object(op *lifecycle.Op) owned.Object {
	return owned.Object{
		Op:                    op,
		State:                 &s.CommonState,
		What:                  s.ref().String(),
		ID:                    s.ClusterName + ":" + s.Name,
		Tag:                   s.tagKeepingPropagation(op),
		NeverReusePredecessor: true,
		ExtraProviderTags: ownership.Tags{
			ownership.MadeForTag:  s.MadeFor,
			ownership.AdoptedTag:  s.AdoptedFrom,
			ownership.ClusterTag:  s.ClusterName,
			ownership.NodeRoleTag: awsapi.LastSegment(s.NodeRoleArn),
		},
		Describe: func(ctx context.Context) (awsapi.ObjectStatus, error) {
			live, err := s.describe(ctx, op)
			if err != nil {
				return awsapi.ObjectStatus{}, err
			}
			return compute.SelfManagedNodeGroup{}.StateOf(live).Health, nil
		},
	}
}

func (s *selfManagedState) succession(op *lifecycle.Op) succession {
	return succession{op: op, kind: s.ref().Kind, cluster: s.ComputeAPI(op), name: &s.GeneratedName}
}

func (s *selfManagedState) orphans(op *lifecycle.Op) OrphanSearch {
	return ownOrphans(op, s.ref().Kind, s.ClusterRef, s.GeneratedName, namesBeingReplaced(op)...)
}

func (selfManagedGroup) Create(ctx context.Context, op *lifecycle.Op, s *selfManagedState) error {
	cluster, err := s.ReadCluster(ctx, op)
	if err != nil {
		return err
	}
	if adopts, err := s.adopts(ctx, op); err != nil {
		return err
	} else if adopts {
		return s.adopt(ctx, op, cluster, s.selfManagedArgs)
	}
	return s.create(ctx, op, cluster)
}

func (s *selfManagedState) create(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster) error {
	adopted, err := s.adoptedPredecessor(ctx, op)
	if err != nil {
		return err
	}
	want, err := s.inherit(ctx, op, adopted)
	if err != nil {
		return err
	}
	launch, err := want.resolveLaunch(ctx, op)
	if err != nil {
		return err
	}
	if err := s.chooseSubnets(ctx, op, cluster, launch); err != nil {
		return err
	}
	madeFrom := append(slices.Sorted(slices.Values(s.SubnetIDs)),
		s.NodeRoleArn, s.LaunchTemplateID, string(s.CapacityType), fmt.Sprint(want.MixedInstances.Effective()))
	var inherited *int32
	if s.Predecessor, inherited, err = s.succession(op).begin(ctx, madeFrom); err != nil {
		return err
	}
	if err := s.succession(op).beginAsCanary(ctx, &s.ClusterRef); err != nil {
		return err
	}
	s.LaunchTemplateVersion = launch.version
	want.Name, want.SubnetIDs, want.LaunchTemplateVersion = s.Name, s.SubnetIDs, launch.version
	if err := s.letNodesIn(ctx, op, cluster); err != nil {
		return err
	}
	err = s.object(op).CreateOrReclaim(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		input := want.createInput(launch, inherited, tags)
		keepLoadBalancers(input, adopted)
		_, err := op.AWS.AutoScaling.CreateAutoScalingGroup(ctx, input)
		return err
	}, madeFrom...)
	if err != nil {
		s.undoLetNodesIn(ctx, op, cluster)
		return err
	}
	err = s.converge(ctx, op, want)
	return warnIfNotGating(ctx, op, want.GatesReadiness, err, s.Predecessor != "")
}

func (s *selfManagedState) chooseSubnets(
	ctx context.Context, op *lifecycle.Op, cluster *types.Cluster, launch launchChoice,
) error {
	catalog, err := op.AWS.InstanceTypes(ctx, launch.instanceTypes)
	if err != nil && !awsapi.Denied(err) {
		return prop.InstanceTypes.Errorf("looking them up: %w", err)
	}
	defaulted := len(s.SubnetIDs) == 0
	s.SubnetIDs, err = preflight.ChooseSubnets(ctx, op.AWS, preflight.NewCompute{
		Cluster: cluster, SubnetIDs: s.SubnetIDs, InstanceTypes: launch.instanceTypes, Catalog: catalog,
		UsesProxy: preflight.TemplateSetsProxy(&launch.template), Settings: s.Preflight,
		DefaultSubnetIDs: s.DefaultSubnetIDs,
	})
	if err == nil && defaulted && s.SingleSubnet {
		s.SubnetIDs = []string{slices.Min(s.SubnetIDs)}
	}
	return err
}

func (selfManagedGroup) Import(id string, s *selfManagedState) error {
	s.GatesReadiness, s.Evidence = new(true), spec.EvidenceAuto
	s.DrainTimeout, s.ReadyTimeout = "15m", "20m"
	s.ScalingConfig = spec.ScalingConfig{MinSize: new(int32(0)), MaxSize: new(int32(0))}
	s.HasBeenActive = true
	return s.ParseImportID(id, "Auto Scaling group name", &s.Name)
}

func (selfManagedGroup) NeedsRecreate(ctx context.Context, op *lifecycle.Op, s *selfManagedState) (bool, error) {
	// A group that must be made again gets no AdjustDiff.
	noteReplaced(op, stillReplacing(s.Predecessor, s.ActiveHistory)...)
	return s.object(op).NeedsRecreate(ctx)
}

func (s *selfManagedState) deleter() computeDeleter {
	return computeDeleter{
		cluster:      &s.ClusterRef,
		target:       s.ref(),
		state:        &s.CommonState,
		drainTimeout: s.DrainTimeout,
		forceDelete:  s.ForceDelete,
	}
}
