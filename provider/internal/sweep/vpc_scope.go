package sweep

import (
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

var errNoVPC = errors.New("a sweep deletes nothing without a VPC, which is the second proof")

func (s *Sweep) covers(vpcID string) bool { return s.VpcID == "" || s.VpcID == vpcID }

func (s *Sweep) vpcFilters() []types.Filter {
	if s.VpcID == "" {
		return nil
	}
	return []types.Filter{awsapi.Filter("vpc-id", s.VpcID)}
}

// VpcsOf lists the VPCs that hold findings.
func VpcsOf(findings []Finding) []string {
	ids := sets.New[string]()
	for _, finding := range findings {
		ids.Insert(finding.VpcID)
	}
	return sets.List(ids.Delete(""))
}

func (found inventory) vpcsByID() map[string]string {
	vpcOf := map[string]string{}
	for _, b := range found.loadBalancers {
		vpcOf[b.id] = b.vpcID
	}
	for _, group := range found.targetGroups {
		vpcOf[group.arn] = group.vpcID
	}
	for _, instance := range found.instances {
		vpcOf[*instance.InstanceId] = aws.ToString(instance.VpcId)
	}
	for _, eni := range found.enis {
		vpcOf[eni.id] = eni.vpcID
	}
	for _, group := range found.securityGroups {
		vpcOf[*group.GroupId] = aws.ToString(group.VpcId)
	}
	return vpcOf
}

// within keeps what could block the deletion of these VPCs.
func (found inventory) within(vpcIDs []string) inventory {
	outside := func(vpcID string) bool { return !slices.Contains(vpcIDs, vpcID) }
	return inventory{
		loadBalancers: slices.DeleteFunc(found.loadBalancers, func(b loadBalancer) bool { return outside(b.vpcID) }),
		enis:          slices.DeleteFunc(found.enis, func(eni eniSummary) bool { return outside(eni.vpcID) }),
		securityGroups: slices.DeleteFunc(found.securityGroups,
			func(group types.SecurityGroup) bool { return outside(aws.ToString(group.VpcId)) }),
	}
}

// keepIfOfAnotherAccount is for a shared VPC, whose owner sees the ENIs and security groups of every participant.
// https://docs.aws.amazon.com/vpc/latest/userguide/vpc-share-limitations.html
func (found inventory) keepIfOfAnotherAccount(f *Finding, ownerID string) {
	if ownerID != "" && ownerID != found.accountID {
		f.KeepReason, f.Exempt = "it belongs to account "+ownerID, true
	}
}
