package doctor

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// addressesOfANode is the least that a small node and the CNI's first pods take. Assumed: AWS gives no figure.
const addressesOfANode = 6

func (f *facts) faultsOfVPC() (faults []Finding) {
	for _, problem := range f.network.CheckVPC() {
		faults = append(faults, areaNodes.explained(Check(problem.Rule), "VPC "+f.vpc(), problem.Reason))
	}
	return faults
}

func (d *diagnosis) checkNetwork() {
	d.causes = append(d.causes, d.faultsOfVPC()...)
	d.checkDHCPOptions()
	for _, id := range d.pool.subnetIDs() {
		subnet, exists := d.subnets[id]
		if exists {
			d.checkWayOut(subnet)
			d.checkFreeAddresses(subnet)
			d.checkNetworkACL(subnet)
		} else if d.subnets != nil {
			d.add(sure, checkSubnet, "subnet "+id, "it does not exist", "Move what launches there to other subnets")
		}
	}
}

func (d *diagnosis) checkWayOut(subnet awsapi.Subnet) {
	object, tenants := "subnet "+subnet.ID(), d.pool.tenants()
	if !subnet.RoutesKnown() && subnet.Shared {
		d.miss("the routes of "+subnet.ID(), "the subnet belongs to another account", "a look by its owner")
		return
	} else if !subnet.RoutesKnown() {
		d.miss("the routes of "+subnet.ID(), "its route table cannot be read", "ec2:DescribeRouteTables")
		return
	}
	problems, unchecked := d.network.CheckSubnet(subnet, tenants)
	for _, problem := range problems {
		f := areaNodes.explained(Check(problem.Rule), object, problem.Reason)
		if target := blackholeOf(subnet); target != "" && f.Check == checkRouteOut {
			f.Cause += ": its route to " + target + " is a blackhole"
		}
		d.causes = append(d.causes, f)
	}
	for _, doubt := range unchecked {
		f := areaNodes.explained(Check(doubt.Rule), object, doubt.Reason)
		d.miss("the way out of "+subnet.ID(), doubt.Reason, "")
		if d.mayFailToJoin() {
			d.add(suspect, f.Check, object, f.Cause, "See that nodes there can reach the API server, EC2, ECR and S3")
		}
	}
	if tenants.Proxy {
		return
	}
	if d.mayFailToJoin() {
		for _, endpoint := range d.network.InterfaceEndpointsOf(subnet) {
			d.suspectEndpoint(endpoint, subnet)
		}
	}
	if gateway := d.network.NATGatewayOf(subnet); gateway != nil {
		d.checkNATGateway(*gateway)
	}
	if subnet.Public() && slices.ContainsFunc(d.pool.instances, func(i ec2types.Instance) bool {
		return aws.ToString(i.SubnetId) == subnet.ID() && i.PublicIpAddress != nil &&
			d.network.ShutsOut(*i.PublicIpAddress)
	}) {
		d.add(sure, checkEgressAddress, object, "its nodes get out by addresses of their own, which publicAccessCidrs "+
			"does not admit, and the private endpoint is off", "Set endpointPrivateAccess")
	}
}

// https://docs.aws.amazon.com/eks/latest/userguide/private-clusters.html
func (d *diagnosis) suspectEndpoint(endpoint ec2types.VpcEndpoint, subnet awsapi.Subnet) {
	object := fmt.Sprintf("VPC endpoint %s (%s)", aws.ToString(endpoint.VpcEndpointId),
		aws.ToString(endpoint.ServiceName))
	if !aws.ToBool(endpoint.PrivateDnsEnabled) {
		d.add(suspect, checkRouteOut, object, "its private DNS is off, so nodes look for the public service",
			"Switch that on, unless a private hosted zone leads to it")
	}
	var own party
	for _, group := range endpoint.Groups {
		own.groups = append(own.groups, aws.ToString(group.GroupId))
	}
	for _, set := range d.securityGroupSets(d.pool) {
		if !d.lets(own, false, d.partyOf(set, []string{subnet.ID()}), https) {
			d.add(suspect, checkSecurityGroup, object, "its security groups do not let the nodes in on port 443",
				"Allow TCP 443 in to "+own.groups[0]+" from the nodes' subnets")
		}
	}
}

// blackholeOf names the target of a default route that leads nowhere.
func blackholeOf(subnet awsapi.Subnet) string {
	for _, route := range subnet.Table.Routes {
		if route.State == ec2types.RouteStateBlackhole && aws.ToString(route.DestinationCidrBlock) == spec.AnyIPv4CIDR {
			return aws.ToString(cmp.Or(route.NatGatewayId, route.TransitGatewayId, route.GatewayId, new("nothing")))
		}
	}
	return ""
}

// https://docs.aws.amazon.com/vpc/latest/userguide/nat-gateway-troubleshooting.html
func (d *diagnosis) checkNATGateway(gateway ec2types.NatGateway) {
	object := "NAT gateway " + aws.ToString(gateway.NatGatewayId)
	home, known := d.subnets[aws.ToString(gateway.SubnetId)]
	switch {
	case gateway.State == ec2types.NatGatewayStatePending:
		d.add(sure, checkRouteOut, object, "it is pending, so the route to it leads nowhere yet", "Wait a few minutes")
	case gateway.State != ec2types.NatGatewayStateAvailable:
		d.add(sure, checkRouteOut, object, "it is "+string(gateway.State)+", so the route to it leads nowhere",
			"Make another, and point the route for "+spec.AnyIPv4CIDR+" at that")
	case known && home.RoutesKnown() && !home.Public() && gateway.ConnectivityType != ec2types.ConnectivityTypePrivate:
		onward := slices.ContainsFunc(home.Table.Routes, func(r ec2types.Route) bool {
			return aws.ToString(r.DestinationCidrBlock) == spec.AnyIPv4CIDR && r.State != ec2types.RouteStateBlackhole
		})
		if !onward || d.mayFailToJoin() { // A firewall may lie between it and the internet gateway.
			d.add(!onward, checkRouteOut, object, "its own subnet "+home.ID()+" has no route to an internet gateway",
				"Route "+spec.AnyIPv4CIDR+" of that subnet to one")
		}
	}
}

func (d *diagnosis) checkFreeAddresses(subnet awsapi.Subnet) {
	if f, full := d.shortageIn(subnet, d.pool); full {
		d.causes = append(d.causes, f)
	}
}

func (f *facts) shortageIn(subnet awsapi.Subnet, p *pool) (_ Finding, full bool) {
	needed, free := int32(addressesOfANode), aws.ToInt32(subnet.AvailableIpAddressCount)
	if family, _ := awsapi.IPFamilyAndServiceCIDR(f.cluster); family == spec.IPv6 || p.profile != nil {
		needed = 1
	}
	return areaNodes.finding(checkFreeAddresses, "subnet "+subnet.ID(),
		fmt.Sprintf("it has %d free addresses, which is too few for new nodes and pods", free),
		"Delete the network interfaces that nothing uses, or move nodes or pods to larger subnets"), free < needed
}

// judgePodSubnets only remarks on a full one while no pod waits, since the CNI may have others to turn to.
func (e *examination) judgePodSubnets(p *pool) {
	waits := func(pod *corev1.Pod) bool { return e.isStalled(pod) && mayLackAddress(pod) }
	for _, id := range p.podSubnetIDs() {
		subnet, known := e.subnets[id]
		if !known {
			continue
		}
		if f, full := e.shortageIn(subnet, p); full {
			f.Affects = []string{"the pods of " + p.name}
			e.findIf(slices.ContainsFunc(e.pods, waits), f)
		}
	}
}

// https://docs.aws.amazon.com/eks/latest/userguide/cluster-endpoint.html#cluster-endpoint-private
func (d *diagnosis) checkDHCPOptions() {
	if d.dhcpOptions.DhcpOptionsId == nil {
		return
	}
	var servers []string
	for _, option := range d.dhcpOptions.DhcpConfigurations {
		for _, value := range option.Values {
			if aws.ToString(option.Key) == "domain-name-servers" {
				servers = append(servers, aws.ToString(value.Value))
			}
		}
	}
	if !slices.Contains(servers, "AmazonProvidedDNS") && !slices.Contains(servers, "169.254.169.253") {
		d.add(suspect, checkDHCPOptions, "DHCP options "+*d.dhcpOptions.DhcpOptionsId,
			"its DNS servers ("+cmp.Or(report.JoinFew(servers), "none")+") leave out AmazonProvidedDNS",
			"Add it, or see that they resolve the endpoint, AWS's services and the instances' own names")
	}
}

// checkNetworkACL judges HTTPS to anywhere, and its answer. An ACL that allows it only to some ranges is a suspect.
// https://docs.aws.amazon.com/vpc/latest/userguide/custom-network-acl.html
func (d *diagnosis) checkNetworkACL(subnet awsapi.Subnet) {
	const ephemeralPort = 40000
	for _, acl := range d.acls {
		if !slices.ContainsFunc(acl.Associations, func(a ec2types.NetworkAclAssociation) bool {
			return aws.ToString(a.SubnetId) == subnet.ID()
		}) {
			continue
		}
		for _, way := range []struct {
			egress bool
			port   int32
			what   string
		}{{true, https, "HTTPS out"}, {false, ephemeralPort, "answers in, on the ports from 1024"}} {
			if toSome, toAll := aclAllows(acl.Entries, way.egress, way.port); !toSome || !toAll && d.mayFailToJoin() {
				d.add(!toSome, checkNetworkACL, "network ACL "+aws.ToString(acl.NetworkAclId),
					"it does not let "+way.what, "Add a rule that allows that, before any that denies it")
			}
		}
	}
}

func aclAllows(entries []ec2types.NetworkAclEntry, egress bool, port int32) (toSome, toAll bool) {
	entries = slices.SortedFunc(slices.Values(entries), func(a, b ec2types.NetworkAclEntry) int {
		return cmp.Compare(aws.ToInt32(a.RuleNumber), aws.ToInt32(b.RuleNumber))
	})
	for _, entry := range entries {
		ports := awsapi.OrZero(entry.PortRange)
		if aws.ToBool(entry.Egress) != egress || !coversTCP(entry.Protocol, ports.From, ports.To, port) {
			continue
		}
		allows := strings.EqualFold(string(entry.RuleAction), string(ec2types.RuleActionAllow))
		toSome = toSome || allows
		if block, err := netip.ParsePrefix(aws.ToString(entry.CidrBlock)); err == nil && block.Bits() == 0 {
			return toSome, allows
		}
	}
	return toSome, false
}
