package handover

import "slices"

// stateIDs are the ids under which terraform-provider-aws, and pulumi-aws which is built on it, hold the objects.
func stateIDs(cluster string, objects []Object) []string {
	var ids []string
	for _, o := range objects {
		switch o.Kind {
		case Cluster, AutoScalingGroup, PodIdentityAssociation, OIDCProvider:
			ids = append(ids, o.Name)
		case NodeGroup, FargateProfile, Addon, AccessEntry, IdentityProvider:
			ids = append(ids, cluster+":"+o.Name)
		case Capability:
			ids = append(ids, cluster+","+o.Name)
		case Role, InstanceProfile, LaunchTemplate, SecurityGroup, Key, LogGroup:
		}
		for _, policy := range o.Policies {
			ids = append(ids, cluster+"#"+o.Name+"#"+policy)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// terraformLines look at the type too, since a role or a bucket that is named like the cluster has the same id.
func terraformLines(objects []Object) []string {
	lines := slices.Concat(
		[]string{"", "Terraform, in its folder (for OpenTofu, write tofu):"},
		shell(`
terraform state pull > "before-handover-$(date +%s).tfstate" &&
for id in "${ids[@]}"; do terraform state list -id="$id"; done |
  grep -E '^(module\.[^.[]+(\[[^]]*\])?\.)*aws_(eks_[a-z_]+|autoscaling_group|iam_openid_connect_provider)\.' |
  while IFS= read -r address; do terraform state rm "$address"; done`),
		split(`
Then remove their blocks. Before you remove a module's block, run "terraform state rm module.NAME", or the next
apply destroys its roles and its key. Apply nothing until the plan neither creates nor destroys.`))
	// In terraform-provider-aws 6.46, aws_eks_capability has no attribute "id".
	if slices.ContainsFunc(objects, func(o Object) bool { return o.Kind == Capability }) {
		lines = append(lines, "If the state still has an aws_eks_capability of this cluster, remove it too.")
	}
	return lines
}

// pulumiLines take the whole pulumi-eks component of each object, since a program cannot keep a part of one. They go
// backwards through the state, so that no resource has left already as another's dependent.
func pulumiLines() []string {
	return slices.Concat(
		split(`

pulumi-eks or pulumi-aws, in the OLD stack's folder. Whatever depends on the cluster leaves that state too, such
as Kubernetes objects, and keeps running. A protected resource needs "pulumi state unprotect" first.`),
		shell(`
saved="before-handover-$(date +%s).json" && pulumi stack export --file "$saved" &&
jq -r '.deployment.resources | map(select((.id | IN($ARGS.positional[])) and (.external | not)
    and (.type | test("^aws:(eks/|autoscaling/group:|iam/openIdConnectProvider:)")))
  | if .parent // "" | test("[:$]eks:index:[A-Za-z0-9]+::") then .parent else .urn end) as $adopted
  | reverse[].urn | select(IN($adopted[]))' "$saved" --args "${ids[@]}" |
  while IFS= read -r urn; do pulumi state delete --yes --target-dependents "$urn"; done`),
		split(`
Then remove the same from the old program. Do not deploy it until its preview neither creates nor deletes.`))
}
