package preflight

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// network is the facts about a VPC.
type network struct {
	region string
	// vpc is that of the cluster's first subnet that exists.
	vpc string
	// subnets is nil if they could not be listed.
	subnets   map[string]awsapi.Subnet
	vpcRanges []netip.Prefix
	// securityGroups is nil if they could not be listed.
	securityGroups map[string]ec2types.SecurityGroup
	// dnsOff names the VPC's DNS attributes that are off.
	dnsOff []string
	// vpcEndpoints is nil if they could not be listed.
	vpcEndpoints       []ec2types.VpcEndpoint
	natGateways        []ec2types.NatGateway
	transitAttachments []ec2types.TransitGatewayVpcAttachment
	// pendingUnseen means that one of those two could not be listed.
	pendingUnseen bool
}

func newNetwork(region string) network { return network{region: region} }

func (c *factCollector) startNetworkLookups(ctx context.Context) {
	c.lookups.Go(func() error { return c.fetchNetwork(ctx) })
	c.goOrWarn(ctx, "security groups", c.fetchSecurityGroups)
}

// fetchNetwork looks up every subnet, and starts the lookups that need to know the VPC.
func (c *factCollector) fetchNetwork(ctx context.Context) (err error) {
	ids := slices.Concat(c.Want.SubnetIDs, c.Want.ControlPlaneSubnetIDs, c.Want.PodSubnetIDs, c.NodeSubnetIDs)
	for _, declared := range compute.Declared(c.Want) {
		ids = append(ids, declared.SubnetIDs...)
	}
	if c.live != nil {
		ids = append(ids, c.live.ResourcesVpcConfig.SubnetIds...)
	}
	c.subnets, err = c.AWS.Subnets(ctx, dropUnknown(ids))
	if awsapi.Denied(err) && c.live != nil { // A new cluster cannot do without: its Sweep needs the VPC.
		c.vpc = aws.ToString(c.live.ResourcesVpcConfig.VpcId)
		c.warnUnchecked(ctx, "subnets", err)
		return nil
	} else if err != nil {
		return prop.SubnetIDs.Errorf("looking them up: %w", err)
	}
	ofCluster := c.existingSubnets(slices.Concat(c.Want.ControlPlaneSubnetIDs, c.Want.SubnetIDs))
	if len(ofCluster) == 0 {
		return nil
	}
	c.vpc = aws.ToString(ofCluster[0].VpcId)
	c.startEgressLookups(ctx, c.existingSubnets(ids))
	if !c.egressOnly {
		c.goOrWarn(ctx, "the VPC's DNS", c.fetchDNSAttributes)
	}
	if c.Want.ServiceRange != "" || c.Want.HybridNodes != nil {
		c.goOrWarn(ctx, "the VPC's ranges", c.fetchVPCRanges)
	}
	return nil
}

func (c *factCollector) fetchDNSAttributes(ctx context.Context) error {
	for _, attribute := range []ec2types.VpcAttributeName{
		ec2types.VpcAttributeNameEnableDnsSupport,
		ec2types.VpcAttributeNameEnableDnsHostnames,
	} {
		input := &ec2.DescribeVpcAttributeInput{VpcId: &c.vpc, Attribute: attribute}
		out, err := c.AWS.EC2.DescribeVpcAttribute(ctx, input)
		if err != nil {
			return err
		}
		if value := cmp.Or(out.EnableDnsSupport, out.EnableDnsHostnames); value != nil && !aws.ToBool(value.Value) {
			c.dnsOff = append(c.dnsOff, string(attribute))
		}
	}
	return nil
}

// existingSubnets gives those of the subnets that exist.
func (n *network) existingSubnets(ids []string) (found []awsapi.Subnet) {
	for _, id := range ids {
		if subnet, exists := n.subnets[id]; exists {
			found = append(found, subnet)
		}
	}
	return found
}

// isOtherVPC is false while the cluster's VPC is not known.
func (n *network) isOtherVPC(vpc string) bool { return n.vpc != "" && vpc != n.vpc }

// allSubnetsUsable reports whether there are subnets, and all are known, exist and are in the cluster's VPC.
func (n *network) allSubnetsUsable(ids []string) bool {
	for _, id := range ids {
		if subnet, exists := n.subnets[id]; !exists || n.isOtherVPC(aws.ToString(subnet.VpcId)) {
			return false
		}
	}
	return len(ids) > 0
}

func zonesOf(subnets []awsapi.Subnet) (zones []string) {
	for _, subnet := range subnets {
		zones = append(zones, subnet.Zone())
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}

func (r *ruleContext) checkSubnetsExist(path prop.Path, ids []string) {
	for i, id := range ids {
		subnet, exists := r.subnets[id]
		switch vpc := aws.ToString(subnet.VpcId); {
		case id != "" && r.subnets != nil && !exists:
			r.refuse(ruleSubnet, path.Index(i),
				"%s does not exist in region %s of this account. Check the id, and `eksready:region`", id, r.region)
		case exists && r.isOtherVPC(vpc):
			r.refuse(ruleSubnet, path.Index(i),
				"%s is in %s, and the cluster in %s. Use subnets of one VPC", id, vpc, r.vpc)
		}
	}
}

// zonesWithoutControlPlanes are given by id, since zone names differ between accounts.
// https://docs.aws.amazon.com/eks/latest/userguide/network_reqs.html
var zonesWithoutControlPlanes = []string{"use1-az3", "usw1-az2", "cac1-az3"}

// A cluster needs subnets in this many zones, and this many free addresses in each subnet.
// https://docs.aws.amazon.com/eks/latest/userguide/network_reqs.html
const (
	controlPlaneZones     = 2
	controlPlaneAddresses = 6
)

func checkClusterSubnets(r *ruleContext) {
	list, ids := r.controlPlaneSubnets()
	r.checkSubnetsExist(list, ids)
	if list != prop.SubnetIDs {
		r.checkSubnetsExist(prop.SubnetIDs, r.Want.SubnetIDs)
	}
	neededZones, neededAddresses := controlPlaneZones, int32(controlPlaneAddresses)
	if r.outpost() != nil {
		neededZones, neededAddresses = 1, outpostAddresses
	}
	if zones := zonesOf(r.existingSubnets(ids)); r.allSubnetsUsable(ids) && len(zones) < neededZones {
		r.refuse(ruleSubnetZones, list,
			"all are in %s, and EKS needs two zones. Add a subnet of another zone", zones[0])
	}
	for i, id := range ids {
		subnet, exists := r.subnets[id]
		if !exists {
			continue
		}
		path := list.Index(i)
		r.checkSubnetOutpost(path, subnet)
		if zoneID := aws.ToString(subnet.AvailabilityZoneId); slices.Contains(zonesWithoutControlPlanes, zoneID) {
			r.refuse(ruleSubnetZones, path, "%s is in %s (%s), where EKS puts no control plane. "+
				"Leave it out here; a node group may still use it", id, subnet.Zone(), zoneID)
		}
		if free := aws.ToInt32(subnet.AvailableIpAddressCount); free < neededAddresses {
			r.refuse(ruleFreeAddresses, path, "%s has %d free addresses, and EKS needs %d. Use a larger subnet",
				id, free, neededAddresses)
		}
	}
}

// The VPC must have both DNS resolution and DNS hostnames.
// https://docs.aws.amazon.com/eks/latest/userguide/network_reqs.html
func checkVPC(r *ruleContext) {
	for _, attribute := range r.dnsOff {
		r.refuse(ruleVPCDNS, prop.SubnetIDs,
			"%s is off in %s, so nodes could not register. Switch it on", attribute, r.vpc)
	}
}
