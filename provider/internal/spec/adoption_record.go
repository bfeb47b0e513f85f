package spec

// AdoptionRecords are what a Preflight remembers of adopted compute, by the program's keys. They outlast adopt in the
// program, so that dropping that changes nothing.
type AdoptionRecords struct {
	// What the adopted node groups keep, by key.
	AdoptedNodeGroups map[string]AdoptionRecord `json:"adoptedNodeGroups,omitempty" holds:"nodeGroups"`
	// What the adopted Fargate profiles keep, by key.
	AdoptedFargateProfiles map[string]AdoptionRecord `json:"adoptedFargateProfiles,omitempty" holds:"fargateProfiles"`
}

// AdoptionRecord tells what a program has never named from what it has removed.
type AdoptionRecord struct {
	// The name in AWS of what was adopted.
	Name string `json:"name"`
	// The role that it came with, unless the program has named that since.
	RoleArn string `json:"roleArn,omitempty"`
	// Whether it runs under roleArn, since the program asks for no other role.
	KeepsRole bool `json:"keepsRole,omitempty"`
	// The launch template that it came with, unless the program has named that since.
	LaunchTemplateID string `json:"launchTemplateId,omitempty"`
	// Whether it came without a launch template.
	WithoutTemplate bool `json:"withoutTemplate,omitempty"`
	// Whether it keeps launchTemplateId, or stays without a template, since the program asks for no other.
	KeepsTemplate bool `json:"keepsTemplate,omitempty"`
	// The operating system of its nodes, if their image tells.
	OperatingSystem OperatingSystem `json:"operatingSystem,omitempty"`
	// The cluster's version, if the group was behind that. It does not follow the cluster to this version.
	BehindVersion string `json:"behindVersion,omitempty"`
}

// Description is for the schema.
func (AdoptionRecord) Description() string {
	return "What an adopted node group or Fargate profile keeps while the program leaves it out."
}

// AddsWindows reports whether the CNI must be set up for Windows. For an adopted group it is already.
func (r AdoptionRecords) AddsWindows(c Cluster) bool {
	for key, group := range c.NodeGroups {
		if _, adopted := r.AdoptedNodeGroups[key]; !adopted && group.OS() == Windows {
			return true
		}
	}
	return false
}
