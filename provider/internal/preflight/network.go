package preflight

import (
	"context"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (c *factCollector) fetchVPCRanges(ctx context.Context) error {
	out, err := c.AWS.EC2.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{VpcIds: []string{c.vpc}})
	if err != nil {
		return err
	}
	for _, vpc := range out.Vpcs {
		for _, association := range vpc.CidrBlockAssociationSet {
			block, err := netip.ParsePrefix(aws.ToString(association.CidrBlock))
			if err == nil && isAssociated(awsapi.OrZero(association.CidrBlockState).State) {
				c.vpcRanges = append(c.vpcRanges, block)
			}
		}
	}
	return nil
}

// isAssociated is false of a CIDR block that has been taken away, which EC2 goes on listing for a while.
// https://docs.aws.amazon.com/AWSEC2/latest/APIReference/API_VpcCidrBlockState.html
func isAssociated[State ~string](state State) bool {
	return !slices.Contains([]State{"disassociating", "disassociated", "failing", "failed"}, state)
}

func hasIPv6Range(subnet awsapi.Subnet) bool {
	for _, association := range subnet.Ipv6CidrBlockAssociationSet {
		if isAssociated(awsapi.OrZero(association.Ipv6CidrBlockState).State) {
			return true
		}
	}
	return false
}

// ipFamily is the one that the cluster has, or will have.
func (r *ruleContext) ipFamily() spec.IPFamily {
	if r.live != nil {
		family, _ := awsapi.IPFamilyAndServiceCIDR(r.live)
		return family
	}
	return r.Want.IPFamily
}

// The range of Services is for IPv4 alone, and must be private, of a certain size, and outside the VPC.
// https://docs.aws.amazon.com/eks/latest/APIReference/API_KubernetesNetworkConfigRequest.html
func checkServiceRange(r *ruleContext) {
	const path = prop.KubernetesServiceIpAddressRange
	block, err := netip.ParsePrefix(r.Want.ServiceRange)
	if err != nil {
		return
	}
	switch overlap := slices.IndexFunc(r.vpcRanges, block.Overlaps); {
	case r.Want.IPFamily == spec.IPv6:
		r.refuse(ruleServiceRange, path, "EKS picks the range of an IPv6 cluster. Remove it")
	case block.Bits() < 12 || block.Bits() > 24 || !withinPrivateIPv4Range(block):
		r.refuse(ruleServiceRange, path, "must be a /12 to /24 within 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16")
	case overlap >= 0:
		r.refuse(ruleServiceRange, path,
			"overlaps %s of %s. Choose a range outside the VPC", r.vpcRanges[overlap], r.vpc)
	}
}

func withinPrivateIPv4Range(block netip.Prefix) bool {
	return spec.CIDRWithin(block.String(), []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"})
}

// An IPv6 cluster needs dual-stack subnets, and has no custom networking.
// https://docs.aws.amazon.com/eks/latest/userguide/cni-ipv6.html
func checkIPv6(r *ruleContext) {
	if r.ipFamily() != spec.IPv6 {
		return
	}
	path, ids := r.controlPlaneSubnets()
	for i, id := range ids {
		if subnet, exists := r.subnets[id]; exists && !hasIPv6Range(subnet) {
			r.refuse(ruleIPv6Subnets, path.Index(i),
				"%s has no IPv6 range, which an IPv6 cluster needs. Give dual-stack subnets", id)
		}
	}
	if len(r.Want.PodSubnetIDs) > 0 {
		r.refuse(rulePodSubnets, prop.PodSubnetIDs,
			"custom networking does not work with IPv6, whose addresses do not run out. Remove it")
	}
}

func checkPodNetwork(r *ruleContext) {
	r.checkCNI()
	ids := r.Want.PodSubnetIDs
	r.checkSubnetsExist(prop.PodSubnetIDs, ids)
	distinct := len(slices.Compact(slices.Sorted(slices.Values(ids))))
	if r.allSubnetsUsable(ids) && len(zonesOf(r.existingSubnets(ids))) < distinct {
		r.refuse(rulePodSubnets, prop.PodSubnetIDs, "two are in one zone, and the CNI takes one for each")
	}
}

func (r *ruleContext) checkCNI() {
	want := r.Want
	path := prop.Addons.Key(spec.VpcCni)
	valuesPath := path.Field(prop.ConfigurationValues)
	_, hasAddon := want.EnabledAddons()[spec.VpcCni]
	hasNodes := slices.ContainsFunc(compute.Declared(want), func(d compute.Declaration) bool { return !d.Fargate })
	isNewWithNodes := r.live == nil && want.Adopt == nil && want.Outpost == nil && hasNodes
	writesSettings := r.Adopted.Records.AddsWindows(want) || len(want.PodSubnetIDs) > 0
	dropsLiveSettings := want.Adopt != nil && writesSettings && want.Addons[spec.VpcCni].ConfigurationValues == nil
	switch {
	case hasAddon && want.CNI == spec.NoCNI:
		r.refuse(ruleInputs, path, "cni is none. Remove one of the two")
	case !hasAddon && !hasManifestBeforeCompute(want) && isNewWithNodes:
		r.refuse(ruleCNI, prop.NodeGroups, "with no CNI, no node becomes Ready. "+
			"Install one in a manifest of phase beforeCompute, or add a NodeGroup after it")
	case hasAddon && dropsLiveSettings && r.Known(valuesPath):
		r.refuse(ruleLiveCNISettings, valuesPath,
			"Windows nodes and podSubnetIds write the CNI's settings, which would drop the live ones. Give those here")
	case !hasAddon && len(want.PodSubnetIDs) > 0:
		r.refuse(ruleCNI, prop.PodSubnetIDs, "needs the add-on vpc-cni. List it in addons")
	}
}

func hasManifestBeforeCompute(want spec.Cluster) bool {
	for _, given := range want.Manifests {
		if given.Phase == spec.BeforeCompute {
			return true
		}
	}
	return false
}
