package component

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/policy"
	"github.com/eksready/pulumi-eksready/provider/internal/resources"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// site is the cluster that children are added to, and the children that more than one component adds.
type site struct {
	partition, account, region string
	clusterName                pulumi.Input
	// ref is the inputs that name the cluster to an EKS child.
	ref  pulumi.Map
	tags lifecycle.Value
	// scope tells the names in AWS of a component from those of the Cluster's own children.
	scope string
}

func newSite(ctx context.Context, b *lifecycle.Builder) (site, error) {
	caller, err := b.AWS.Caller(ctx)
	return site{partition: caller.Partition, account: caller.AccountID, region: b.AWS.Region}, err
}

func (s *site) managed(names ...string) (arns []string) {
	for _, name := range names {
		arns = append(arns, "arn:"+s.partition+":iam::aws:policy/"+name)
	}
	return arns
}

func (s *site) trust(service string) pulumi.Input {
	return pulumi.String(policy.Document(policy.AssumedBy(service)))
}

func (s *site) withClusterName(render func(name string) string) pulumi.Input {
	return pulumi.ToOutput(s.clusterName).ApplyT(func(name any) string { return render(fmt.Sprint(name)) })
}

// fargateTrust admits this cluster's profiles only.
func (s *site) fargateTrust() pulumi.Input {
	return s.withClusterName(func(name string) string {
		profiles := fmt.Sprintf("arn:%s:eks:%s:%s:fargateprofile/%s/*", s.partition, s.region, s.account, name)
		return policy.Document(policy.AssumedBy("eks-fargate-pods.amazonaws.com").When("ArnLike", "aws:SourceArn", profiles))
	})
}

func (s *site) prefixed(purpose string) pulumi.Input {
	return s.withClusterName(func(name string) string {
		return strings.Join(slices.DeleteFunc([]string{name, s.scope, purpose}, func(part string) bool { return part == "" }), "-")
	})
}

// addRole adds a role with the policies that its purpose needs, and those of the user's RolePolicies.
func (s *site) addRole(b *lifecycle.Builder, purpose string, trust pulumi.Input, needed []string, extra lifecycle.Value, after step) *lifecycle.Child {
	arns := pulumi.Input(pulumi.ToStringArray(needed))
	if more := extra.At("policyArns"); more.Given() {
		arns = pulumi.All(more.Input()).ApplyT(func(resolved []any) []any {
			all, _ := resolved[0].([]any)
			for _, arn := range needed {
				all = append(all, arn)
			}
			return all
		})
	}
	return b.Add(lifecycle.Declaration{
		Type: "Role", Suffix: purpose + "-role", After: after,
		Inputs: []pulumi.Map{extra.Pick("inlinePolicies"), {
			"namePrefix": s.prefixed(purpose), "assumeRolePolicy": trust, "policyArns": arns, "tags": s.tags.Input(),
		}},
	})
}

// nodeRole is the group's own role, or else one made for it.
func (s *site) nodeRole(b *lifecycle.Builder, purpose string, group lifecycle.Value, after step) (arn pulumi.Input, made *lifecycle.Child) {
	if given := group.At("nodeRoleArn"); given.Given() {
		return given.Input(), nil
	}
	needed := s.managed("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy")
	made = s.addRole(b, purpose, s.trust("ec2.amazonaws.com"), needed, group.At("role"), after)
	return made.Arn, made
}

type nodeGroupPlan struct {
	suffix, namePrefix                           string
	inputs                                       lifecycle.Value
	roleArn, version, readyTimeout, drainTimeout pulumi.Input
	templateAfter, after                         step
}

func (s *site) addNodeGroup(b *lifecycle.Builder, plan nodeGroupPlan) *lifecycle.Child {
	tags := s.tags.Overlay(plan.inputs.At("tags")).Input()
	// Only the group's own tags reach its instances, so that a cluster tag rolls no node.
	template := b.Add(lifecycle.Declaration{
		Type: "LaunchTemplate", Suffix: plan.suffix + "-template", After: plan.templateAfter,
		Inputs: []pulumi.Map{{"namePrefix": s.prefixed(plan.suffix), "instanceTags": plan.inputs.At("tags").Input(), "tags": tags}},
	})
	return b.Add(lifecycle.Declaration{
		Type: "ManagedNodeGroup", Suffix: plan.suffix, After: append(step{template}, plan.after...),
		Inputs: []pulumi.Map{s.ref, plan.inputs.Pick(fieldsOf[spec.NodeSettings]()...), {
			"namePrefix": pulumi.String(plan.namePrefix), "nodeRoleArn": plan.roleArn, "kubernetesVersion": plan.version, "tags": tags,
			"launchTemplateId": template.LaunchTemplateID, "launchTemplateVersion": template.LatestVersion,
			"readyTimeout": plan.readyTimeout, "drainTimeout": plan.drainTimeout,
		}},
	})
}

// addBarrier adds a barrier that checks again whenever something that it comes after has changed.
func (s *site) addBarrier(b *lifecycle.Builder, stage resources.BarrierStage, readiness lifecycle.Value, inputs pulumi.Map, after step) *lifecycle.Child {
	guards := pulumi.Array{}
	for _, child := range after {
		if child != nil {
			guards = append(guards, child.Revision)
		}
	}
	return b.Add(lifecycle.Declaration{
		Type: "Barrier", Suffix: "barrier-" + string(stage), After: after,
		Inputs: []pulumi.Map{s.ref, readiness.Pick(fieldsOf[spec.ReadinessPolicy]()...), inputs, {"stage": pulumi.String(stage), "guards": guards}},
	})
}
