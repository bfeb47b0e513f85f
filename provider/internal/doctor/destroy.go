package doctor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// judgeDestroy only remarks: a healthy cluster has such things.
func (e *examination) judgeDestroy() {
	trips := func(check Check, object, cause, fix string, affects ...string) {
		e.remark(areaDestroy.finding(check, object, cause, fix, affects...))
	}
	if aws.ToBool(e.cluster.DeletionProtection) {
		trips(checkDeletionProtection, e.object(), "its deletion protection is on",
			"To destroy it, first switch that off where the cluster is managed")
	}
	for _, p := range e.pools {
		if p.scaling != nil && p.scaling.IsProtected() {
			trips(checkDeletionProtection, p.name, "its deletion protection is on", "To destroy it, first lift that")
		}
		if p.isHandMade() {
			trips(checkLeftover, "self-managed nodes", "EKS would delete the cluster and leave them running",
				"Delete them first", p.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.capabilities)) {
		trips(checkCapability, "capability "+name, "EKS deletes no cluster that has one", "Delete it first")
	}
	for _, obstacle := range e.obstacles {
		check := checkLeftover
		if obstacle.Protected {
			check = checkDeletionProtection
		}
		trips(check, obstacle.Object, obstacle.Reason, obstacle.Advice, obstacle.IDs...)
	}
	if hybrid := e.hybridNodes(); len(hybrid) > 0 {
		trips(checkLeftover, report.Counted(len(hybrid), "hybrid node"), "they would run on without their cluster",
			kube.HybridRemovalAdvice, report.JoinFew(hybrid))
	}
	e.judgeForeignRules()
}

// judgeForeignRules finds the rules of other groups that keep one of the cluster's from being deleted. Those among its
// own count only for the one that EKS made, which no tool but EKS deletes.
// https://docs.aws.amazon.com/AWSEC2/latest/APIReference/API_DeleteSecurityGroup.html
func (e *examination) judgeForeignRules() {
	own := e.controlPlaneGroups()
	for _, p := range e.pools {
		own = withNew(own, slices.Concat(e.securityGroupSets(p)...)...)
	}
	for _, id := range slices.Sorted(maps.Keys(e.securityGroups)) {
		group := e.securityGroups[id]
		for _, named := range groupsNamedBy(group) {
			if named != id && slices.Contains(own, named) && (!slices.Contains(own, id) || named == e.clusterGroup()) {
				e.remark(areaDestroy.finding(checkSecurityGroup, "security group "+named,
					"rules of other groups name it, so deleting it would end in DependencyViolation",
					"Revoke those rules before a destroy",
					fmt.Sprintf("security group %s (%s)", id, aws.ToString(group.GroupName))))
			}
		}
	}
}

func groupsNamedBy(group ec2types.SecurityGroup) (ids []string) {
	for _, rule := range slices.Concat(group.IpPermissions, group.IpPermissionsEgress) {
		for _, pair := range rule.UserIdGroupPairs {
			ids = withNew(ids, aws.ToString(pair.GroupId))
		}
	}
	return ids
}
