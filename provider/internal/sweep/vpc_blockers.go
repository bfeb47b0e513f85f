package sweep

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

// vpcBlockers names what else would keep the VPC from being deleted. It leaves out NAT gateways and the default
// security group, which belong to the VPC itself, and the stack's own security groups, which go after the sweep.
func vpcBlockers(found inventory, findings []Finding, stack ownership.Stack) (blockers []string) {
	ours := map[string]bool{}
	for _, finding := range findings {
		ours[finding.ID] = true
	}
	for _, b := range found.loadBalancers {
		if !ours[b.id] {
			blockers = append(blockers, loadBalancerType+" "+b.name)
		}
	}
	for _, group := range found.securityGroups {
		name, tags := aws.ToString(group.GroupName), awsapi.EC2Tags(group.Tags)
		if ours[*group.GroupId] || name == "default" || stack.Owns(tags) && !stack.OwnsPending(tags) {
			continue
		}
		if holder := tags[ownership.StackTag]; holder != "" {
			name += ", of Pulumi stack " + holder
		}
		blockers = append(blockers, fmt.Sprintf("security group %s (%s)", *group.GroupId, name))
	}
	for _, eni := range found.enis {
		if !ours[eni.id] && !eni.ofNATGateway && !strings.HasPrefix(eni.description, elbDescriptionPrefix) {
			usedBy := strings.TrimSpace(eni.description + " " + eni.instanceID)
			blockers = append(blockers, fmt.Sprintf("%s %s (%s)", eniType, eni.id, usedBy))
		}
	}
	return blockers
}
