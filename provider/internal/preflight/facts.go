package preflight

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"golang.org/x/sync/errgroup"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// facts are what AWS says. One that could not be had is left at its zero value, and its rules are silent.
type facts struct {
	network
	upgrade
	rollbackFacts
	releases
	launchTargets
	associations
	addonNamespaces
	iamReferences
	resourceController
	hybridNodes
	entriesOnlyMove
	adoptedCapabilities
	formerSettings
	permissions
	// live is the stack's cluster.
	live *ekstypes.Cluster
	// sameNameCluster is another cluster, which has the name that the program asks for.
	sameNameCluster *ekstypes.Cluster
	// versions are on offer, and version is the one that the cluster will have.
	versions      []string
	version       string
	tuningOffer   awsapi.TuningOffer
	addons        map[string]*addonCatalogInfo
	instanceTypes awsapi.InstanceTypes
	// images and templates have a nil entry for one that does not exist.
	images    map[string]*ec2types.Image
	templates map[spec.LaunchTemplateReference]*ec2types.ResponseLaunchTemplateData
	// imagesDenied means that the caller may not read images.
	imagesDenied bool
	// addonsUnread means that some add-on was not looked up, nor whether other compute could run it.
	addonsUnread bool
	// trustPolicies has the trust policy of each role of the user's that exists, by ARN.
	trustPolicies map[string]string
	// roleMadeForTags has the value of ownership.MadeForTag on each of those roles.
	roleMadeForTags map[string]string
	// quotas has the account's own values of the quotas whose defaults the program exceeds.
	quotas map[quota]int
	// caller is the principal of this run, and apiFailureKind how its call to the API server failed, if it did.
	caller         string
	apiFailureKind kube.FailureKind
	// noPodIdentityAgent is true for an adopted cluster that is known to lack the Pod Identity agent's add-on.
	noPodIdentityAgent bool
	// selfManagedAdoptions are by the group's key.
	selfManagedAdoptions map[string]selfManagedAdoption
	// karpenterNodes are the instances that use Karpenter's node role, if the program drops it or changes their
	// security groups.
	karpenterNodes []string
}

func (f *facts) liveVersion() string {
	if f.live == nil {
		return ""
	}
	return aws.ToString(f.live.Version)
}

// factCollector runs lookups side by side. Each field of the facts has one writer, except the maps, which mu guards.
type factCollector struct {
	Request
	facts
	mu      sync.Mutex
	lookups errgroup.Group
	// unchecked has what goOrWarn has warned of, so that looking again repeats no warning.
	unchecked []string
	// egressOnly leaves out the lookups of the network that only the cluster's rules read.
	egressOnly bool
}

// goOrWarn starts a lookup that the deployment itself does not need. A caller who may not make it is only warned.
func (c *factCollector) goOrWarn(ctx context.Context, what string, lookup func(context.Context) error) {
	c.lookups.Go(func() error {
		err := lookup(ctx)
		if err == nil || awsapi.Expired(err) || ctx.Err() != nil {
			return err
		}
		c.warnUnchecked(ctx, what, err)
		return nil
	})
}

func (c *factCollector) warnUnchecked(ctx context.Context, what string, cause error) {
	c.locked(func() {
		if !slices.Contains(c.unchecked, what) {
			c.unchecked = append(c.unchecked, what)
			report.Warn(ctx, "could not check %s: %v", what, cause)
		}
	})
}

// waitForLookups leaves the collector ready for more, since a group keeps its first error for ever.
func (c *factCollector) waitForLookups() error {
	defer func() { c.lookups = errgroup.Group{} }()
	return c.lookups.Wait()
}

func (c *factCollector) locked(record func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	record()
}

func collectFacts(ctx context.Context, request Request) (*factCollector, error) {
	c := &factCollector{Request: request, facts: facts{
		network:         newNetwork(request.AWS.Region),
		addons:          map[string]*addonCatalogInfo{},
		images:          map[string]*ec2types.Image{},
		templates:       map[spec.LaunchTemplateReference]*ec2types.ResponseLaunchTemplateData{},
		trustPolicies:   map[string]string{},
		roleMadeForTags: map[string]string{},
		quotas:          map[quota]int{},
	}}
	if err := c.fetchCluster(ctx); err != nil {
		return nil, err
	}
	c.startLookups(ctx)
	return c, c.waitForLookups()
}

func (c *factCollector) startLookups(ctx context.Context) {
	c.startNetworkLookups(ctx)
	c.goOrWarn(ctx, "your access to the cluster", c.probeCallerAccess)
	if c.Want.Adopt != nil && c.live != nil && !awsapi.AutoMode(c.live).Enabled {
		c.goOrWarn(ctx, "the Pod Identity agent", c.fetchPodIdentityAgent)
	}
	dropsKarpenter := c.Old != nil && c.Old.Karpenter.Enabled && !c.Want.Karpenter.Enabled
	if c.live != nil && (dropsKarpenter || c.changesKarpentersSecurityGroups()) {
		c.goOrWarn(ctx, "Karpenter's nodes", c.fetchKarpenterNodes)
	}
	for key, group := range c.Want.NodeGroups {
		c.goOrWarn(ctx, "the image and template of "+key, func(ctx context.Context) error {
			return c.fetchAMIAndTemplate(ctx, group)
		})
	}
	if !c.NodeGroupsOnly {
		c.goOrWarn(ctx, "versions and add-ons", c.fetchVersions)
	}
	c.goOrWarn(ctx, "instance types", c.fetchInstanceTypes)
	c.startRollbackLookups(ctx)
	c.startReleaseLookups(ctx)
	c.startLaunchTargetLookups(ctx)
	c.startAssociationLookups(ctx)
	c.startAddonNamespaceLookups(ctx)
	c.startIAMLookups(ctx)
	c.startPermissionLookups(ctx)
	c.startResourceControllerLookup(ctx)
	c.startHybridNodeLookup(ctx)
	c.startEntriesOnlyLookup(ctx)
	c.startCapabilityLookups(ctx)
	c.startFormerSettingsLookups(ctx)
	c.startSelfManagedAdoptionLookups(ctx)
	for _, role := range givenRoles(c.Want) {
		c.goOrWarn(ctx, role.Path.String(), func(ctx context.Context) error { return c.fetchRole(ctx, role.Arn) })
	}
	for q := range demandsOverDefaults(c.Want) {
		c.goOrWarn(ctx, "the quota of "+q.what, func(ctx context.Context) error { return c.fetchQuota(ctx, q) })
	}
}

// dropUnknown drops the entries that are not known yet.
func dropUnknown(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
}

func (c *factCollector) fetchCluster(ctx context.Context) (err error) {
	if name := c.liveClusterName(); name != "" {
		c.live, err = c.findCluster(ctx, name)
		if err != nil {
			return err
		}
	}
	if c.live == nil && c.Want.Name != "" && c.Want.Adopt == nil {
		c.sameNameCluster, err = c.findCluster(ctx, c.Want.Name)
	}
	if c.live != nil && (c.Want.Adopt != nil || c.NodeGroupsOnly) {
		c.Want = withLiveValues(c.Want, c.live)
	}
	c.Want = c.Adopted.withLiveValues(c.Want, c.Known)
	if c.Old != nil {
		c.Old = new(c.Adopted.asBefore().withLiveValues(*c.Old, allKnown))
	}
	return cmp.Or(err, c.fetchRollbackStatus(ctx))
}

// liveClusterName is empty for a cluster that has yet to be made.
func (r Request) liveClusterName() string {
	switch {
	case r.NodeGroupsOnly:
		return r.Want.Name
	case r.Old != nil:
		return r.Old.Name
	}
	return AdoptedName(r.Want)
}

// findCluster gives nil for a cluster that does not exist, or soon will not.
func (c *factCollector) findCluster(ctx context.Context, name string) (*ekstypes.Cluster, error) {
	cluster, err := c.AWS.Cluster(ctx, name, "")
	if err != nil || cluster.Status == awsapi.Deleting {
		return nil, awsapi.IgnoreGone(err)
	}
	return cluster, nil
}

// withLiveValues fills in what a program that did not make the cluster leaves to it.
func withLiveValues(want spec.Cluster, live *ekstypes.Cluster) spec.Cluster {
	config := live.ResourcesVpcConfig
	if want.SubnetIDs == nil {
		want.SubnetIDs = config.SubnetIds
	}
	want.EndpointPublicAccess = cmp.Or(want.EndpointPublicAccess, &config.EndpointPublicAccess)
	want.EndpointPrivateAccess = cmp.Or(want.EndpointPrivateAccess, &config.EndpointPrivateAccess)
	if want.PublicAccessCidrs == nil {
		want.PublicAccessCidrs = config.PublicAccessCidrs
	}
	return want
}
