package importer

import (
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/handover"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (a *author) addControlPlane() {
	live, c := a.live.Cluster, &a.cluster
	c.Adopt = &spec.ClusterAdoption{ClusterArn: aws.ToString(live.Arn)}
	c.Version = aws.ToString(live.Version)
	if mode := awsapi.AuthenticationMode(live); mode != spec.EntriesOnly {
		c.AuthenticationMode = mode
	}
	if family, _ := awsapi.IPFamilyAndServiceCIDR(live); family == spec.IPv6 {
		c.IPFamily = family
	}
	c.CreateOidcProvider = a.live.OIDCProviderArn != ""
	kept := keptSettings(live)
	kept.ClusterTags = a.tagsOf(prop.Root, live.Tags)
	a.offer(prop.Root, kept, "The cluster keeps these settings. Uncomment one to have the program hold it:")
	a.addAutoMode()
	if remote := awsapi.RemoteNetworks(live); len(remote.RemoteNodeCidrs) > 0 {
		a.offerHybridNodes(remote)
	}

	a.handOver(handover.Cluster, live.Name, live.Tags)
	a.handOver(handover.OIDCProvider, &a.live.OIDCProviderArn, nil)
	a.handOver(handover.Key, &kept.EncryptionConfigKeyArn, nil)
	a.usesRole(aws.ToString(live.RoleArn))
	for _, id := range kept.SecurityGroupIDs {
		a.handOver(handover.SecurityGroup, &id, nil)
	}
	if len(kept.EnabledClusterLogTypes) > 0 {
		a.handOver(handover.LogGroup, new(awsapi.LogGroupName(a.name)), nil)
	}
}

// keptSettings are those that adoption keeps by itself, where a new Cluster would have others.
func keptSettings(live *types.Cluster) (kept spec.Cluster) {
	network := live.ResourcesVpcConfig
	if !network.EndpointPublicAccess {
		kept.EndpointPublicAccess = new(false)
	} else if !slices.Equal(network.PublicAccessCidrs, []string{spec.AnyIPv4CIDR}) {
		kept.PublicAccessCidrs = sorted(network.PublicAccessCidrs)
	}
	if !network.EndpointPrivateAccess {
		kept.EndpointPrivateAccess = new(false)
	}
	kept.ControlPlaneTuning = awsapi.Tuning(live).DifferingFrom(spec.DefaultTuning())
	if mode := awsapi.EgressMode(live); mode != spec.AWSManagedEgress {
		kept.EgressMode = mode
	}
	kept.Outpost = awsapi.Outpost(live)
	kept.SecurityGroupIDs = slices.DeleteFunc(sorted(network.SecurityGroupIds),
		func(id string) bool { return id == aws.ToString(network.ClusterSecurityGroupId) })
	if len(kept.SecurityGroupIDs) == 0 {
		kept.SecurityGroupIDs = nil
	}
	// EKS picks one of these two by itself.
	// https://docs.aws.amazon.com/eks/latest/APIReference/API_KubernetesNetworkConfigRequest.html
	if _, cidr := awsapi.IPFamilyAndServiceCIDR(live); cidr != "10.100.0.0/16" && cidr != "172.20.0.0/16" {
		kept.ServiceRange = cidr
	}
	kept.EncryptionConfigKeyArn = awsapi.EncryptionKey(live)
	if support := awsapi.OrZero(live.UpgradePolicy).SupportType; support == types.SupportTypeStandard {
		kept.UpgradePolicy = &spec.UpgradePolicy{SupportType: spec.SupportType(support)}
	}
	kept.DeletionProtection = awsapi.NilIfZero(aws.ToBool(live.DeletionProtection))
	for _, setup := range awsapi.OrZero(live.Logging).ClusterLogging {
		if aws.ToBool(setup.Enabled) {
			kept.EnabledClusterLogTypes = sorted(append(kept.EnabledClusterLogTypes,
				asInput[[]spec.LogType](setup.Types)...))
		}
	}
	return kept
}

// addAutoMode names it only if that makes nothing. Without a role and an entry to adopt, a Cluster would make them.
func (a *author) addAutoMode() {
	live := awsapi.AutoMode(a.live.Cluster)
	if !live.Enabled {
		return
	}
	a.usesRole(live.NodeRoleArn)
	slices.Sort(live.NodePools)
	if slices.Equal(live.NodePools, spec.AutoMode{}.EffectiveNodePools()) {
		live.NodePools = nil
	}
	hasEntry := slices.ContainsFunc(a.live.AccessEntries, func(entry AccessEntry) bool {
		return samePrincipal(aws.ToString(entry.PrincipalArn), live.NodeRoleArn) && len(entry.Policies) > 0
	})
	if hasEntry {
		a.cluster.AutoMode = &live
		return
	}
	a.offer(prop.Root, spec.Cluster{ControlPlaneSettings: spec.ControlPlaneSettings{AutoMode: &live}},
		"Auto Mode stays on. Uncommenting this also gives its nodes the role or the access entry that they lack:")
}

func (a *author) offerHybridNodes(remote spec.RemoteNetworks) {
	hybrid := spec.HybridNodes{NodeCidrs: sorted(remote.RemoteNodeCidrs), PodCidrs: sorted(remote.RemotePodCidrs)}
	for _, entry := range sortedBy(a.live.AccessEntries, principalOf) {
		if aws.ToString(entry.Type) == string(spec.HybridEntry) {
			hybrid.RoleArn = principalOf(entry)
		}
	}
	a.offer(prop.Root, spec.Cluster{HybridNodes: &hybrid}, "The remote networks and their hybrid nodes stay as they "+
		"are. Uncommenting this also adds a security group for them to the control plane:")
}

// addSubnets keeps new compute out of subnets that the control plane has to itself.
func (a *author) addSubnets() {
	var ofCompute []string
	for group := range maps.Values(a.cluster.NodeGroups) {
		ofCompute = append(ofCompute, group.SubnetIDs...)
	}
	for profile := range maps.Values(a.cluster.FargateProfiles) {
		ofCompute = append(ofCompute, profile.SubnetIDs...)
	}
	ofControlPlane := sorted(a.live.Cluster.ResourcesVpcConfig.SubnetIds)
	if slices.ContainsFunc(ofCompute, func(id string) bool { return !slices.Contains(ofControlPlane, id) }) {
		a.cluster.SubnetIDs, a.cluster.ControlPlaneSubnetIDs = sorted(ofCompute), ofControlPlane
	}
}

func (a *author) addCapabilities() {
	a.cluster.Capabilities = map[string]spec.ClusterCapability{}
	for _, live := range sortedBy(a.live.Capabilities, func(c *types.Capability) string { return string(c.Type) }) {
		name := aws.ToString(live.CapabilityName)
		if !a.canAdopt(prop.Capabilities, "The capability "+name, awsapi.CapabilityStatus(live)) {
			continue
		}
		capability := spec.ClusterCapability{Type: spec.CapabilityType(live.Type), RoleArn: aws.ToString(live.RoleArn)}
		capability.Name = name
		capability.Configuration = withoutDefaults(asInput[spec.CapabilityConfiguration](live.Configuration))
		a.cluster.Capabilities[capability.Type.Lower()] = capability
		a.handOver(handover.Capability, &name, live.Tags)
		a.usesRole(capability.RoleArn)
	}
}

func withoutDefaults(configuration spec.CapabilityConfiguration) spec.CapabilityConfiguration {
	if ack := configuration.Ack; ack != nil && len(ack.DisabledServices) == 0 && !aws.ToBool(ack.EnableCrossNamespace) {
		configuration.Ack = nil
	}
	if argoCd := configuration.ArgoCd; argoCd != nil && len(awsapi.OrZero(argoCd.NetworkAccess).VpceIDs) == 0 {
		argoCd.NetworkAccess = nil
	}
	return configuration
}
