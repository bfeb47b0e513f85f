package preflight

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// LiveNetwork applies the rules of the network to a cluster that has no program. Its Read methods may run side by side.
// A rule is silent about what was not read, and each reason is a cause and then, after a full stop, its fix.
type LiveNetwork struct{ collector factCollector }

// NetworkOf makes no call.
func NetworkOf(session *awsapi.Session, cluster *ekstypes.Cluster) *LiveNetwork {
	request := Request{AWS: session, Want: withLiveValues(spec.Cluster{}, cluster), Known: allKnown}
	known := facts{live: cluster, network: newNetwork(session.Region)}
	known.vpc = aws.ToString(cluster.ResourcesVpcConfig.VpcId)
	return &LiveNetwork{factCollector{Request: request, facts: known}}
}

// ReadDNS reads the VPC's DNS attributes.
func (n *LiveNetwork) ReadDNS(ctx context.Context) error { return n.collector.fetchDNSAttributes(ctx) }

// ReadEndpoints reads the VPC's endpoints.
func (n *LiveNetwork) ReadEndpoints(ctx context.Context) error {
	return n.collector.fetchVPCEndpoints(ctx)
}

// ReadNATGateways reads the VPC's NAT gateways, and names the subnets that they are in.
func (n *LiveNetwork) ReadNATGateways(ctx context.Context) (subnetIDs []string, err error) {
	err = n.collector.fetchNATGateways(ctx)
	for _, gateway := range n.collector.natGateways {
		subnetIDs = append(subnetIDs, aws.ToString(gateway.SubnetId))
	}
	return subnetIDs, err
}

// ReadSubnets reads subnets and their routes, and gives those that exist by id.
func (n *LiveNetwork) ReadSubnets(ctx context.Context, ids []string) (_ map[string]awsapi.Subnet, err error) {
	n.collector.subnets, err = n.collector.AWS.Subnets(ctx, dropUnknown(ids))
	return n.collector.subnets, err
}

// NATGatewayOf is the one by which a subnet gets out, or nil.
func (n *LiveNetwork) NATGatewayOf(subnet awsapi.Subnet) *ec2types.NatGateway {
	for _, gateway := range n.collector.natGateways {
		if aws.ToString(gateway.NatGatewayId) == egressRouteOf(subnet).natGateway {
			return &gateway
		}
	}
	return nil
}

// InterfaceEndpointsOf are those on which the nodes of a subnet with no route out depend.
func (n *LiveNetwork) InterfaceEndpointsOf(subnet awsapi.Subnet) (endpoints []ec2types.VpcEndpoint) {
	for _, service := range []string{"ec2", "ecr.api", "ecr.dkr"} {
		if endpoint := n.collector.vpcEndpointFor(subnet, service); endpoint != nil && isIsolated(subnet) {
			endpoints = append(endpoints, *endpoint)
		}
	}
	return endpoints
}

// ShutsOut reports whether a node with this public address is kept from the only endpoint that the cluster has.
func (n *LiveNetwork) ShutsOut(address string) bool {
	endpoint := n.collector.Want.Endpoint
	return publicOnlyWithAllowlist(endpoint) && !anyCIDRContains(endpoint.PublicAccessCidrs, address)
}

func (n *LiveNetwork) judge(check rule) findings {
	r := &ruleContext{facts: &n.collector.facts, Request: n.collector.Request}
	check(r)
	return r.findings
}

// CheckVPC finds what keeps every node of the VPC out.
func (n *LiveNetwork) CheckVPC() prop.Problems { return n.judge(checkVPC).problems }

// CheckControlPlaneAddresses finds the cluster's subnets that are too full for the interfaces of a new control plane.
func (n *LiveNetwork) CheckControlPlaneAddresses() (problems prop.Problems) {
	for _, problem := range n.judge(checkClusterSubnets).problems {
		if ruleID(problem.Rule) == ruleFreeAddresses {
			problems = append(problems, problem)
		}
	}
	return problems
}

// Tenants say what runs in a subnet.
type Tenants struct {
	Fargate bool
	// Proxy is for nodes whose user data mentions one, and PublicAddress for those that ask for their own.
	Proxy, PublicAddress bool
}

// CheckSubnet finds what keeps compute in a subnet from joining, and says what cannot be checked.
func (n *LiveNetwork) CheckSubnet(subnet awsapi.Subnet, tenants Tenants) (problems, unchecked prop.Problems) {
	if tenants.PublicAddress {
		subnet.MapPublicIpOnLaunch = new(true)
	}
	found := n.judge(func(r *ruleContext) {
		placement := computeNetwork{fargate: tenants.Fargate, proxy: tenants.Proxy, subnets: []awsapi.Subnet{subnet}}
		r.checkEgressRoutes(prop.SubnetIDs, placement, r.refuse)
		if !tenants.Fargate {
			r.checkIPv6Assignment(prop.SubnetIDs, placement.subnets)
		}
	})
	return found.problems, found.warnings
}

// CheckRemoteRoutes finds the networks of hybrid nodes that the control plane has no route to.
func (n *LiveNetwork) CheckRemoteRoutes() prop.Problems {
	return n.judge(func(r *ruleContext) {
		r.Want.HybridNodes = &spec.HybridNodes{NodeCidrs: awsapi.RemoteNetworks(r.live).RemoteNodeCidrs}
		r.checkRemoteRoutes()
	}).problems
}

// PublishesAL2 reports whether EKS has images of Amazon Linux 2 for a version of Kubernetes.
func PublishesAL2(version string) bool { return spec.Minor(version) <= spec.LastAL2Minor }
