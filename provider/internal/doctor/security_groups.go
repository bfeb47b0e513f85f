package doctor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// The ports that nodes and the control plane need of each other.
// https://docs.aws.amazon.com/eks/latest/userguide/sec-group-reqs.html
const (
	https   = 443
	kubelet = 10250
)

// party is one end of a connection.
type party struct {
	groups []string
	ranges []netip.Prefix
	// anywhere stands for the internet, or for addresses that are not known.
	anywhere bool
}

func (f *facts) partyOf(groups, subnetIDs []string) party {
	p := party{groups: groups, anywhere: f.subnets == nil}
	for _, id := range subnetIDs {
		if block, err := netip.ParsePrefix(aws.ToString(f.subnets[id].CidrBlock)); err == nil {
			p.ranges = append(p.ranges, block)
		}
		for _, association := range f.subnets[id].Ipv6CidrBlockAssociationSet {
			if block, err := netip.ParsePrefix(aws.ToString(association.Ipv6CidrBlock)); err == nil {
				p.ranges = append(p.ranges, block)
			}
		}
	}
	return p
}

func (f *facts) clusterGroup() string {
	return aws.ToString(f.cluster.ResourcesVpcConfig.ClusterSecurityGroupId)
}

func (f *facts) controlPlaneGroups() []string {
	return withNew(withNew(nil, f.clusterGroup()), f.cluster.ResourcesVpcConfig.SecurityGroupIds...)
}

// groupsByDefault are those of a pool's instance whose launch names none.
// https://docs.aws.amazon.com/eks/latest/userguide/launch-templates.html
func (f *facts) groupsByDefault(p *pool) []string {
	if p.managed != nil || p.profile != nil {
		return withNew(nil, f.clusterGroup())
	}
	for id, group := range f.securityGroups {
		if p.isHandMade() && aws.ToString(group.GroupName) == "default" {
			return []string{id}
		}
	}
	return nil
}

// securityGroupSets has each set of groups that an instance of the pool has, or that the next will have.
func (f *facts) securityGroupSets(p *pool) (sets [][]string) {
	add := func(ids []string) {
		if len(ids) == 0 {
			ids = f.groupsByDefault(p)
		}
		slices.Sort(ids)
		if len(ids) > 0 && !slices.ContainsFunc(sets, func(set []string) bool { return slices.Equal(set, ids) }) {
			sets = append(sets, ids)
		}
	}
	for _, instance := range p.instances {
		var ids []string
		for _, group := range instance.SecurityGroups {
			ids = append(ids, aws.ToString(group.GroupId))
		}
		add(ids)
	}
	template := p.nextTemplate()
	next := slices.Clone(template.SecurityGroupIds)
	for _, eni := range template.NetworkInterfaces {
		next = withNew(next, eni.Groups...)
	}
	hasTemplate := slices.ContainsFunc(p.launches,
		func(l *launch) bool { return l.next && l.id != "" && l.data != nil })
	if hasTemplate && len(template.SecurityGroups) == 0 || len(p.launches) == 0 && !p.isHandMade() {
		add(next)
	}
	return sets
}

func coversTCP(protocol *string, from, to *int32, port int32) bool {
	name := aws.ToString(protocol)
	return name == "-1" || (name == "tcp" || name == "6") && aws.ToInt32(from) <= port && port <= aws.ToInt32(to)
}

// isNamedBy is true in doubt: a prefix list is not read, and a range need only overlap.
func (p party) isNamedBy(rule ec2types.IpPermission) bool {
	var cidrs []string
	for _, r := range rule.IpRanges {
		cidrs = append(cidrs, aws.ToString(r.CidrIp))
	}
	for _, r := range rule.Ipv6Ranges {
		cidrs = append(cidrs, aws.ToString(r.CidrIpv6))
	}
	overlaps := func(cidr string) bool {
		block, _ := netip.ParsePrefix(cidr) // What does not parse overlaps nothing.
		return p.anywhere || slices.ContainsFunc(p.ranges, block.Overlaps)
	}
	isGroup := func(pair ec2types.UserIdGroupPair) bool { return slices.Contains(p.groups, aws.ToString(pair.GroupId)) }
	return len(rule.PrefixListIds) > 0 || slices.ContainsFunc(cidrs, overlaps) ||
		slices.ContainsFunc(rule.UserIdGroupPairs, isGroup)
}

// lets is true too if a group could not be read, as that of another account cannot.
func (f *facts) lets(own party, egress bool, other party, port int32) bool {
	return len(own.groups) == 0 || slices.ContainsFunc(own.groups, func(id string) bool {
		group, known := f.securityGroups[id]
		rules := group.IpPermissions
		if egress {
			rules = group.IpPermissionsEgress
		}
		return !known || slices.ContainsFunc(rules, func(rule ec2types.IpPermission) bool {
			return coversTCP(rule.IpProtocol, rule.FromPort, rule.ToPort, port) && other.isNamedBy(rule)
		})
	})
}

func groupsNamed(ids []string) string {
	if len(ids) == 1 {
		return "security group " + ids[0]
	}
	return "security groups " + strings.Join(ids, ", ")
}

func (d *diagnosis) checkSecurityGroups() {
	config := d.cluster.ResourcesVpcConfig
	controlPlane := d.partyOf(d.controlPlaneGroups(), config.SubnetIds)
	endpoint := party{anywhere: true}
	if config.EndpointPrivateAccess { // Inside the VPC, the endpoint's name then leads to the private one.
		endpoint = controlPlane
	}
	for _, set := range d.securityGroupSets(d.pool) {
		nodes := d.partyOf(set, d.pool.subnetIDs())
		if !d.lets(nodes, true, endpoint, https) {
			d.add(!d.pool.tenants().Proxy, checkSecurityGroup, groupsNamed(set),
				"no egress rule lets nodes reach the API server on port 443", "Allow TCP 443 out")
		} else if d.isBehindNAT() && !d.lets(nodes, true, party{anywhere: true}, https) {
			d.add(suspect, checkSecurityGroup, groupsNamed(set),
				"no egress rule lets nodes reach EC2, ECR and S3 on port 443", "Allow TCP 443 out")
		}
		if config.EndpointPrivateAccess && !d.lets(controlPlane, false, nodes, https) {
			d.add(sure, checkSecurityGroup, groupsNamed(controlPlane.groups),
				fmt.Sprintf("no ingress rule lets nodes with %s in to the private endpoint on port 443",
					groupsNamed(set)),
				fmt.Sprintf("Run `aws ec2 authorize-security-group-ingress --group-id %s --protocol tcp --port 443 "+
					"--source-group %s`", controlPlane.groups[0], set[0]))
		}
		d.checkWayToKubelet(controlPlane, nodes)
	}
}

func (d *diagnosis) isBehindNAT() bool {
	return slices.ContainsFunc(d.pool.subnetIDs(), func(id string) bool {
		return d.network.NATGatewayOf(d.subnets[id]) != nil
	})
}

// checkWayToKubelet only remarks, since nodes join and pods run without it.
func (d *diagnosis) checkWayToKubelet(controlPlane, nodes party) {
	const outcome = " on port 10250, so `kubectl logs` and `kubectl exec` fail, as may webhooks"
	if !d.lets(nodes, false, controlPlane, kubelet) && len(controlPlane.groups) > 0 {
		d.remark(areaNodes.finding(checkSecurityGroup, groupsNamed(nodes.groups),
			"no ingress rule lets the control plane in to the nodes"+outcome,
			"Allow TCP 10250, and the ports of webhooks, in from "+controlPlane.groups[0], d.pool.name))
	}
	if !d.lets(controlPlane, true, nodes, kubelet) {
		d.remark(areaNodes.finding(checkSecurityGroup, groupsNamed(controlPlane.groups),
			"no egress rule lets the control plane reach the nodes"+outcome,
			"Allow TCP 10250, and the ports of webhooks, out to "+nodes.groups[0], d.pool.name))
	}
}
