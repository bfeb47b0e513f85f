package ordering

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Preflight checks a cluster's inputs against AWS before anything is written.
var Preflight = lifecycle.Custom[preflightArgs, preflightState](lifecycle.Info{
	Name: "Preflight", DeleteIsHarmless: true,
	Description: "Checks a cluster's inputs against AWS, in preview and before the first write, and reports every " +
		"problem at once. It also puts a generated cluster name and default subnets into state before anything is " +
		"made with them. It changes nothing in AWS.",
}, preflightCheck{})

type preflightCheck struct{}

type preflightArgs struct {
	spec.Cluster
	// The madeFor of the roles that the inputs may not name as the user's own. Defaults to the cluster's name. A change
	// replaces nothing.
	MadeFor string `json:"madeFor,omitempty"`
	// Set it to true to check only the node groups, against the existing cluster of this name. Defaults to false. A
	// change replaces nothing.
	NodeGroupsOnly bool `json:"nodeGroupsOnly,omitempty"`
	// The parts of nodeGroups that a Cluster took from nodeGroupDefaults, for messages to name. Defaults to none. A
	// change replaces nothing.
	InheritedInputs spec.InheritedInputs `json:"inheritedInputs,omitempty"`
}

type preflightState struct {
	preflightArgs
	lifecycle.CommonState
	liveCompute
	// The VPC of the subnets.
	VpcID string `json:"vpcId"`
	// The IAM principal of the first run.
	CreatorArn string `json:"creatorArn"`
	// Whether Karpenter selects the security group that holds the rules for nodes.
	KarpenterNodeSecurityGroup bool `json:"karpenterNodeSecurityGroup,omitempty"`
	// The patch levels that the cluster and its groups have had.
	PatchLevelHistory spec.PatchLevelHistory `json:"patchLevelHistory,omitzero" is:"volatile" holds:"patchLevel nodeGroups"`
}

func preflightRequest(op *lifecycle.Op, s *preflightState, want preflightArgs) preflight.Request {
	request := preflight.Request{
		AWS:            op.AWS,
		Stack:          owned.CreatingStack(op),
		Want:           want.Cluster,
		NodeGroupsOnly: want.NodeGroupsOnly,
		MadeFor:        want.MadeFor,
		NamePrefix:     clusterNamePrefix(op),
		MayBeMade:      op.MayBeMade,
		Known:          op.Known,
		Inherited:      want.InheritedInputs,
	}
	if s != nil {
		request.Old, request.Creator = &s.Cluster, s.CreatorArn
		request.KarpenterUsedNodeSecurityGroup = s.KarpenterNodeSecurityGroup
	} else if op.ChildOf("Cluster") {
		request.HeldByEarlierComponent = func(tags ownership.Tags) (bool, string) { return renamedCluster(op, tags) }
	}
	return request
}

// fillInSubnets puts the subnets that stand in for subnetIds into the request, and into the inputs for state.
func fillInSubnets(ctx context.Context, request *preflight.Request, recorded *spec.Cluster) (err error) {
	if request.NeedsSubnets() {
		request.Want.SubnetIDs, err = preflight.DefaultSubnets(ctx, *request)
		recorded.SubnetIDs = request.Want.SubnetIDs
	}
	return err
}

// componentOf names the component that a Preflight is a child of.
func componentOf(op *lifecycle.Op) string {
	return strings.TrimSuffix(op.URN.Name(), "-preflight")
}

// controlPlaneOf is the ControlPlane beside a Cluster's Preflight.
func controlPlaneOf(op *lifecycle.Op) (resource ownership.Resource, name string) {
	name = componentOf(op) + "-control-plane"
	qualifiedType := strings.TrimSuffix(string(op.URN.QualifiedType()), "Preflight") + "ControlPlane"
	return ownership.ResourceOf(qualifiedType, name), name
}

// renamedCluster finds a new Cluster whose cluster an old one owns, before any child is made or claimed for it.
func renamedCluster(op *lifecycle.Op, tags ownership.Tags) (certain bool, advice string) {
	former := ownership.HolderOf(tags).Resource.Name
	if former != "" && !strings.HasSuffix(former, "-control-plane") {
		return false, "" // A ControlPlane outside any Cluster, whose cluster this one may adopt.
	}
	resource, name := controlPlaneOf(op)
	claimant := owned.Claimant(op, "")
	claimant.Resource = resource
	certain = claimant.Classify(tags) == ownership.OfAnotherResource
	return certain, owned.AliasAdvice(claimant, componentOf(op), name, tags)
}

func (preflightCheck) Preview(ctx context.Context, op *lifecycle.Op, s *preflightState, want preflightArgs) error {
	request := preflightRequest(op, s, want)
	request.Preview = true
	if s == nil && want.Name == "" && request.NeedsSubnets() { // It may be replacing one that has a cluster.
		name, err := earlierName(ctx, op)
		if err != nil {
			return err
		} else if name != "" {
			want.Name, request.Old = name, &want.Cluster
		}
	}
	if err := previewLiveCompute(ctx, op, s, &request); err != nil {
		return err
	}
	if err := fillInSubnets(ctx, &request, &want.Cluster); err != nil {
		return err
	}
	_, err := preflight.Run(ctx, request)
	if err == nil && s != nil && op.ChildOf("Cluster") {
		warnOfRemovedManifests(ctx, op, s, want)
	}
	return err
}

func (preflightCheck) Create(ctx context.Context, op *lifecycle.Op, s *preflightState) (err error) {
	request := preflightRequest(op, nil, s.preflightArgs)
	s.Name = cmp.Or(s.Name, preflight.AdoptedName(s.Cluster))
	if s.Name == "" {
		if s.Name, err = earlierName(ctx, op); err != nil {
			return err
		} else if s.Name != "" {
			request.Old = &s.Cluster
			request.KarpenterUsedNodeSecurityGroup = s.KarpenterUsesNodeSecurityGroup(nil, false)
		}
	}
	if s.liveCompute, err = readLiveCompute(ctx, op, nil, &request); err != nil {
		return err
	}
	if err := fillInSubnets(ctx, &request, &s.Cluster); err != nil {
		return err
	}
	if s.VpcID, err = preflight.Run(ctx, request); err != nil {
		return err
	}
	s.Name = cmp.Or(s.Name, clusterNamePrefix(op)+strings.ToLower(rand.Text()[:owned.SuffixLength/2]))
	if s.KarpenterNodeSecurityGroup, err = s.firstKarpenterChoice(ctx, op); err != nil {
		return err
	}
	s.CreatorArn, err = op.AWS.Principal(ctx)
	return err
}

// clusterNamePrefix starts the generated name, and ends in a digest by which this resource knows the name for its own.
// Its length leaves space in the names that start with the cluster's.
func clusterNamePrefix(op *lifecycle.Op) string {
	return owned.FitNamePrefix(componentOf(op), 60) + ownership.Digest(string(op.URN))[:owned.SuffixLength/2]
}

// earlierName finds the cluster that this resource has named before. With `--replace` the engine hands over no state,
// and a new name would turn the cluster's roles against it.
func earlierName(ctx context.Context, op *lifecycle.Op) (found string, err error) {
	names, err := op.AWS.ClusterNames(ctx)
	if awsapi.Denied(err) && !op.InState() && !op.ReplacedOnRequest() {
		return "", nil // Nothing says that there was one.
	}
	controlPlane, _ := controlPlaneOf(op)
	for _, name := range names {
		samePrefix := strings.HasPrefix(name, clusterNamePrefix(op))
		if !samePrefix && !op.ReplacedOnRequest() { // After a rename, only the tags tell.
			continue
		}
		cluster, err := op.AWS.Cluster(ctx, name, "")
		if awsapi.IgnoreDeniedOrGone(err) != nil {
			return "", err
		}
		switch {
		case err != nil || cluster.Status == awsapi.Deleting:
		case !samePrefix && ownership.HolderOf(cluster.Tags).Resource != controlPlane:
		case op.Stack().Owns(cluster.Tags):
			return name, nil
		case owned.CreatingStack(op).Owns(cluster.Tags):
			found = name
		}
	}
	return found, err
}

func (preflightCheck) Update(ctx context.Context, op *lifecycle.Op, s *preflightState, want preflightArgs) error {
	request := preflightRequest(op, s, want)
	compute, err := readLiveCompute(ctx, op, s, &request)
	if err != nil {
		return err
	}
	if err := fillInSubnets(ctx, &request, &want.Cluster); err != nil {
		return err
	}
	vpc, err := preflight.Run(ctx, request)
	if err != nil {
		return err
	}
	if want.Name == "" {
		want.Name = s.Name
	}
	s.KarpenterNodeSecurityGroup = s.karpenterUsesNodeSecurityGroup(want)
	s.PatchLevelHistory = s.patchLevelsAfter(want)
	s.preflightArgs, s.VpcID, s.liveCompute = want, vpc, compute
	return nil
}

// Read has nothing to look at: the state is the inputs that last passed.
func (preflightCheck) Read(context.Context, *lifecycle.Op, *preflightState) error { return nil }

func (preflightCheck) Delete(context.Context, *lifecycle.Op, *preflightState) error { return nil }
