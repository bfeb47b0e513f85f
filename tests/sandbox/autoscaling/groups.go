package autoscaling

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
	"github.com/eksready/pulumi-eksready/tests/sandbox/journal"
	"github.com/eksready/pulumi-eksready/tests/sandbox/simulation"
)

const (
	serviceRole      = "AWSServiceRoleForAutoScaling"
	servicePrincipal = "autoscaling.amazonaws.com"
)

type group struct {
	*Service
	settings
	name string
	// managed is for the group of a managed node group, whose instances EKS launches and scales in.
	managed   bool
	instances []*instance
	// actAt is when the worker next looks at the group's size. It is 0 while there is nothing to do.
	actAt time.Duration
	// replacing is the instance that goes once its successor is in service.
	replacing *instance
	// blocked is set while scale-in protection keeps the group above its desired capacity.
	blocked bool
	// hooks are by name.
	hooks map[string]types.LifecycleHook
}

// settings are replaced as a whole, and what they point to is never changed, so the worker can use a copy.
type settings struct {
	types.AutoScalingGroup
	subnets []account.Subnet
}

func (s *Service) newGroup(name string) *group {
	arn := s.sim.ARN("autoscaling", "autoScalingGroup:"+simulation.UUID()+":autoScalingGroupName/"+name)
	return &group{Service: s, name: name, settings: settings{AutoScalingGroup: types.AutoScalingGroup{
		AutoScalingGroupName:             &name,
		AutoScalingGroupARN:              &arn,
		CreatedTime:                      new(time.Now()),
		DefaultCooldown:                  new(int32(300)),
		HealthCheckType:                  new("EC2"),
		HealthCheckGracePeriod:           new(int32(0)),
		NewInstancesProtectedFromScaleIn: new(false),
		ServiceLinkedRoleARN:             new(s.account.ServiceLinkedRoleARN(serviceRole, servicePrincipal)),
		TerminationPolicies:              []string{"Default"},
		AvailabilityZoneDistribution: &types.AvailabilityZoneDistribution{
			CapacityDistributionStrategy: types.CapacityDistributionStrategyBalancedBestEffort,
		},
	}}}
}

func (g *group) start() {
	g.groups[g.name] = g
	g.record("AutoScalingGroup", g.name, "ACTIVE")
	g.sim.Go(g.run)
}

// record leaves out managed groups, of which EKS tells.
func (g *group) record(kind, name, status string) {
	if !g.managed {
		g.sim.Journal.Add(journal.Event{
			Kind: journal.KindState, Service: "autoscaling",
			Action: kind, Name: name, Status: status, Nodegroup: g.name,
		})
	}
}

func (g *group) deleting() bool { return g.Status != nil }

func (c call) group(name *string) (*group, error) {
	if g := c.groups[aws.ToString(name)]; g != nil {
		return g, nil
	}
	return nil, invalid("AutoScalingGroup name not found - AutoScalingGroup '%s' not found", aws.ToString(name))
}

// livingGroup refuses a group that is being deleted.
func (c call) livingGroup(name *string) (*group, error) {
	g, err := c.group(name)
	if err == nil && g.deleting() {
		return nil, invalid("AutoScalingGroup %s is pending delete.", g.name)
	}
	return g, err
}

func (c call) createGroup(in *autoscaling.CreateAutoScalingGroupInput) (*none, error) {
	name := *in.AutoScalingGroupName
	switch existing := c.groups[name]; {
	case !c.InSeededRegion():
		return nil, invalid("The sandbox runs groups only in account %s and region %s",
			simulation.AccountID, c.sim.Region)
	case existing != nil && existing.deleting():
		return nil, refusal("AlreadyExists", "AutoScalingGroup by this name already exists - "+
			"AutoScalingGroup %s is pending delete", name)
	case existing != nil:
		return nil, refusal("AlreadyExists", "AutoScalingGroup by this name already exists - "+
			"A group with the name %s already exists", name)
	case strings.Contains(name, ":"):
		return nil, invalid("AutoScalingGroup name cannot contain a colon")
	case in.LaunchTemplate == nil && in.MixedInstancesPolicy == nil:
		return nil, invalid("Valid requests must contain either LaunchTemplate, LaunchConfigurationName, " +
			"InstanceId or MixedInstancesPolicy parameter.")
	case aws.ToString(in.VPCZoneIdentifier) == "":
		return nil, invalid("At least one Availability Zone or VPC Subnet is required.")
	}
	g, asUpdate := c.newGroup(name), &autoscaling.UpdateAutoScalingGroupInput{}
	c.DecodeQuery(asUpdate) // A create has the members of an update, and tags.
	g.DesiredCapacity, g.TargetGroupARNs, g.LoadBalancerNames = in.MinSize, in.TargetGroupARNs, in.LoadBalancerNames
	var err error
	if g.Tags, err = withTags(name, nil, in.Tags); err != nil {
		return nil, err
	}
	for _, hook := range in.LifecycleHookSpecificationList {
		if err := g.putHook(hook); err != nil {
			return nil, err
		}
	}
	if err := g.update(asUpdate); err != nil {
		return nil, err
	}
	// https://docs.aws.amazon.com/autoscaling/ec2/userguide/autoscaling-service-linked-role.html
	if made, err := c.account.EnsureServiceLinkedRole(c.ctx, serviceRole, servicePrincipal); err != nil {
		return nil, err
	} else if made {
		c.roleAssumableAt = c.sim.Clock.Now() + c.sim.Faults.Delay(fault.ServiceLinkedRoles, fault.ServiceLinkedRole)
	}
	g.start()
	return nil, nil
}

func (c call) updateGroup(in *autoscaling.UpdateAutoScalingGroupInput) (*none, error) {
	g, err := c.livingGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	return nil, g.update(in)
}

// update changes what the request names, or nothing if it is refused.
// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_UpdateAutoScalingGroup.html
func (g *group) update(in *autoscaling.UpdateAutoScalingGroupInput) error {
	to := g.settings
	to.MinSize, to.MaxSize = cmp.Or(in.MinSize, to.MinSize), cmp.Or(in.MaxSize, to.MaxSize)
	to.DesiredCapacity = cmp.Or(in.DesiredCapacity, new(min(max(*to.DesiredCapacity, *to.MinSize), *to.MaxSize)))
	to.CapacityRebalance = cmp.Or(in.CapacityRebalance, to.CapacityRebalance)
	to.DefaultCooldown = cmp.Or(in.DefaultCooldown, to.DefaultCooldown)
	to.DefaultInstanceWarmup = cmp.Or(in.DefaultInstanceWarmup, to.DefaultInstanceWarmup)
	to.DeletionProtection = cmp.Or(in.DeletionProtection, to.DeletionProtection)
	to.HealthCheckType = cmp.Or(in.HealthCheckType, to.HealthCheckType)
	to.HealthCheckGracePeriod = cmp.Or(in.HealthCheckGracePeriod, to.HealthCheckGracePeriod)
	to.InstanceMaintenancePolicy = cmp.Or(in.InstanceMaintenancePolicy, to.InstanceMaintenancePolicy)
	to.MaxInstanceLifetime = cmp.Or(in.MaxInstanceLifetime, to.MaxInstanceLifetime)
	to.PlacementGroup = cmp.Or(in.PlacementGroup, to.PlacementGroup)
	to.ServiceLinkedRoleARN = cmp.Or(in.ServiceLinkedRoleARN, to.ServiceLinkedRoleARN)
	to.AvailabilityZoneDistribution = cmp.Or(in.AvailabilityZoneDistribution, to.AvailabilityZoneDistribution)
	to.AvailabilityZoneImpairmentPolicy = cmp.Or(in.AvailabilityZoneImpairmentPolicy,
		to.AvailabilityZoneImpairmentPolicy)
	to.CapacityReservationSpecification = cmp.Or(in.CapacityReservationSpecification,
		to.CapacityReservationSpecification)
	to.NewInstancesProtectedFromScaleIn = cmp.Or(in.NewInstancesProtectedFromScaleIn,
		to.NewInstancesProtectedFromScaleIn)
	if len(in.TerminationPolicies) > 0 {
		to.TerminationPolicies = in.TerminationPolicies
	}
	if err := cmp.Or(to.checkSizes(), to.checkZonalShift(), checkPolicies(to.TerminationPolicies)); err != nil {
		return err
	}
	if in.VPCZoneIdentifier != nil {
		if err := g.setSubnets(&to, strings.Split(*in.VPCZoneIdentifier, ",")); err != nil {
			return err
		}
	}
	if in.LaunchTemplate != nil || in.MixedInstancesPolicy != nil {
		if err := g.setTemplate(&to, in.LaunchTemplate, in.MixedInstancesPolicy); err != nil {
			return err
		}
	}
	g.settings = to
	return nil
}

func (s *settings) checkSizes() error {
	switch least, most, desired := *s.MinSize, *s.MaxSize, *s.DesiredCapacity; {
	case least < 0:
		return invalid("Min bound, %d, must not be negative", least)
	case most < least:
		return invalid("Max bound, %d, must be greater than or equal to min bound, %d", most, least)
	case desired < least || desired > most:
		return invalid("Desired capacity:%d must be between the specified min size:%d and max size:%d",
			desired, least, most)
	}
	return nil
}

// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_AvailabilityZoneImpairmentPolicy.html
func (s *settings) checkZonalShift() error {
	policy := s.AvailabilityZoneImpairmentPolicy
	if policy != nil && aws.ToBool(policy.ZonalShiftEnabled) && policy.ImpairedZoneHealthCheckBehavior == "" {
		return invalid("ImpairedZoneHealthCheckBehavior must be specified when zonal shift is enabled")
	}
	return nil
}

func (s *Service) setSubnets(to *settings, ids []string) error {
	for i := range ids {
		ids[i] = strings.TrimSpace(ids[i])
	}
	subnets, err := s.account.Subnets(s.ctx, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		exists := slices.ContainsFunc(subnets, func(subnet account.Subnet) bool { return subnet.ID == id })
		if !exists || s.account.TooNewForEKS(id) {
			return invalid("The subnet ID '%s' does not exist", id)
		}
	}
	var zones []string
	for _, subnet := range subnets {
		if zones = append(zones, subnet.Zone); subnet.VPCID != subnets[0].VPCID {
			return invalid("The subnets must all belong to the same VPC")
		}
	}
	// AWS does not keep the order in which the subnets were given.
	to.subnets, to.VPCZoneIdentifier = subnets, new(strings.Join(slices.Sorted(slices.Values(ids)), ","))
	to.AvailabilityZones = slices.Compact(slices.Sorted(slices.Values(zones)))
	return nil
}

func (c call) setDesiredCapacity(in *autoscaling.SetDesiredCapacityInput) (*none, error) {
	g, err := c.livingGroup(in.AutoScalingGroupName)
	switch desired := *in.DesiredCapacity; {
	case err != nil:
		return nil, err
	case desired > *g.MaxSize:
		return nil, invalid("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.",
			desired, *g.MaxSize)
	case desired < *g.MinSize:
		return nil, invalid("New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.",
			desired, *g.MinSize)
	}
	g.DesiredCapacity = in.DesiredCapacity
	return nil, nil
}

// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_DeleteAutoScalingGroup.html
func (c call) deleteGroup(in *autoscaling.DeleteAutoScalingGroupInput) (*none, error) {
	g, err := c.group(in.AutoScalingGroupName)
	switch force := aws.ToBool(in.ForceDelete); {
	case err != nil:
		return nil, err
	case g.DeletionProtection == types.DeletionProtectionPreventAllDeletion,
		g.DeletionProtection == types.DeletionProtectionPreventForceDeletion && force:
		return nil, invalid("AutoScalingGroup %s has the deletion protection %s", g.name, g.DeletionProtection)
	case force:
	case slices.ContainsFunc(g.instances, (*instance).changing):
		return nil, refusal("ScalingActivityInProgress",
			"You cannot delete an AutoScalingGroup while there are scaling activities in progress for that group.")
	case len(g.instances) > 0:
		return nil, refusal("ResourceInUse", "You cannot delete an AutoScalingGroup while there are instances or "+
			"pending Spot instance request(s) still in the group.")
	case g.WarmPoolConfiguration != nil:
		return nil, refusal("ResourceInUse", "You cannot delete an AutoScalingGroup while it has a warm pool.")
	}
	if !g.deleting() {
		zero := new(int32(0))
		g.Status, g.MinSize, g.MaxSize, g.DesiredCapacity = new("Delete in progress"), zero, zero, zero
		g.actAt = g.sim.Deadline(fault.AutoScalingStep)
		g.record("AutoScalingGroup", g.name, "DELETING")
	}
	return nil, nil
}
