package account

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Moto has no fields for these facts, so they ride in tags that the front door turns into fields.
const (
	FactPrefix = "sandbox:"
	// RequesterFact names the service that manages an interface. Customers cannot detach or delete it.
	RequesterFact = FactPrefix + "requester"
	// InterfaceTypeFact is an interface's type, such as "trunk".
	InterfaceTypeFact = FactPrefix + "interface-type"
	// OperatorFact names the service that manages a resource, which is then hidden from plain lists.
	OperatorFact = FactPrefix + "operator"
)

// Interface describes a network interface to create.
type Interface struct {
	SubnetID, Description string
	Groups                []string
	Tags                  map[string]string
}

// CreateInterface creates a network interface and returns its id.
func (a *Account) CreateInterface(ctx context.Context, i Interface) (string, error) {
	created, err := a.EC2.CreateNetworkInterface(ctx, &ec2.CreateNetworkInterfaceInput{
		SubnetId: &i.SubnetID, Description: &i.Description, Groups: i.Groups,
		TagSpecifications: TagsFor(i.Tags, types.ResourceTypeNetworkInterface),
	})
	if err != nil {
		return "", err
	}
	return *created.NetworkInterface.NetworkInterfaceId, nil
}

// Interfaces lists the network interfaces that pass one filter.
func (a *Account) Interfaces(ctx context.Context, filter, value string) ([]types.NetworkInterface, error) {
	described, err := a.EC2.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{Filters: Where(filter, value)})
	if err != nil {
		return nil, err
	}
	return described.NetworkInterfaces, nil
}

// DeleteInterfaces deletes network interfaces, going on past a failure.
func (a *Account) DeleteInterfaces(ctx context.Context, ids ...string) error {
	var failures []error
	for _, id := range ids {
		_, err := a.EC2.DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &id})
		failures = append(failures, IgnoreNotFound(err))
	}
	return errors.Join(failures...)
}

// CreateGroup creates a security group and returns its id.
func (a *Account) CreateGroup(ctx context.Context, vpcID, name, description string, tags map[string]string) (string, error) {
	created, err := a.EC2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		VpcId: &vpcID, GroupName: &name, Description: &description,
		TagSpecifications: TagsFor(tags, types.ResourceTypeSecurityGroup),
	})
	if err != nil {
		return "", err
	}
	return *created.GroupId, nil
}

// FromGroup is a rule that admits all traffic from a security group.
func FromGroup(groupID, description string) types.IpPermission {
	pair := types.UserIdGroupPair{GroupId: &groupID}
	if description != "" {
		pair.Description = &description
	}
	return types.IpPermission{IpProtocol: new("-1"), UserIdGroupPairs: []types.UserIdGroupPair{pair}}
}

// Admit adds an ingress rule to a security group.
func (a *Account) Admit(ctx context.Context, groupID string, rule types.IpPermission) error {
	_, err := a.EC2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &groupID, IpPermissions: []types.IpPermission{rule}})
	return err
}

// DeleteGroup deletes a security group, if it still exists.
func (a *Account) DeleteGroup(ctx context.Context, id string) error {
	_, err := a.EC2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &id})
	return IgnoreNotFound(err)
}
