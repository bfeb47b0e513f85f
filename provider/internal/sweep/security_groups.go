package sweep

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

const securityGroupType = "security group"

func (s *Sweep) securityGroupFindings(found inventory, loadBalancers, enis []Finding) (findings []Finding) {
	users := remainingUsers(found, idsToDelete(slices.Concat(loadBalancers, enis)))
	for _, group := range found.securityGroups {
		id := *group.GroupId
		tags := awsapi.EC2Tags(group.Tags)
		proof := s.tagMatcher(tags).securityGroupProof(aws.ToString(group.GroupName))
		if proof == "" {
			continue
		}
		remove := func(ctx context.Context) error { return s.deleteSecurityGroup(ctx, id, found.securityGroups) }
		f := s.finding(securityGroupType, id, proof, tags, remove)
		f.keepIf(users[id] != "", "%s uses it", users[id])
		found.keepIfOfAnotherAccount(&f, aws.ToString(group.OwnerId))
		findings = append(findings, f)
	}
	return findings
}

// remainingUsers names, by security group, an ENI or a load balancer that uses it and is not to be deleted.
func remainingUsers(found inventory, toDelete map[string]bool) map[string]string {
	users := map[string]string{}
	for _, eni := range found.enis {
		for _, id := range eni.groupIDs {
			if !toDelete[eni.id] {
				users[id] = fmt.Sprintf("%s %s (%s)", eniType, eni.id, eni.description)
			}
		}
	}
	for _, b := range found.loadBalancers {
		for _, id := range b.securityGroups {
			if !toDelete[b.id] {
				users[id] = loadBalancerType + " " + b.name
			}
		}
	}
	return users
}

// deleteSecurityGroup first revokes the rules of other groups that name it, and no others. EC2 would refuse otherwise.
// https://docs.aws.amazon.com/AWSEC2/latest/APIReference/API_DeleteSecurityGroup.html
func (s *Sweep) deleteSecurityGroup(ctx context.Context, id string, groups []types.SecurityGroup) error {
	others := slices.DeleteFunc(slices.Clone(groups), func(g types.SecurityGroup) bool { return *g.GroupId == id })
	if err := s.revokeRules(ctx, others, referencesTo(id)); err != nil {
		return err
	}
	_, err := s.AWS.EC2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &id})
	return err
}

// peerPicker gives those of a rule's sources or destinations that are to be revoked.
type peerPicker func(rule types.IpPermission) types.IpPermission

// referencesTo picks one security group.
func referencesTo(groupID string) peerPicker {
	isGroup := func(pair types.UserIdGroupPair) bool { return aws.ToString(pair.GroupId) == groupID }
	return func(rule types.IpPermission) (picked types.IpPermission) {
		if slices.ContainsFunc(rule.UserIdGroupPairs, isGroup) {
			picked.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: &groupID}}
		}
		return picked
	}
}

// from narrows each rule to the picked peers, and drops the rules that have none.
func (pick peerPicker) from(rules []types.IpPermission) (narrowed []types.IpPermission) {
	for _, rule := range rules {
		picked := pick(rule)
		if len(picked.UserIdGroupPairs)+len(picked.IpRanges) > 0 {
			picked.IpProtocol, picked.FromPort, picked.ToPort = rule.IpProtocol, rule.FromPort, rule.ToPort
			narrowed = append(narrowed, picked)
		}
	}
	return narrowed
}

// revokeRules takes the picked peers out of every rule of the groups.
func (s *Sweep) revokeRules(ctx context.Context, groups []types.SecurityGroup, pick peerPicker) error {
	for _, group := range groups {
		var err error
		ingress, egress := pick.from(group.IpPermissions), pick.from(group.IpPermissionsEgress)
		if len(ingress) > 0 {
			input := &ec2.RevokeSecurityGroupIngressInput{GroupId: group.GroupId, IpPermissions: ingress}
			_, err = s.AWS.EC2.RevokeSecurityGroupIngress(ctx, input)
		}
		if len(egress) > 0 && awsapi.IgnoreGone(err) == nil {
			input := &ec2.RevokeSecurityGroupEgressInput{GroupId: group.GroupId, IpPermissions: egress}
			_, err = s.AWS.EC2.RevokeSecurityGroupEgress(ctx, input)
		}
		if awsapi.IgnoreGone(err) != nil {
			return fmt.Errorf("revoking rules of %s: %w", *group.GroupId, err)
		}
		if count := len(ingress) + len(egress); count > 0 && err == nil {
			s.noteRevoked(ctx, fmt.Sprintf("revoked %s of security group %s that referred to something being deleted",
				report.Counted(count, "rule"), *group.GroupId))
		}
	}
	return nil
}
