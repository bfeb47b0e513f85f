package sweep

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

const loadBalancerType = "load balancer"

func (s *Sweep) loadBalancerFindings(found inventory) (findings []Finding) {
	for _, b := range found.loadBalancers {
		proof := s.tagMatcher(b.tags).loadBalancerProof()
		if proof == "" {
			continue
		}
		remove := func(ctx context.Context) error { return s.deleteLoadBalancer(ctx, b, found.securityGroups) }
		f := s.finding(loadBalancerType, b.id, proof, b.tags, remove)
		s.applyLoadBalancersSetting(&f)
		f.Protected = f.toDelete() && b.deleteBlocker != ""
		f.keepIf(f.Protected, "%s", b.deleteBlocker)
		findings = append(findings, f)
	}
	return findings
}

func (s *Sweep) applyLoadBalancersSetting(f *Finding) {
	f.keepIf(s.Settings.LoadBalancers == spec.Keep, "%s is keep", s.settingName(prop.LoadBalancers))
	f.Exempt = !f.toDelete()
}

func (s *Sweep) deleteLoadBalancer(ctx context.Context, b loadBalancer, groups []types.SecurityGroup) error {
	if isClassic(b.id) {
		_, err := s.AWS.ELB.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: &b.id})
		return err
	}
	if err := s.revokeRules(ctx, groups, rangesOpenedFor(b.name)); err != nil {
		return err
	}
	_, err := s.AWS.ELBv2.DeleteLoadBalancer(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: &b.id})
	return err
}

// rangesOpenedFor picks the address ranges to which the in-tree controller opened the nodes' security groups. Only a
// range's description says for which load balancer.
// Not documented; reported in
// https://github.com/kubernetes/cloud-provider-aws/issues/109
func rangesOpenedFor(loadBalancerName string) peerPicker {
	return func(rule types.IpPermission) (picked types.IpPermission) {
		for _, ipRange := range rule.IpRanges {
			purpose, name, _ := strings.Cut(aws.ToString(ipRange.Description), "=")
			if strings.HasPrefix(purpose, "kubernetes.io/rule/nlb/") && name == loadBalancerName {
				picked.IpRanges = append(picked.IpRanges, ipRange)
			}
		}
		return picked
	}
}

func (s *Sweep) targetGroupFindings(found inventory, loadBalancers []Finding) (findings []Finding) {
	toDelete := idsToDelete(loadBalancers)
	for _, group := range found.targetGroups {
		proof := s.tagMatcher(group.tags).loadBalancerProof()
		if proof == "" {
			continue
		}
		f := s.finding("target group", group.arn, proof, group.tags, func(ctx context.Context) error {
			_, err := s.AWS.ELBv2.DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: &group.arn})
			return err
		})
		s.applyLoadBalancersSetting(&f)
		for _, arn := range group.loadBalancerARNs {
			exists := slices.ContainsFunc(found.loadBalancers, func(b loadBalancer) bool { return b.id == arn })
			f.keepIf(exists && !toDelete[arn], "load balancer %s uses it", arn)
		}
		findings = append(findings, f)
	}
	return findings
}
