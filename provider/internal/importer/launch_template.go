package importer

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/handover"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// launch is how a group's instances are started.
type launch struct {
	inputs   spec.NodeGroup
	template ec2types.ResponseLaunchTemplateData
	group    awsapi.AutoScalingGroup
}

func (a *author) noteManagedLaunchSettings(path prop.Path, live ManagedGroup, inputs spec.NodeGroup) {
	if inputs.LaunchTemplate != nil && live.Template != nil {
		a.noteTemplate(path, launch{inputs, *live.Template, live.AutoScalingGroup})
		return
	} else if inputs.LaunchTemplate != nil {
		a.handOver(handover.LaunchTemplate, &inputs.LaunchTemplate.ID, nil)
		a.note(path, "Its launch template could not be read, and may be gone. Nothing is known of what it sets.")
		return
	}
	same := a.sameInstances(path, launch{inputs: inputs, group: live.AutoScalingGroup})
	if size := aws.ToInt32(live.DiskSize); size != inputs.OS().DefaultRootSize() {
		same.RootVolume.Size = size
	}
	remote := awsapi.OrZero(live.RemoteAccess)
	same.KeyName = aws.ToString(remote.Ec2SshKey)
	if live.RemoteAccess != nil {
		sources := strings.Join(sorted(remote.SourceSecurityGroups), ", ")
		a.note(path, "EKS opens its nodes to remote access from %s, for as long as it has no launch template.",
			cmp.Or(sources, "anywhere"))
	}
	a.offer(path, same, "It has no launch template. Any setting of one gives it one, and replaces the nodes. These "+
		"inputs would then keep its settings:")
}

// noteTemplate says what a move from the user's template to the provider's would change.
func (a *author) noteTemplate(path prop.Path, l launch) {
	a.handOver(handover.LaunchTemplate, &l.inputs.LaunchTemplate.ID, nil)
	move := "Removing launchTemplate replaces the nodes."
	if groups := a.securityGroupsOf(l.template); len(groups) > 0 {
		move += " New ones would be in the cluster's security group and not in " + strings.Join(groups, ", ") +
			", so first let these admit each other, and have whatever admits the old nodes admit the new."
	}
	if lost := settingsWithNoInput(l.template); len(lost) > 0 {
		move += " They would lack the template's " + strings.Join(lost, "; ") + "."
	}
	if !a.offer(path, a.sameInstances(path, l), "%s These inputs would then keep its settings:", move) {
		a.note(path, "%s", move)
	}
}

// sameInstances are the inputs that the provider's template needs, beyond the group's, to start such instances.
func (a *author) sameInstances(path prop.Path, l launch) (same spec.NodeGroup) {
	t := l.template
	if len(l.inputs.InstanceTypes) == 0 && t.InstanceType != "" {
		same.InstanceTypes = []string{string(t.InstanceType)}
	}
	if isSpot := awsapi.OrZero(t.InstanceMarketOptions).MarketType == ec2types.MarketTypeSpot; isSpot {
		same.CapacityType = spec.Spot
	}
	same.AmiID, same.KeyName = aws.ToString(t.ImageId), aws.ToString(t.KeyName)
	same.PlacementGroup = aws.ToString(awsapi.OrZero(t.Placement).GroupName)
	if limit := a.hopLimit(l); limit != defaultHopLimit {
		same.ImdsHopLimit = limit
	}
	for _, mapping := range t.BlockDeviceMappings {
		ebs, device := awsapi.OrZero(mapping.Ebs), aws.ToString(mapping.DeviceName)
		volume := spec.Volume{
			Size: aws.ToInt32(ebs.VolumeSize), Type: spec.VolumeType(ebs.VolumeType), Iops: aws.ToInt32(ebs.Iops),
			Throughput: aws.ToInt32(ebs.Throughput), KmsKeyArn: aws.ToString(ebs.KmsKeyId),
		}
		if device == l.inputs.OS().RootDevice() {
			same.RootVolume = volume
		} else if mapping.Ebs != nil && device != "/dev/xvda" {
			same.ExtraVolumes = append(same.ExtraVolumes, spec.ExtraVolume{DeviceName: device, Volume: volume})
		}
	}
	same.EFA = slices.ContainsFunc(t.NetworkInterfaces, isEFA)
	target := awsapi.OrZero(awsapi.OrZero(t.CapacityReservationSpecification).CapacityReservationTarget)
	same.CapacityReservation.ID = aws.ToString(target.CapacityReservationId)
	same.CapacityReservation.ResourceGroupArn = aws.ToString(target.CapacityReservationResourceGroupArn)

	tags := map[string]string{}
	for _, given := range t.TagSpecifications {
		maps.Copy(tags, awsapi.EC2Tags(given.Tags))
	}
	maps.Copy(tags, instanceTagsOf(t))
	maps.Copy(tags, groupTags(l.group, true))
	maps.DeleteFunc(tags, func(key, value string) bool {
		ofGroup, listed := l.inputs.Tags[key]
		return listed && ofGroup == value || !l.inputs.IsSelfManaged() && a.isAutoscalerTagOfEKS(key)
	})
	same.InstanceTags = a.tagsOf(path, tags)
	return same
}

func isEFA(eni ec2types.LaunchTemplateInstanceNetworkInterfaceSpecification) bool {
	return strings.HasPrefix(aws.ToString(eni.InterfaceType), "efa")
}

// defaultHopLimit is that of the input imdsHopLimit.
const defaultHopLimit = 2

// hopLimit asks the instances where the template is silent, since EKS, the image or the account then decides.
func (a *author) hopLimit(l launch) (least int32) {
	if limit := aws.ToInt32(awsapi.OrZero(l.template.MetadataOptions).HttpPutResponseHopLimit); limit > 0 {
		return limit
	}
	members := l.group.InstanceIDs()
	for _, instance := range a.live.Instances {
		limit := aws.ToInt32(awsapi.OrZero(instance.MetadataOptions).HttpPutResponseHopLimit)
		if limit > 0 && slices.Contains(members, aws.ToString(instance.InstanceId)) {
			least = min(cmp.Or(least, limit), limit)
		}
	}
	return least
}

func instanceTagsOf(template ec2types.ResponseLaunchTemplateData) map[string]string {
	for _, given := range template.TagSpecifications {
		if given.ResourceType == ec2types.ResourceTypeInstance {
			return awsapi.EC2Tags(given.Tags)
		}
	}
	return nil
}

// securityGroupsOf leaves out the one that EKS made.
func (a *author) securityGroupsOf(template ec2types.ResponseLaunchTemplateData) []string {
	ids := slices.Concat(template.SecurityGroupIds, template.SecurityGroups)
	for _, eni := range template.NetworkInterfaces {
		ids = append(ids, eni.Groups...)
	}
	ids = slices.DeleteFunc(sorted(ids),
		func(id string) bool {
			return id == aws.ToString(a.live.Cluster.ResourcesVpcConfig.ClusterSecurityGroupId)
		})
	for _, id := range ids {
		a.handOver(handover.SecurityGroup, &id, nil)
	}
	return ids
}

// settingsWithNoInput takes out what is said elsewhere and names the rest, so that none is missed when EC2 gains one.
func settingsWithNoInput(t ec2types.ResponseLaunchTemplateData) (names []string) {
	add := func(has bool, name string) {
		if has {
			names = append(names, name)
		}
	}
	metadata := awsapi.OrZero(t.MetadataOptions)
	add(aws.ToString(t.UserData) != "", "user data, which is not shown since it may hold secrets")
	add(metadata.HttpTokens == "optional", "IMDSv1")
	add(metadata.HttpEndpoint == "disabled", "disabled instance metadata")
	add(metadata.InstanceMetadataTags == "enabled", "tags in instance metadata")
	for _, eni := range t.NetworkInterfaces {
		add(aws.ToBool(eni.AssociatePublicIpAddress), "public addresses")
		add(aws.ToInt32(eni.DeviceIndex) > 0 && !isEFA(eni), "further network interfaces")
	}
	for _, mapping := range t.BlockDeviceMappings {
		ebs := awsapi.OrZero(mapping.Ebs)
		add(!spec.TrueIfUnset(ebs.DeleteOnTermination), "volumes that outlast their instance")
		add(aws.ToString(ebs.SnapshotId) != "", "volumes from snapshots")
	}
	add(isSet(reflect.ValueOf(awsapi.OrZero(t.InstanceMarketOptions).SpotOptions)), "Spot options")
	t.UserData, t.MetadataOptions, t.NetworkInterfaces, t.BlockDeviceMappings = nil, nil, nil, nil
	t.InstanceType, t.ImageId, t.KeyName, t.IamInstanceProfile, t.TagSpecifications = "", nil, nil, nil, nil
	t.SecurityGroupIds, t.SecurityGroups, t.InstanceMarketOptions, t.Operator = nil, nil, nil, nil
	placement := awsapi.OrZero(t.Placement)
	reservation := awsapi.OrZero(t.CapacityReservationSpecification)
	placement.GroupName, reservation.CapacityReservationTarget = nil, nil
	t.Placement, t.CapacityReservationSpecification = &placement, &reservation
	for field, given := range reflect.ValueOf(t).Fields() {
		if field.IsExported() && isSet(given) {
			names = append(names, "setting "+field.Name)
		}
	}
	return sorted(names)
}

// isSet is false for a value that holds nothing but false, zero and empty ones.
func isSet(given reflect.Value) bool {
	switch given.Kind() {
	case reflect.Pointer:
		return !given.IsNil() && isSet(given.Elem())
	case reflect.Struct:
		for _, field := range given.Fields() {
			if isSet(field) {
				return true
			}
		}
		return false
	case reflect.Slice:
		return given.Len() > 0
	}
	return !given.IsZero()
}
