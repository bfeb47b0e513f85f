package preflight

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// checkCompute holds the rules for any kind of compute. A new kind gets them through its compute.Declaration.
func checkCompute(r *ruleContext) {
	checkOutpostCompute(r)
	for _, declared := range compute.Declared(r.Want) {
		r.checkRolePolicies(declared)
		path := declared.Path.Field(prop.SubnetIDs)
		r.checkSubnetsExist(path, declared.SubnetIDs)
		subnets := r.subnetsOf(declared)
		placement := computeNetwork{fargate: declared.Fargate, proxy: r.mayUseProxy(declared), subnets: subnets}
		r.checkEgressRoutes(path, placement, r.refuseUnlessBeingMade)
		if !placement.proxy {
			r.checkCredentialEndpoints(path, subnets)
		}
		if !declared.Fargate {
			r.checkIPv6Assignment(path, subnets)
			r.checkPodZones(declared.Path, subnets)
		}
		if subnets != nil && !r.isRunning(declared) {
			r.checkFreeAddresses(declared, subnets)
		}
	}
}

// refuseUnlessBeingMade is for a way out that the rest of the program may still make.
func (r *ruleContext) refuseUnlessBeingMade(rule ruleID, path prop.Path, format string, args ...any) {
	switch pending := r.egressBeingMade(); {
	case r.Preview:
		r.warn(rule, path, format+". Unless this program makes that, `up` will refuse", args...)
	case pending != "":
		r.warn(rule, path, format+". Going on, since %s is being made: this compute will wait for it",
			append(args, pending)...)
	case r.pendingUnseen:
		r.warn(rule, path, format+". Going on, since one may be being made: if not, this compute is refused", args...)
	default:
		r.refuse(rule, path, format, args...)
	}
}

func (c *factCollector) fetchInstanceTypes(ctx context.Context) (err error) {
	var names []string
	for _, declared := range compute.Declared(c.Want) {
		names = append(names, declared.InstanceTypes...)
	}
	c.instanceTypes, err = c.AWS.InstanceTypes(ctx, dropUnknown(names))
	return err
}

// defaultSubnets picks among a cluster's subnets for compute that names none: the private ones, and of those, the
// ones whose zone offers its instance types.
func defaultSubnets(all []awsapi.Subnet, catalog awsapi.InstanceTypes, instanceTypes []string) []awsapi.Subnet {
	isPrivate := func(subnet awsapi.Subnet) bool { return !subnet.Public() }
	offersTypes := func(subnet awsapi.Subnet) bool { return catalog.OfferedIn(subnet.Zone(), instanceTypes) }
	return awsapi.FilterSubnetsOrAll(awsapi.FilterSubnetsOrAll(all, isPrivate), offersTypes)
}

// subnetsOf is where the compute will run. It is nil while the subnets are not known, or some are wrong.
func (r *ruleContext) subnetsOf(declared compute.Declaration) []awsapi.Subnet {
	if len(declared.SubnetIDs) > 0 {
		if !r.allSubnetsUsable(declared.SubnetIDs) {
			return nil
		}
		return r.existingSubnets(declared.SubnetIDs)
	}
	ofCluster := r.existingSubnets(r.defaultSubnetIDs())
	allFound := len(ofCluster) > 0 && len(ofCluster) == len(r.defaultSubnetIDs())
	if !r.Known(declared.Path.Field(prop.SubnetIDs)) || !allFound {
		return nil
	}
	return defaultSubnets(ofCluster, r.instanceTypes, declared.InstanceTypes)
}

// isRunning reports whether the live cluster has the compute already, under this key or its former one.
func (r *ruleContext) isRunning(declared compute.Declaration) bool {
	if r.Adopted.takesOver(declared) {
		return true
	} else if r.live == nil || r.Old == nil {
		return false
	}
	return slices.ContainsFunc(declared.Kind.Declared(*r.Old), func(old compute.Declaration) bool {
		return old.Key == declared.Key || old.Key == declared.RenamedFrom
	})
}

// keepsRunningNodes reports whether some compute with EC2 nodes is there both before and after this run.
func (r *ruleContext) keepsRunningNodes() bool {
	return slices.ContainsFunc(compute.Declared(r.Want), func(declared compute.Declaration) bool {
		return !declared.Fargate && r.isRunning(declared)
	})
}

func (r *ruleContext) checkRolePolicies(declared compute.Declaration) {
	if role := declared.Role; role.Arn != "" && role.HasPolicies {
		keys := role.Path.Keys()
		arnProperty := keys[len(keys)-1]
		r.refuse(ruleInputs, declared.Path.Field(prop.Role),
			"no role is made for a %s with %s. Put the policies on your own role", declared.Noun, arnProperty)
	}
}

// checkFreeAddresses is for new compute: running nodes have their addresses already.
func (r *ruleContext) checkFreeAddresses(declared compute.Declaration, subnets []awsapi.Subnet) {
	var free int32
	for _, subnet := range subnets {
		free += aws.ToInt32(subnet.AvailableIpAddressCount)
	}
	if free < declared.InitialNodes {
		r.refuse(ruleFreeAddresses, declared.Path.Field(prop.SubnetIDs), "the subnets have %d free addresses, "+
			"and the %s starts with %d nodes. Use larger subnets", free, declared.Noun, declared.InitialNodes)
	}
}

// The subnets of an IPv6 cluster's nodes must assign IPv6 addresses by themselves.
// https://docs.aws.amazon.com/eks/latest/userguide/cni-ipv6.html
func (r *ruleContext) checkIPv6Assignment(path prop.Path, subnets []awsapi.Subnet) {
	if r.ipFamily() != spec.IPv6 {
		return
	}
	for _, subnet := range subnets {
		if !aws.ToBool(subnet.AssignIpv6AddressOnCreation) {
			r.refuse(ruleIPv6Subnets, path,
				"%s assigns no IPv6 address to new instances. Switch on its assignIpv6AddressOnCreation", subnet.ID())
		}
	}
}

func (r *ruleContext) checkPodZones(computePath prop.Path, nodeSubnets []awsapi.Subnet) {
	podSubnets := r.existingSubnets(r.Want.PodSubnetIDs)
	if len(podSubnets) == 0 || len(podSubnets) != len(r.Want.PodSubnetIDs) {
		return
	}
	for _, zone := range zonesOf(nodeSubnets) {
		if !slices.Contains(zonesOf(podSubnets), zone) {
			r.refuse(rulePodSubnets, prop.PodSubnetIDs, "%s has nodes in %s, where pods would get no address. "+
				"Add a subnet of that zone", computePath, zone)
		}
	}
}
