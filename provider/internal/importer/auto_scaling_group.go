package importer

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// noteEditsToAutoScalingGroup names what people add to the group that EKS made.
func (a *author) noteEditsToAutoScalingGroup(path prop.Path, group awsapi.AutoScalingGroup) {
	edits := trafficSourcesOf(group)
	for _, process := range group.SuspendedProcesses {
		edits = append(edits, "the suspension of "+aws.ToString(process.ProcessName))
	}
	if aws.ToInt32(group.MaxInstanceLifetime) > 0 {
		edits = append(edits, "a maximum instance lifetime")
	}
	a.noteUnexpressed(path, sorted(edits))
}

func trafficSourcesOf(group awsapi.AutoScalingGroup) (phrases []string) {
	sources := slices.Concat(group.TargetGroupARNs, group.LoadBalancerNames)
	for _, source := range group.TrafficSources {
		sources = append(sources, aws.ToString(source.Identifier))
	}
	for _, source := range sorted(sources) {
		phrases = append(phrases, "the attachment to "+source)
	}
	return phrases
}

func (a *author) noteUnexpressed(path prop.Path, phrases []string) {
	if len(phrases) > 0 {
		a.note(path, "Its Auto Scaling group keeps what no input says, and a replacement would lack: %s.",
			strings.Join(phrases, "; "))
	}
}

// rareSettingsOf names what LiveSelfManagedGroup.Unexpressed does not, where it is not at its default.
// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_CreateAutoScalingGroup.html
func rareSettingsOf(group awsapi.AutoScalingGroup) (phrases []string) {
	add := func(has bool, phrase string) {
		if has {
			phrases = append(phrases, phrase)
		}
	}
	isOneOf := func(seconds *int32, usual ...int32) bool { return slices.Contains(usual, aws.ToInt32(seconds)) }
	retention := awsapi.OrZero(awsapi.OrZero(group.InstanceLifecyclePolicy).RetentionTriggers)
	reservation := awsapi.OrZero(group.CapacityReservationSpecification).CapacityReservationPreference
	distribution := awsapi.OrZero(awsapi.OrZero(group.MixedInstancesPolicy).InstancesDistribution)
	add(group.WarmPoolConfiguration != nil, "a warm pool")
	add(!isOneOf(group.DefaultCooldown, 0, 300), "a cooldown")
	add(!isOneOf(group.HealthCheckGracePeriod, 0, 300), "a grace period for health checks")
	add(!isOneOf(group.DefaultInstanceWarmup, 0, -1), "an instance warmup")
	add(aws.ToInt32(awsapi.OrZero(group.InstanceMaintenancePolicy).MinHealthyPercentage) > 0, "a maintenance policy")
	add(retention.TerminateHookAbandon == "retain", "the retention of instances whose hook fails")
	add(awsapi.OrZero(group.AvailabilityZoneDistribution).CapacityDistributionStrategy == "balanced-only",
		"strictly balanced zones")
	add(reservation != "" && reservation != "default", "a preference for capacity reservations")
	add(aws.ToString(distribution.SpotMaxPrice) != "", "a highest Spot price")
	add(strings.Contains(aws.ToString(group.ServiceLinkedRoleARN), "ForAutoScaling_"), "its own service-linked role")
	return phrases
}
