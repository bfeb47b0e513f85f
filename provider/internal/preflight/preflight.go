// Package preflight finds what would make a cluster fail, before anything is written. It looks things up once, and
// pure rules then judge the facts. A rule is silent about what is not known yet.
package preflight

import (
	"context"
	"maps"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Request is a cluster to check.
type Request struct {
	AWS   *awsapi.Session
	Stack ownership.Stack
	// HeldByEarlierComponent is given for a new component. It says whether an earlier one holds a cluster with these
	// tags, and which alias would keep it.
	HeldByEarlierComponent func(ownership.Tags) (certain bool, advice string)
	// Old is the inputs that last passed, and nil for a new cluster.
	Old  *spec.Cluster
	Want spec.Cluster
	// Inherited are the parts of Want's groups that the program has in nodeGroupDefaults.
	Inherited spec.InheritedInputs
	// Component is the name of the one that asks.
	Component string
	// Adopted is what ReadAdoptedCompute has found, and NodeSubnetIDs what NodeSubnets has.
	Adopted       AdoptedCompute
	NodeSubnetIDs []string
	// KarpenterUsedNodeSecurityGroup is what Old's KarpenterUsesNodeSecurityGroup answered.
	KarpenterUsedNodeSecurityGroup bool
	// Creator is the principal that first deployed the cluster.
	Creator string
	// NodeGroupsOnly means that the cluster is somebody else's, and only its node groups are ours to check.
	NodeGroupsOnly bool
	// MadeFor is the value of ownership.MadeForTag on the roles of the component that asks, if that is not the cluster.
	MadeFor string
	// NamePrefix starts the name of a cluster that the program does not name.
	NamePrefix string
	// Preview means that the rest of the program has made nothing yet.
	Preview bool
	// MayBeMade reports whether the same run may make what an ARN names. If it is nil, the run makes nothing.
	MayBeMade func(arn string) bool
	// Known reports whether the input at a path is known yet.
	Known func(prop.Path) bool
}

// StandaloneGroupKey is the key of a NodeGroup's one group. Its inputs are at the top level, and so are the paths of
// findings.
const StandaloneGroupKey = "group"

// Run checks the request, and names the cluster's VPC if it is known.
func Run(ctx context.Context, request Request) (vpc string, err error) {
	collected, err := collectFacts(ctx, request)
	if err != nil {
		return "", err
	}
	found, err := collected.judgeOnceNetworkSettles(ctx, func() findings {
		return runRules(collected.Request, &collected.facts)
	})
	if err != nil {
		return "", err
	}
	if request.NodeGroupsOnly {
		found.trimPaths(prop.NodeGroups.Key(StandaloneGroupKey))
	}
	for _, warning := range request.Inherited.AsWritten(found.warnings) {
		report.Warn(ctx, "%s", warning)
	}
	return collected.vpc, refusal(request.Inherited.AsWritten(found.problems))
}

// A rule adds its findings to the context. It makes no call.
type rule func(*ruleContext)

// These rules judge one set of inputs against the facts, so that they can judge the old inputs too.
var (
	clusterRules = []rule{
		checkEndpoint,
		checkControlPlaneInputs,
		checkOutpost,
		checkLogGroup,
		checkVersion,
		checkAddons,
		checkClusterSubnets,
		checkAutoModeSubnets,
		checkVPC,
		checkAddonPlacements,
		checkKMSKeyRegion,
		checkServiceRange,
		checkIPv6,
		checkPodNetwork,
		checkSecurityGroups,
		checkAccessEntries,
		checkIdentities,
		checkIdentityProvider,
		checkManifests,
		checkHybridNodes,
		checkCapabilities,
	}
	computeRules = []rule{checkCompute, checkNodeGroups, checkRoles, checkQuotas, checkReleases, checkIAMReferences}
)

// changeRules judge the step from the live cluster to the inputs.
var changeRules = []rule{
	checkName,
	checkAdoption,
	checkAdoptedCompute,
	warnOfMovingControlPlane,
	checkSubnetChange,
	checkAuthenticationMode,
	checkAwsAuth,
	checkEntriesOnlyMove,
	checkAdoptedCapabilities,
	checkSelfManagedAdoptions,
	checkImmutableSettings,
	checkEgressMode,
	checkTuning,
	checkKarpenterNodes,
	checkKarpenterSecurityGroup,
	checkJoinedHybridNodes,
	checkIdentityChange,
	checkUpgrade,
	checkRollback,
	checkCreator,
	checkCallerAccess,
	checkAssociations,
	checkAddonNamespaces,
	checkPermissions,
	checkResourceController,
}

// ruleContext is one set of inputs under judgement.
type ruleContext struct {
	findings
	*facts
	Request
	// beforeRun is set for the old inputs.
	beforeRun bool
}

func (r *ruleContext) apply(rules []rule) {
	for _, check := range rules {
		check(r)
	}
}

func runRules(request Request, found *facts) findings {
	ofInputs, ofChange := slices.Concat(clusterRules, computeRules), changeRules
	if request.NodeGroupsOnly {
		ofInputs = computeRules
		ofChange = []rule{checkAdoptedCompute, checkSelfManagedAdoptions, checkCallerAccess, checkPermissions}
	}
	r := &ruleContext{facts: found, Request: request}
	r.apply(ofInputs)
	if found.live != nil {
		r.downgradeExisting(existingProblems(ofInputs, request.Old, *found))
		r.downgradeExisting(request.Adopted.existingProblems(ofInputs, request, *found))
	}
	r.apply(ofChange)
	r.demoteWarnOnly()
	return r.findings
}

// existingProblems are those that the live cluster has before this run. An adopted cluster has no old inputs, and is
// judged by its own values.
func existingProblems(rules []rule, old *spec.Cluster, found facts) prop.Problems {
	if old == nil {
		old = &spec.Cluster{}
	}
	if found.upgrading() || found.rollingBack { // What the next version does not support is a new problem.
		found.version = found.liveVersion()
		found.addons = nil
	}
	before := &ruleContext{facts: &found, beforeRun: true, Request: Request{
		Want:  withLiveValues(*old, found.live),
		Old:   old,
		Known: allKnown,
	}}
	before.apply(rules)
	return before.problems
}

func allKnown(prop.Path) bool { return true }

func sortedKeys[K ~string, V any](entries map[K]V) []K { return slices.Sorted(maps.Keys(entries)) }
