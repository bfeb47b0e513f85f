package importer

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/handover"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func (a *author) addFargateProfiles() {
	nameOf := func(live *types.FargateProfile) string { return aws.ToString(live.FargateProfileName) }
	var names []string
	profiles := slices.DeleteFunc(sortedBy(a.live.FargateProfiles, nameOf), func(live *types.FargateProfile) bool {
		return !a.canAdopt(prop.FargateProfiles, "The Fargate profile "+nameOf(live), awsapi.FargateProfileStatus(live))
	})
	for _, live := range profiles {
		names = append(names, nameOf(live))
	}
	keys := keysFor(names, wholeName)
	a.cluster.FargateProfiles = map[string]spec.ClusterFargateProfile{}
	for _, live := range profiles {
		key := keys[nameOf(live)]
		settings := spec.FargateSettings{Selectors: awsapi.FargateSelectors(live), SubnetIDs: sorted(live.Subnets)}
		a.cluster.FargateProfiles[key] = spec.ClusterFargateProfile{
			Adopt:               &spec.AdoptByName{Name: nameOf(live)},
			FargateSettings:     settings,
			PodExecutionRoleArn: aws.ToString(live.PodExecutionRoleArn),
			Tags:                a.tagsOf(prop.FargateProfiles.Key(key), live.Tags),
		}
		a.handOver(handover.FargateProfile, live.FargateProfileName, live.Tags)
		a.usesRole(aws.ToString(live.PodExecutionRoleArn))
	}
}
