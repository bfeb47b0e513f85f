package account

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/eksready/pulumi-eksready/tests/sandbox/world"
)

// inventory is one line for each resource: its kind, its id and a hint.
type inventory struct {
	lines    []string
	failures []error
}

func (i *inventory) add(kind string, id *string, hint ...*string) {
	line := kind + " " + aws.ToString(id)
	if text := strings.Join(aws.ToStringSlice(hint), ", "); text != "" {
		line += " (" + text + ")"
	}
	i.lines = append(i.lines, line)
}

func (i *inventory) ok(err error) bool {
	i.failures = append(i.failures, err)
	return err == nil
}

// MarkSeeded makes all that exists now part of the seeded account. Only EC2 and IAM hold anything yet.
func (a *Account) MarkSeeded(ctx context.Context) error {
	var found inventory
	a.listNetwork(ctx, &found)
	a.listUsers(ctx, &found)
	a.seeded = map[string]bool{}
	for _, line := range found.lines {
		a.seeded[line] = true
	}
	return errors.Join(found.failures...)
}

// Leaks lists what exists beyond the seeded account. It skips the services that were never called, which moto is slow to load.
func (a *Account) Leaks(ctx context.Context, called func(service string) bool) ([]string, error) {
	var found inventory
	a.listNetwork(ctx, &found)
	a.listCompute(ctx, &found)
	a.listUsers(ctx, &found)
	a.listIAM(ctx, &found)
	for service, list := range map[string]func(context.Context, *inventory){
		"elasticloadbalancing": a.listBalancers, "logs": a.listLogGroups, "sqs": a.listQueues, "events": a.listRules,
	} {
		if called(service) {
			list(ctx, &found)
		}
	}
	if err := errors.Join(found.failures...); err != nil {
		return nil, fmt.Errorf("listing account %s: %w", world.AccountID, err)
	}
	slices.Sort(found.lines)
	return slices.DeleteFunc(found.lines, func(line string) bool { return a.seeded[line] }), nil
}

func (a *Account) listNetwork(ctx context.Context, found *inventory) {
	if out, err := a.EC2.DescribeVpcs(ctx, nil); found.ok(err) {
		for _, vpc := range out.Vpcs {
			found.add("ec2:vpc", vpc.VpcId)
		}
	}
	if out, err := a.EC2.DescribeSubnets(ctx, nil); found.ok(err) {
		for _, subnet := range out.Subnets {
			found.add("ec2:subnet", subnet.SubnetId)
		}
	}
	if out, err := a.EC2.DescribeSecurityGroups(ctx, nil); found.ok(err) {
		for _, group := range out.SecurityGroups {
			found.add("ec2:security-group", group.GroupId, group.GroupName)
		}
	}
	if out, err := a.EC2.DescribeNetworkInterfaces(ctx, nil); found.ok(err) {
		for _, eni := range out.NetworkInterfaces {
			found.add("ec2:network-interface", eni.NetworkInterfaceId, eni.Description)
		}
	}
	if out, err := a.EC2.DescribeAddresses(ctx, nil); found.ok(err) {
		for _, address := range out.Addresses {
			found.add("ec2:elastic-ip", address.AllocationId)
		}
	}
}

func (a *Account) listCompute(ctx context.Context, found *inventory) {
	if out, err := a.EC2.DescribeInstances(ctx, nil); found.ok(err) {
		for _, reservation := range out.Reservations {
			for _, instance := range reservation.Instances {
				if instance.State.Name != ec2types.InstanceStateNameTerminated {
					found.add("ec2:instance", instance.InstanceId)
				}
			}
		}
	}
	if out, err := a.EC2.DescribeVolumes(ctx, nil); found.ok(err) {
		for _, volume := range out.Volumes {
			found.add("ec2:volume", volume.VolumeId)
		}
	}
	if out, err := a.EC2.DescribeSnapshots(ctx, &ec2.DescribeSnapshotsInput{Filters: Where("owner-id", world.AccountID)}); found.ok(err) {
		for _, snapshot := range out.Snapshots {
			found.add("ec2:snapshot", snapshot.SnapshotId)
		}
	}
	if out, err := a.EC2.DescribePlacementGroups(ctx, nil); found.ok(err) {
		for _, group := range out.PlacementGroups {
			found.add("ec2:placement-group", group.GroupName)
		}
	}
	if out, err := a.EC2.DescribeLaunchTemplates(ctx, nil); found.ok(err) {
		for _, template := range out.LaunchTemplates {
			found.add("ec2:launch-template", template.LaunchTemplateId, template.LaunchTemplateName)
		}
	}
}

func (a *Account) listUsers(ctx context.Context, found *inventory) {
	if out, err := a.IAM.ListUsers(ctx, nil); found.ok(err) {
		for _, user := range out.Users {
			found.add("iam:user", user.UserName)
		}
	}
}

func (a *Account) listIAM(ctx context.Context, found *inventory) {
	if out, err := a.IAM.ListRoles(ctx, nil); found.ok(err) {
		for _, role := range out.Roles {
			if !strings.HasPrefix(aws.ToString(role.Path), "/aws-service-role/") {
				found.add("iam:role", role.RoleName)
			}
		}
	}
	if out, err := a.IAM.ListPolicies(ctx, &iam.ListPoliciesInput{Scope: iamtypes.PolicyScopeTypeLocal}); found.ok(err) {
		for _, policy := range out.Policies {
			found.add("iam:policy", policy.PolicyName)
		}
	}
	if out, err := a.IAM.ListInstanceProfiles(ctx, nil); found.ok(err) {
		for _, profile := range out.InstanceProfiles {
			found.add("iam:instance-profile", profile.InstanceProfileName)
		}
	}
	if out, err := a.IAM.ListOpenIDConnectProviders(ctx, nil); found.ok(err) {
		for _, provider := range out.OpenIDConnectProviderList {
			found.add("iam:oidc-provider", provider.Arn)
		}
	}
}

func (a *Account) listBalancers(ctx context.Context, found *inventory) {
	if out, err := a.ELB.DescribeLoadBalancers(ctx, nil); found.ok(err) {
		for _, balancer := range out.LoadBalancerDescriptions {
			found.add("elb:load-balancer", balancer.LoadBalancerName, new("classic"))
		}
	}
	if out, err := a.ELBv2.DescribeLoadBalancers(ctx, nil); found.ok(err) {
		for _, balancer := range out.LoadBalancers {
			found.add("elb:load-balancer", balancer.LoadBalancerName, new(string(balancer.Type)))
		}
	}
	if out, err := a.ELBv2.DescribeTargetGroups(ctx, nil); found.ok(err) {
		for _, group := range out.TargetGroups {
			found.add("elb:target-group", group.TargetGroupName)
		}
	}
}

func (a *Account) listLogGroups(ctx context.Context, found *inventory) {
	if out, err := a.Logs.DescribeLogGroups(ctx, nil); found.ok(err) {
		for _, group := range out.LogGroups {
			found.add("logs:log-group", group.LogGroupName)
		}
	}
}

func (a *Account) listQueues(ctx context.Context, found *inventory) {
	if out, err := sqs.NewFromConfig(a.config).ListQueues(ctx, nil); found.ok(err) {
		for _, queueURL := range out.QueueUrls {
			found.add("sqs:queue", &queueURL)
		}
	}
}

func (a *Account) listRules(ctx context.Context, found *inventory) {
	if out, err := eventbridge.NewFromConfig(a.config).ListRules(ctx, nil); found.ok(err) {
		for _, rule := range out.Rules {
			found.add("events:rule", rule.Name)
		}
	}
}
