package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

const adoptFirst = "To adopt it, give the live value or leave this out. A later `pulumi up` can then replace it safely"

func checkAdoptedCompute(r *ruleContext) {
	r.refuseAll(ruleAdoption, r.Adopted.problems)
	for _, entry := range r.Adopted.entries {
		known := func(input prop.Path) bool { return r.Known(entry.Path.Field(input)) }
		switch {
		case !entry.first:
			r.warnOfLosses(entry)
			r.warnOfNaming(entry)
		case entry.scalingGroup != nil: // checkSelfManagedAdoptions has the differences.
			r.checkAdoptedRole(entry)
			r.checkAdoptedTemplate(entry, entry.scalingGroup.Inputs.LaunchTemplate.ID)
		case entry.group == nil && entry.profile == nil:
		case entry.Fargate:
			profile := r.Want.FargateProfiles[entry.Key]
			r.refusePart(ruleAdoption, entry.Path, ProfileDifferences(profile, entry.profile, known))
			r.checkAdoptedRole(entry)
		default:
			group := r.Want.NodeGroups[entry.Key].NodeGroup
			r.refusePart(ruleAdoption, entry.Path, GroupDifferences(group, entry.group, known))
			r.checkAdoptedRole(entry)
			r.checkAdoptedTemplate(entry, liveTemplateID(entry.group))
			r.checkAdoptedVersion(entry)
		}
	}
}

// warnOfNaming is for a program that begins to name the role or the template that its compute has kept.
func (r *ruleContext) warnOfNaming(entry adoptedEntry) {
	const text = "from this `pulumi up` on, perhaps even if it fails, removing this again replaces %s with one " +
		"that has the provider's %s. To go back, leave it in%s"
	if entry.old.KeepsRole && entry.Role.Arn != "" && entry.record.RoleArn == "" {
		r.warn(ruleAdoptedSettings, entry.Role.Path, text, entry.ref(), "role", "")
	}
	own := r.Want.NodeGroups[entry.Key].LaunchTemplate
	if entry.old.KeepsTemplate && own != nil && own.ID == entry.old.LaunchTemplateID {
		r.warn(ruleAdoptedSettings, entry.Path.Field(prop.LaunchTemplate), text, entry.ref(), "template",
			", with the old version")
	}
}

// differences gathers the inputs that EKS cannot change in place, and that differ from what it has.
type differences struct {
	what     string
	known    func(prop.Path) bool
	problems prop.Problems
}

// compare passes over an input that is left out.
func (d *differences) compare(input prop.Path, want, live string) {
	if want != "" && want != live && d.known(input) {
		d.problems.Add(input, "%s has %s, and the program says %s, which would replace it. "+adoptFirst,
			d.what, cmp.Or(live, "none"), want)
	}
}

func (d *differences) compareRoles(input prop.Path, want string, live *string) {
	if spec.PrincipalKey(want) != spec.PrincipalKey(aws.ToString(live)) {
		d.compare(input, want, aws.ToString(live))
	}
}

func setText(items []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), ", ")
}

func joinSorted(items []string) string {
	return report.JoinFew(slices.Compact(slices.Sorted(slices.Values(items))))
}

// GroupDifferences are the inputs that only a replacement of the live group could carry out.
func GroupDifferences(want spec.NodeGroup, live *ekstypes.Nodegroup, known func(prop.Path) bool) prop.Problems {
	d := differences{what: "node group " + aws.ToString(live.NodegroupName), known: known}
	d.compare(prop.InstanceTypes, setText(want.InstanceTypes), setText(live.InstanceTypes))
	d.compare(prop.CapacityType, string(want.CapacityType), string(live.CapacityType))
	d.compare(prop.SubnetIDs, setText(want.SubnetIDs), setText(live.Subnets))
	d.compare(prop.AmiType, string(want.AmiType), string(live.AmiType))
	if image := spec.AmiType(live.AmiType); image != spec.CustomImage && want.OperatingSystem != image.OS() {
		d.compare(prop.OperatingSystem, string(want.OperatingSystem), string(image))
	}
	d.compareRoles(prop.NodeRoleArn, want.NodeRoleArn, live.NodeRole)
	d.compare(prop.LaunchTemplate.Field(prop.ID), awsapi.OrZero(want.LaunchTemplate).ID, liveTemplateID(live))
	return d.problems
}

// ProfileDifferences are the inputs that only a replacement of the live profile could carry out.
func ProfileDifferences(
	want spec.ClusterFargateProfile, live *ekstypes.FargateProfile, known func(prop.Path) bool,
) prop.Problems {
	d := differences{what: "Fargate profile " + aws.ToString(live.FargateProfileName), known: known}
	d.compare(prop.Selectors, selectorsText(want.Selectors), selectorsText(awsapi.FargateSelectors(live)))
	d.compare(prop.SubnetIDs, setText(want.SubnetIDs), setText(live.Subnets))
	d.compareRoles(prop.PodExecutionRoleArn, want.PodExecutionRoleArn, live.PodExecutionRoleArn)
	return d.problems
}

func selectorsText(selectors []spec.FargateSelector) string {
	var texts []string
	for _, selector := range selectors {
		text := "namespace " + selector.Namespace
		for _, key := range sortedKeys(selector.Labels) {
			text += fmt.Sprintf(" %s=%s", key, selector.Labels[key])
		}
		texts = append(texts, "{"+text+"}")
	}
	return setText(texts)
}

func (r *ruleContext) checkAdoptedRole(entry adoptedEntry) {
	if entry.Role.Arn == "" && r.asksForRole(entry) {
		r.refuse(ruleAdoption, entry.Path.Field(prop.Role), "%s has the role %s, and these policies are for a new "+
			"one, which would replace it. Adopt it without them. A later `pulumi up` can then replace it safely",
			entry.ref(), entry.record.RoleArn)
	}
}

func (r *ruleContext) checkAdoptedTemplate(entry adoptedEntry, id string) {
	has := "no launch template"
	if id != "" {
		has = "the launch template " + id
	}
	if r.Want.NodeGroups[entry.Key].LaunchTemplate == nil && !entry.record.KeepsTemplate {
		for _, input := range r.ownTemplateSettings(entry) {
			r.refuse(ruleAdoption, entry.Path.Field(input), "%s has %s, and this goes into a new one, which would "+
				"replace the group. Adopt it without this. A later `pulumi up` can then replace it safely",
				entry.ref(), has)
		}
	}
	if id != "" { // checkOwnTemplate says what does not reach it.
		return
	}
	if len(r.Want.InstanceTags) > 0 {
		r.warn(ruleAdoptedSettings, entry.Path, "instanceTags do not reach %s while it has %s", entry.ref(), has)
	}
	if len(r.Want.RulesFor(spec.ToNodes)) > 0 {
		r.warn(ruleAdoptedSettings, entry.Path, "securityGroupRules for nodes do not reach %s while it has %s",
			entry.ref(), has)
	}
}

func (r *ruleContext) checkAdoptedVersion(entry adoptedEntry) {
	has, path := aws.ToString(entry.group.Version), entry.Path.Field(prop.Version)
	want := r.Want.NodeGroups[entry.Key].Version
	switch {
	case entry.group.AmiType == ekstypes.AMITypesCustom:
	case want != "" && spec.IsNewer(has, want):
		r.refuse(ruleAdoption, path, "%s runs %s, and the program says %s. Give the live value, or leave this out",
			entry.ref(), has, want)
	case entry.record.BehindVersion != "" && want == has:
		r.warn(ruleAdoptedSettings, path, "%s runs %s, and stays there. Set this to %s before the next upgrade",
			entry.ref(), has, entry.record.BehindVersion)
	}
}
