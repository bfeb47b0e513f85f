package teardown

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

const cniDescription = "aws-K8S-"

func (s Sweep) networkFindings(ctx context.Context) ([]Finding, error) {
	groups, err := s.AWS.SecurityGroups(ctx, awsapi.Filter("vpc-id", s.VpcID))
	if err != nil {
		return nil, err
	}
	interfaces, err := s.AWS.Interfaces(ctx, awsapi.Filter("vpc-id", s.VpcID))
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for _, group := range groups {
		if awsapi.EC2Tags(group.Tags)["aws:eks:cluster-name"] != s.Cluster {
			continue
		}
		for _, eni := range interfaces {
			holds := slices.ContainsFunc(eni.Groups, func(g types.GroupIdentifier) bool { return *g.GroupId == *group.GroupId })
			if holds && strings.HasPrefix(aws.ToString(eni.Description), cniDescription) {
				findings = append(findings, interfaceFinding(s.AWS, eni, "the CNI's description, and the cluster's security group"))
			}
		}
		findings = append(findings, Finding{Type: "security group", ID: *group.GroupId, Proof: "aws:eks:cluster-name", remove: func(ctx context.Context) error {
			_, err := s.AWS.EC2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: group.GroupId})
			return err
		}})
	}
	return findings, nil
}

func interfaceFinding(session *awsapi.Session, eni types.NetworkInterface, proof string) Finding {
	finding := Finding{Type: "network interface", ID: aws.ToString(eni.NetworkInterfaceId), Proof: proof}
	if eni.Status == types.NetworkInterfaceStatusAvailable {
		finding.remove = func(ctx context.Context) error {
			_, err := session.EC2.DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: eni.NetworkInterfaceId})
			return err
		}
	}
	return finding
}
