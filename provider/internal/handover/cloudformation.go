package handover

import (
	"slices"
	"strings"
)

const (
	stackTag         = "aws:cloudformation:stack-name"
	eksctlClusterTag = "alpha.eksctl.io/cluster-name"
	eksctlGroupTag   = "alpha.eksctl.io/nodegroup-name"
)

func eksctlPrefix(cluster Object) string {
	return "eksctl-" + strings.ReplaceAll(cluster.Name, "_", "-") + "-"
}

// stackOf is the CloudFormation stack that holds an adopted object, if its tags tell.
func stackOf(cluster, o Object) string {
	// eksctl tags what it makes without a stack too, such as add-ons, and clusters that it did not make.
	eksctl := eksctlPrefix(cluster)
	switch group := o.Tags[eksctlGroupTag]; {
	case slices.Contains(keptKinds(), o.Kind):
		return ""
	case o.Tags[stackTag] != "":
		return o.Tags[stackTag]
	case o.Kind == Cluster && o.Tags[eksctlClusterTag] == cluster.Name:
		return eksctl + "cluster"
	case (o.Kind == NodeGroup || o.Kind == AutoScalingGroup) && group != "":
		return eksctl + "nodegroup-" + strings.ReplaceAll(group, "_", "-")
	}
	return ""
}

// stacksOf gives the stacks to dissolve: eksctl's, and those of the cluster and its groups. Any other may be an
// application's. The cluster's own comes last: CloudFormation keeps a stack whose exports another imports.
func stacksOf(cluster Object, objects []Object) []string {
	own := stackOf(cluster, cluster)
	var stacks []string
	for _, o := range objects {
		stack, isGroup := stackOf(cluster, o), o.Kind == NodeGroup || o.Kind == AutoScalingGroup
		if stack != "" && stack != own && (isGroup || strings.HasPrefix(stack, eksctlPrefix(cluster))) {
			stacks = append(stacks, stack)
		}
	}
	slices.Sort(stacks)
	if stacks = slices.Compact(stacks); own != "" {
		stacks = append(stacks, own)
	}
	return stacks
}

// otherStackLines name the adopted objects whose stacks are not dissolved.
func otherStackLines(cluster Object, objects []Object, dissolved []string) []string {
	var held []string
	for _, o := range objects {
		if stack := stackOf(cluster, o); stack != "" && !slices.Contains(dissolved, stack) {
			held = append(held, "- stack "+quote(stack)+": "+string(o.Kind)+" "+quote(o.Name))
		}
	}
	if len(held) == 0 {
		return nil
	}
	slices.Sort(held)
	return append(split(`

These are in CloudFormation stacks that may hold much else, so keep the stacks. In the source of each, deploy
"DeletionPolicy: Retain" on that one resource. Only then remove it from the source, and deploy again.`), held...)
}

// releaseFunction refuses a nested stack, which its parent would make again or trip on.
//
// It has two more guards. The change set runs only if it changes nothing but deletion policies: an update also
// reads parameters from SSM anew, and a newer image would replace the nodes. The stack is deleted only if its last
// operation succeeded, and the template that CloudFormation then holds retains everything. `--retain-resources` is no
// substitute, since it is only for a stack whose deletion has failed already.
//
// https://docs.aws.amazon.com/AWSCloudFormation/latest/UserGuide/aws-attribute-deletionpolicy.html
// https://docs.aws.amazon.com/AWSCloudFormation/latest/APIReference/API_DeleteStack.html
const releaseFunction = `
template() { cfn get-template --template-stage Processed --query TemplateBody; }
retained() {
  [ "$(cfn describe-stacks | jq '.Stacks[0].StackStatus | test("^(CREATE|UPDATE|IMPORT)_COMPLETE$")')" = true ] &&
  [ "$(template | jq '[.Resources[].DeletionPolicy] | unique == ["Retain"]')" = true ]
}
retain() {
  change="retain-$(date +%s)" && body=$(template) &&
  body=$(jq -c '.Resources[].DeletionPolicy = "Retain"' <<< "$body") &&
  cfn create-change-set --change-set-name "$change" --template-body "$body" --capabilities CAPABILITY_NAMED_IAM \
    --parameters "$(jq '[.Parameters // {} | keys[] | {ParameterKey: ., UsePreviousValue: true}]' <<< "$body")" &&
  cfn wait change-set-create-complete --change-set-name "$change" &&
  [ "$(cfn describe-change-set --change-set-name "$change" |
    jq 'all(.Changes[].ResourceChange; .Action == "Modify" and .Scope == ["DeletionPolicy"])')" = true ] &&
  cfn execute-change-set --change-set-name "$change" && cfn wait stack-update-complete
}
root() {
  [ "$(cfn describe-stacks | jq '.Stacks[0].ParentId == null')" = true ] ||
  { echo "$stack is a nested stack, or cannot be read. It stays as it is." >&2; false; }
}
release() {
  stack=$1; root && { retained || retain; } && retained && cfn delete-stack && cfn wait stack-delete-complete
}`

func cloudFormationLines(region string, cluster Object, stacks []string) []string {
	if len(stacks) == 0 {
		return slices.Concat(
			[]string{"", "CloudFormation. This names the stack that holds the cluster, if there is one:"},
			shell("aws cloudformation describe-stack-resources --region "+quote(region)+
				" --physical-resource-id "+quote(cluster.Name)),
			split(`
Deploy "DeletionPolicy: Retain" on each of its resources first, and only then remove any, or the stack.`))
	}
	lines := slices.Concat(
		split(`

CloudFormation. "release" sets "DeletionPolicy: Retain" on EVERY resource of a stack, and deletes the stack only
once CloudFormation shows that. Never delete a stack otherwise: the cluster or its nodes would go with it.`),
		shell(`cfn() { aws cloudformation "$@" --stack-name "$stack" --region `+quote(region)+` --output json; }`),
		shell(releaseFunction))
	for i, stack := range stacks {
		line := Indent + "release " + quote(stack)
		if i < len(stacks)-1 {
			line += " &&"
		}
		lines = append(lines, line)
	}
	lines = append(lines, split(`
It stops at termination protection, at a template in YAML, and at an update that would change anything else. Then
deploy the policy from the stack's own source, as you must for the CDK, and run it again. It refuses a nested
stack: retain its resources from the root stack's source, and only then remove them there.`)...)
	if cluster.Tags[eksctlClusterTag] != "" {
		lines = append(lines, "Never run `eksctl delete` on this cluster: it drains and deletes despite the policy.")
	}
	return lines
}
