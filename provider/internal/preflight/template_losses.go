package preflight

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// templateLosses words how nodes from a template of the provider's differ from those of the user's, each with the input
// that would keep it.
func templateLosses(
	data ec2types.ResponseLaunchTemplateData, group spec.NodeGroup, instanceTags map[string]string, clusterGroup string,
) (losses []string) {
	lose := func(holds bool, format string, args ...any) {
		if holds {
			losses = append(losses, fmt.Sprintf(format, args...))
		}
	}
	metadata := awsapi.OrZero(data.MetadataOptions)
	hops := aws.ToInt32(metadata.HttpPutResponseHopLimit)
	lose(hops != 0 && hops != 2 && group.ImdsHopLimit == 0, "the IMDS hop limit goes from %d to 2 (imdsHopLimit)", hops)
	lose(metadata.HttpTokens == ec2types.LaunchTemplateHttpTokensStateOptional, "they refuse IMDSv1")
	lose(metadata.HttpEndpoint == ec2types.LaunchTemplateInstanceMetadataEndpointStateDisabled, "they have IMDS")
	tags := lostTags(data, instanceTags, group.Tags, group.InstanceTags)
	lose(len(tags) > 0, "they lack the tags %s (instanceTags)", strings.Join(tags, ", "))
	lose(data.ImageId != nil && group.AmiID == "", "they run EKS's image, and not %s (amiId)",
		aws.ToString(data.ImageId))
	lose(aws.ToString(data.UserData) != "" && group.UserData == "",
		"they lack the template's user data (nodeadmExtraOptions, bottlerocketSettings, maxPods or userData)")
	groups := slices.DeleteFunc(templateSecurityGroups(data), func(id string) bool {
		return id == clusterGroup || slices.Contains(group.SecurityGroupIDs, id)
	})
	lose(len(groups) > 0, "they are not in %s, so whatever admits that must admit %s too (securityGroupIds)",
		strings.Join(groups, ", "), clusterGroup)
	lose(aws.ToString(data.KeyName) != "" && group.KeyName == "", "they lack the key pair %s (keyName)",
		aws.ToString(data.KeyName))
	placement := aws.ToString(awsapi.OrZero(data.Placement).GroupName)
	lose(placement != "" && group.PlacementGroup == "" && !group.EFA,
		"they are outside the placement group %s (placementGroup)", placement)
	lose(awsapi.OrZero(data.CapacityReservationSpecification).CapacityReservationTarget != nil &&
		group.CapacityReservation == spec.CapacityReservation{}, "they lack the reservation (capacityReservation)")
	lose(!group.EFA && slices.ContainsFunc(data.NetworkInterfaces,
		func(eni ec2types.LaunchTemplateInstanceNetworkInterfaceSpecification) bool {
			return strings.HasPrefix(aws.ToString(eni.InterfaceType), "efa")
		}), "they have no EFA (efa)")
	lose(aws.ToBool(awsapi.OrZero(data.Monitoring).Enabled), "they have no detailed monitoring")
	lose(data.CpuOptions != nil || data.CreditSpecification != nil, "they have the default CPU options and credits")
	lose(aws.ToBool(awsapi.OrZero(data.EnclaveOptions).Enabled), "they have no Nitro Enclaves")
	return append(losses, diskLosses(data, group)...)
}

func lostTags(data ec2types.ResponseLaunchTemplateData, given ...map[string]string) []string {
	tags := map[string]string{}
	for _, specification := range data.TagSpecifications {
		maps.Copy(tags, awsapi.EC2Tags(specification.Tags))
	}
	for _, kept := range given {
		maps.DeleteFunc(tags, func(key, _ string) bool { _, listed := kept[key]; return listed })
	}
	return sortedKeys(tags)
}

func diskLosses(data ec2types.ResponseLaunchTemplateData, group spec.NodeGroup) (losses []string) {
	for _, mapping := range data.BlockDeviceMappings {
		device, disk, root := aws.ToString(mapping.DeviceName), awsapi.OrZero(mapping.Ebs), group.RootVolume
		if device != group.OS().RootDevice() {
			listed := slices.ContainsFunc(group.ExtraVolumes,
				func(volume spec.ExtraVolume) bool { return volume.DeviceName == device })
			if !listed {
				losses = append(losses, "they lack the settings of the disk "+device+" (extraVolumes)")
			}
			continue
		}
		if size, next := aws.ToInt32(disk.VolumeSize), group.OS().DefaultRootSize(); root.Size == 0 && size > next {
			losses = append(losses, fmt.Sprintf("their disk goes from %d to %d GiB (rootVolume.size)", size, next))
		}
		if key := aws.ToString(disk.KmsKeyId); key != "" && root.KmsKeyArn == "" {
			losses = append(losses, "their disk is not under the key "+key+" (rootVolume.kmsKeyArn)")
		}
		// A gp3 volume has 3,000 IOPS and 125 MiB/s by default.
		// https://docs.aws.amazon.com/ebs/latest/userguide/general-purpose.html
		if aws.ToInt32(disk.Iops) > 3000 && root.Iops == 0 ||
			aws.ToInt32(disk.Throughput) > 125 && root.Throughput == 0 {
			losses = append(losses, "their disk is slower (rootVolume.iops and throughput)")
		}
	}
	return losses
}
