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

// terraformLines look at the type too, since a role or a bucket that is named like the cluster has the same id. They
// remove all in one call, since each call loads the providers.
func terraformLines(objects []Object) []string {
	lines := slices.Concat(
		[]string{"", "Terraform, in its folder (for OpenTofu, write tofu):"},
		shell(`
terraform state pull > "before-handover-$(date +%s).tfstate" &&
held=$(for id in "${ids[@]}"; do terraform state list -id="$id" || exit; done) &&
grep -E '^(module\.[^.[]+(\[[^]]*\])?\.)*aws_(eks_[a-z_]+|autoscaling_group|iam_openid_connect_provider)\.' \
  <<< "$held" | (all=(); while IFS= read -r address; do all+=("$address"); done; terraform state rm "${all[@]}")`),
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
//
// A state lists a resource after all that it depends on, so one pass finds what --target-dependents would take. A
// program can make anything a component's child, so only the types that pulumi-eks makes count as its parts.
func pulumiLines() []string {
	return slices.Concat(
		split(`

pulumi-eks or pulumi-aws, in the OLD stack's folder. The components leave that state with all their parts, and so
do the Kubernetes objects that depend on them. All keep running. If anything else depends on them, such as a role
or a database, this lists it and removes nothing. Give those plain values in place of the cluster's outputs, and
deploy only them, with "pulumi up --target". Or set FORGET_DEPENDENTS=yes, and no stack manages them any more.
A protected resource needs "pulumi state unprotect" first.`),
		shell(`
saved="before-handover-$(date +%s).json" && pulumi stack export --file "$saved" &&
urns=$(jq -r --arg forget "${FORGET_DEPENDENTS-}" '
  def needs: .parent, .deletedWith, .replaceWith[]?, .dependencies[]?, .propertyDependencies[]?[]?,
    (.provider // "" | sub("::[^:]*$"; ""));
  def part: (.parent // "" | test("[:$]eks:index:"))
    and (.type | test("^(eks:|pulumi|aws:(eks/|iam/|autoscaling/|cloudformation/|ec2/(securityGroup|launch)))"));
  .deployment.resources | map(select((.id | IN($ARGS.positional[])) and (.external | not)
    and (.type | test("^aws:(eks/|autoscaling/group:|iam/openIdConnectProvider:)")))
  | if .parent // "" | test("[:$]eks:index:[A-Za-z0-9]+::") then .parent else .urn end) as $adopted
  | (reduce .[] as $r ({};
    if ($r.urn | IN($adopted[])) or (.[$r.parent // ""] == "own" and ($r | part)) then .[$r.urn] = "own"
    elif [.[$r | needs | strings]] | any then .[$r.urn] = "dependent" else . end)) as $leaving
  | map(select($leaving[.urn] == "dependent" and .custom and (.external | not)
    and (.type | test("^(kubernetes:|pulumi:providers:kubernetes$)") | not)) | .urn + "\n") as $others
  | if $others == [] or $forget == "yes" then reverse[].urn | select(IN($adopted[]))
    else "Nothing was removed. These would leave the state too:\n" + ($others | add)
      + "End their dependency on the cluster, or set FORGET_DEPENDENTS=yes, and run this again.\n" | halt_error
    end' "$saved" --args "${ids[@]}") &&
grep . <<< "$urns" |
  (while IFS= read -r urn; do pulumi state delete --yes --target-dependents "$urn" || exit; done)`),
		split(`
Then remove the same from the old program. Do not deploy it until its preview neither creates nor deletes.`))
}
