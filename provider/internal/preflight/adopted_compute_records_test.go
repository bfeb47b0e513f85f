package preflight

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// useTemplate gives the group version 3 of a template with these tags.
func (a *adoptionAccount) useTemplate(tags ownership.Tags) {
	a.group.LaunchTemplate = &ekstypes.LaunchTemplateSpecification{Id: new("lt-1"), Version: new("3")}
	var template ec2types.LaunchTemplate
	for key, value := range tags {
		template.Tags = append(template.Tags, ec2types.Tag{Key: &key, Value: &value})
	}
	a.answers["DescribeLaunchTemplates"] = &ec2.DescribeLaunchTemplatesOutput{
		LaunchTemplates: []ec2types.LaunchTemplate{template},
	}
	a.answers["DescribeLaunchTemplateVersions"] = &ec2.DescribeLaunchTemplateVersionsOutput{
		LaunchTemplateVersions: []ec2types.LaunchTemplateVersion{
			{LaunchTemplateData: &ec2types.ResponseLaunchTemplateData{KeyName: new("ops")}},
		},
	}
}

func TestAdoptingWhatTheStackMadeKeepsItsRoleAndTemplateDeclared(t *testing.T) {
	for _, key := range []string{"g", "renamed"} {
		a := newAdoptionAccount(t)
		a.useTemplate(heldBy("prod-template-g"))
		a.answers["GetRole"] = &iam.GetRoleOutput{Role: &iamtypes.Role{
			RoleName: new("nodes"), Arn: new(theirRole), Tags: awsapi.IAMTagList(heldBy("prod-node-role")),
		}}
		a.group.Tags, a.profile.Tags = heldBy("prod-group-g"), heldBy("prod-profile-p")
		group := object{"adopt": object{"name": "workers"}}
		if key != "g" {
			group["renamedFrom"] = "g"
		}
		request := a.request(object{"nodeGroups": object{key: group}, "fargateProfiles": object{
			"p": object{"adopt": object{"name": "batch"}, "selectors": list{object{"namespace": "batch"}}},
		}})
		records := request.Adopted.Records
		assert.Equal(t, spec.AdoptionRecord{Name: "workers", OperatingSystem: spec.AL2023},
			records.AdoptedNodeGroups[key])
		assert.Equal(t, spec.AdoptionRecord{Name: "batch"}, records.AdoptedFargateProfiles["p"])
		assert.NotContains(t, strings.Join(a.run(request).warnings, "\n"), "the new nodes differ")
	}
}

func TestALostRecordIsFilledFromTheSuccessor(t *testing.T) {
	for _, ownTemplate := range []bool{false, true} {
		a := newAdoptionAccount(t)
		a.group.Tags = heldBy("prod-group-g")
		if a.useTemplate(nil); ownTemplate {
			a.useTemplate(heldBy("prod-template-g"))
		}
		inputs := adoptingGroup(object{"adopt": object{"name": "long-gone"}})
		a.old = new(a.request(inputs).Want) // As a replaced Preflight has it.
		a.old.Name = "old"
		record := a.request(inputs).Adopted.Records.AdoptedNodeGroups["g"]
		assert.Equal(t, []bool{true, !ownTemplate}, []bool{record.KeepsRole, record.KeepsTemplate})
	}
}

func TestATemplateIsForgottenOnlyOnceItsNamedVersionRuns(t *testing.T) {
	for reached, keeps := range map[string]bool{"3": true, "4": false} {
		a := newAdoptionAccount(t)
		a.useTemplate(nil)
		a.deploy(adoptingGroup(nil))
		assert.Contains(t, a.deploy(adoptingGroup(object{"launchTemplate": object{"id": "lt-1", "version": "4"}})),
			"removing this again replaces")
		a.group.LaunchTemplate.Version = &reached
		assert.Equal(t, keeps, a.request(adoptingGroup(nil)).Adopted.Records.AdoptedNodeGroups["g"].KeepsTemplate)
	}
}

func TestAGroupThatHasCaughtUpFollowsTheCluster(t *testing.T) {
	a := newAdoptionAccount(t)
	a.group.Version = new("1.33")
	a.deploy(adoptingGroup(nil))
	for version, behind := range map[string]string{"1.33": "1.34", "1.34": "", "1.35": ""} {
		a.group.Version = &version
		assert.Equal(t, behind, a.request(adoptingGroup(nil)).Adopted.Records.AdoptedNodeGroups["g"].BehindVersion)
	}
}
