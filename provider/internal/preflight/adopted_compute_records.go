package preflight

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// nextRecord forgets a role or a template once the program names it, so that removing it from there has a meaning. One
// that the program gives up for another is remembered until the group is replaced, so that a revert finds it again.
func (r *adoptionReader) nextRecord(entry adoptedEntry) spec.AdoptionRecord {
	record := entry.old
	if entry.needsNewRecord() {
		record = r.firstRecord(entry)
	}
	if entry.replaced && !record.KeepsRole {
		record.RoleArn = ""
	}
	if entry.replaced && !record.KeepsTemplate {
		record.LaunchTemplateID, record.WithoutTemplate = "", false
	}
	if spec.PrincipalKey(entry.Role.Arn) == spec.PrincipalKey(record.RoleArn) {
		record.RoleArn = ""
	}
	unread := entry.first && entry.group == nil && entry.profile == nil && entry.scalingGroup == nil
	namesRole := entry.Role.Arn != "" || !r.Known(entry.Role.Path)
	record.KeepsRole = (record.RoleArn != "" || unread) && !namesRole && !r.asksForRole(entry)
	if entry.Fargate {
		return record
	}
	own := r.Want.NodeGroups[entry.Key].LaunchTemplate
	// While a roll to the version that it names has not gone through, removing it is a revert.
	former, wasNamed := r.formerGroup(entry.Key).LaunchTemplate, !entry.needsNewRecord() && !entry.old.KeepsTemplate
	if id := record.LaunchTemplateID; entry.runs(own, id) || wasNamed && entry.runs(former, id) {
		record.LaunchTemplateID = ""
	}
	retyped := r.Old != nil && r.formerGroup(entry.Key).IsSelfManaged() == entry.Kind.ManagedByEKS()
	if retyped && !entry.first && entry.old.Name != "" {
		record.LaunchTemplateID, record.WithoutTemplate = "", false // No template serves both types of group.
	}
	cameWithIt := record.LaunchTemplateID != "" || record.WithoutTemplate || unread
	record.KeepsTemplate = cameWithIt && own == nil && len(r.ownTemplateSettings(entry)) == 0
	if entry.group != nil {
		record.OperatingSystem = cmp.Or(spec.AmiType(entry.group.AmiType).OS(), record.OperatingSystem)
		if behind := record.BehindVersion; behind != "" && !spec.IsNewer(behind, aws.ToString(entry.group.Version)) {
			record.BehindVersion = ""
		}
	}
	return record
}

// firstRecord is also for a record that was lost, and then goes by the successor if there is one.
func (r *adoptionReader) firstRecord(entry adoptedEntry) spec.AdoptionRecord {
	record := spec.AdoptionRecord{Name: entry.record.Name}
	roleArn, templateID := entry.liveRoleAndTemplate()
	if !entry.ownRole {
		record.RoleArn, record.KeepsRole = roleArn, true
	}
	if !entry.ownTemplate && !entry.Fargate {
		record.LaunchTemplateID, record.KeepsTemplate = templateID, true
	}
	if entry.scalingGroup != nil {
		record.OperatingSystem = entry.scalingGroup.Inputs.OperatingSystem
	} else if live := entry.group; live != nil {
		record.WithoutTemplate = live.LaunchTemplate == nil
		if spec.IsNewer(r.version, aws.ToString(live.Version)) {
			record.BehindVersion = r.version
		}
	}
	return record
}

// runs reports whether the group has the template, and the version if that is given as a number.
func (e adoptedEntry) runs(template *spec.LaunchTemplateReference, id string) bool {
	if template == nil || template.ID != id {
		return false
	}
	live := template.Version
	if e.scalingGroup != nil {
		live = e.scalingGroup.TemplateVersion
	} else if e.group != nil {
		live = aws.ToString(awsapi.OrZero(e.group.LaunchTemplate).Version)
	}
	return e.first || template.Version == "" || strings.HasPrefix(template.Version, "$") || template.Version == live
}

// gives reports whether the entry itself has an input. What nodeGroupDefaults has must not replace an adopted group.
func (r Request) gives(entry adoptedEntry, input prop.Path, set bool) bool {
	path := entry.Path.Field(input)
	return (set || !r.Known(path)) && !r.Inherited.Has(path)
}

func (r Request) asksForRole(entry adoptedEntry) bool {
	return r.gives(entry, prop.Role, entry.Role.HasPolicies)
}

// ownTemplateSettings are the group's inputs that only a template of the provider's can carry out.
func (r Request) ownTemplateSettings(entry adoptedEntry) (inputs []prop.Path) {
	settings := reflect.ValueOf(r.Want.NodeGroups[entry.Key].LaunchTemplateSettings)
	for field, value := range settings.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		empty := value.IsZero() || (value.Kind() == reflect.Slice || value.Kind() == reflect.Map) && value.Len() == 0
		if input := prop.Root.Key(name); r.gives(entry, input, !empty) {
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// withLiveValues fills in what adopted compute keeps, so that no rule judges it by our defaults.
func (a AdoptedCompute) withLiveValues(want spec.Cluster, known func(prop.Path) bool) spec.Cluster {
	want.NodeGroups, want.FargateProfiles = maps.Clone(want.NodeGroups), maps.Clone(want.FargateProfiles)
	for _, entry := range a.entries {
		knows := func(input prop.Path) bool { return known(entry.Path.Field(input)) }
		if group, listed := want.NodeGroups[entry.Key]; listed && entry.group != nil && !group.IsSelfManaged() {
			group.NodeGroup = entry.groupWithLiveValues(group.NodeGroup, want.Version, knows)
			want.NodeGroups[entry.Key] = group
		} else if listed && group.IsSelfManaged() && !entry.Kind.ManagedByEKS() {
			group.NodeGroup = entry.selfManagedWithLiveValues(group.NodeGroup, knows)
			want.NodeGroups[entry.Key] = group
		} else if profile, listed := want.FargateProfiles[entry.Key]; listed && entry.profile != nil {
			if profile.SubnetIDs == nil && knows(prop.SubnetIDs) {
				profile.SubnetIDs = entry.profile.Subnets
			}
			if entry.record.KeepsRole {
				profile.PodExecutionRoleArn = entry.record.RoleArn
			}
			want.FargateProfiles[entry.Key] = profile
		}
	}
	return want
}

func (e adoptedEntry) withKeptRoleAndTemplate(g spec.NodeGroup) spec.NodeGroup {
	if e.record.KeepsRole {
		g.NodeRoleArn, g.Role = e.record.RoleArn, spec.RolePolicies{}
	}
	if e.record.KeepsTemplate {
		g.LaunchTemplateSettings = spec.LaunchTemplateSettings{}
		if id := e.record.LaunchTemplateID; id != "" {
			g.LaunchTemplate = &spec.LaunchTemplateReference{ID: id}
		}
	}
	return g
}

func (e adoptedEntry) groupWithLiveValues(g spec.NodeGroup, version string, known func(prop.Path) bool) spec.NodeGroup {
	g, live := e.withKeptRoleAndTemplate(g), e.group
	template := awsapi.OrZero(live.LaunchTemplate)
	sameTemplate := g.LaunchTemplate != nil && g.LaunchTemplate.ID == aws.ToString(template.Id)
	if sameTemplate && g.LaunchTemplate.Version == "" {
		g.LaunchTemplate = &spec.LaunchTemplateReference{ID: *template.Id, Version: aws.ToString(template.Version)}
	}
	if g.SubnetIDs == nil && known(prop.SubnetIDs) {
		g.SubnetIDs = live.Subnets
	}
	if len(g.InstanceTypes) == 0 && known(prop.InstanceTypes) && (g.LaunchTemplate == nil || sameTemplate) {
		g.InstanceTypes = live.InstanceTypes
	}
	g.CapacityType = cmp.Or(g.CapacityType, spec.CapacityType(live.CapacityType))
	g.ScalingConfig = g.ScalingConfig.Over(awsapi.OrZero(live.ScalingConfig).MinSize,
		awsapi.OrZero(live.ScalingConfig).MaxSize)
	if g.AmiType == "" {
		g.OperatingSystem = cmp.Or(g.OperatingSystem, e.record.OperatingSystem)
	}
	image := spec.AmiType(live.AmiType)
	if g.AmiType == "" && g.AmiID == "" && g.KeepsImage(image, live.InstanceTypes, aws.ToString(live.Version)) {
		g.AmiType = image
	}
	if behind := e.record.BehindVersion; behind != "" && cmp.Or(version, behind) == behind && known(prop.Version) {
		g.Version = cmp.Or(g.Version, aws.ToString(live.Version))
	}
	return g
}

// asBefore has the records that went with the old inputs.
func (a AdoptedCompute) asBefore() AdoptedCompute {
	a.entries = slices.Clone(a.entries)
	for i := range a.entries {
		a.entries[i].record = a.entries[i].old
	}
	return a
}

// asIfRunning adds to the old inputs the compute that this run takes over.
func (a AdoptedCompute) asIfRunning(old, want spec.Cluster) spec.Cluster {
	groups, profiles := map[string]spec.ClusterNodeGroup{}, map[string]spec.ClusterFargateProfile{}
	maps.Copy(groups, old.NodeGroups)
	maps.Copy(profiles, old.FargateProfiles)
	for _, entry := range a.entries {
		if entry.first && entry.Fargate {
			profiles[entry.Key] = want.FargateProfiles[entry.Key]
		} else if entry.first {
			groups[entry.Key] = want.NodeGroups[entry.Key]
		}
	}
	old.NodeGroups, old.FargateProfiles = groups, profiles
	return old
}

// takesOver reports whether the compute runs already, although the old inputs may lack it.
func (a AdoptedCompute) takesOver(declared compute.Declaration) bool {
	return slices.ContainsFunc(a.entries, func(entry adoptedEntry) bool {
		return entry.Path == declared.Path && (entry.first || entry.group != nil || entry.profile != nil)
	})
}

// existingProblems are those that the compute which this run takes over lives with. Bad inputs are none of them.
func (a AdoptedCompute) existingProblems(rules []rule, request Request, found facts) prop.Problems {
	if !slices.ContainsFunc(a.entries, func(entry adoptedEntry) bool { return entry.first }) {
		return nil
	}
	old := a.asIfRunning(awsapi.OrZero(request.Old), request.Want)
	return slices.DeleteFunc(existingProblems(rules, &old, found), func(problem prop.Problem) bool {
		return problem.Rule == string(ruleInputs) || problem.Rule == string(ruleNodeVersion)
	})
}

func liveTemplateID(live *ekstypes.Nodegroup) string {
	return aws.ToString(awsapi.OrZero(live.LaunchTemplate).Id)
}
