package sweep

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

// loadBalancer is one of either generation. Its id is its ARN, or a classic one's name.
type loadBalancer struct {
	id, name, vpcID string
	securityGroups  []string
	tags            map[string]string
	// deleteBlocker says why AWS would refuse to delete it.
	deleteBlocker string
}

func isClassic(id string) bool { return !strings.HasPrefix(id, "arn:") }

// elbDescriptionPrefix starts the description of a load balancer's ENIs. Assumed: the API reference does not state it.
const elbDescriptionPrefix = "ELB "

// eniDescription is how AWS describes the load balancer's ENIs.
func (b loadBalancer) eniDescription() string {
	_, suffix, _ := strings.Cut(b.id, ":loadbalancer/")
	if isClassic(b.id) {
		suffix = b.name
	}
	return elbDescriptionPrefix + suffix
}

type targetGroup struct {
	arn, vpcID       string
	loadBalancerARNs []string
	tags             map[string]string
}

func (s *Sweep) listLoadBalancersAndTargetGroups(ctx context.Context, found *inventory) error {
	classic, err := s.listClassicLoadBalancers(ctx)
	if err != nil {
		return err
	}
	v2, err := s.listV2LoadBalancers(ctx)
	if err != nil {
		return err
	}
	found.loadBalancers = slices.Concat(classic, v2)
	if found.targetGroups, err = s.listTargetGroups(ctx); err != nil {
		return err
	}

	var names, arns []string
	for _, b := range classic {
		names = append(names, b.id)
	}
	for _, b := range v2 {
		arns = append(arns, b.id)
	}
	for _, group := range found.targetGroups {
		arns = append(arns, group.arn)
	}
	for _, ids := range [][]string{names, arns} {
		if err := s.readTags(ctx, ids); err != nil {
			return err
		}
	}
	for i, group := range found.targetGroups {
		found.targetGroups[i].tags = s.elbTags[group.arn]
	}
	for i, b := range found.loadBalancers {
		found.loadBalancers[i].tags = s.elbTags[b.id]
	}
	return s.readDeleteBlockers(ctx, found.loadBalancers)
}

func (s *Sweep) listClassicLoadBalancers(ctx context.Context) ([]loadBalancer, error) {
	pager := elb.NewDescribeLoadBalancersPaginator(s.AWS.ELB, &elb.DescribeLoadBalancersInput{})
	return awsapi.AllPages(ctx, pager, func(page *elb.DescribeLoadBalancersOutput) (inVPC []loadBalancer) {
		for _, b := range page.LoadBalancerDescriptions {
			if vpcID := aws.ToString(b.VPCId); s.covers(vpcID) {
				name := *b.LoadBalancerName
				inVPC = append(inVPC, loadBalancer{
					id: name, name: name, vpcID: vpcID, securityGroups: b.SecurityGroups,
				})
			}
		}
		return inVPC
	})
}

func (s *Sweep) listV2LoadBalancers(ctx context.Context) ([]loadBalancer, error) {
	pager := elbv2.NewDescribeLoadBalancersPaginator(s.AWS.ELBv2, &elbv2.DescribeLoadBalancersInput{})
	return awsapi.AllPages(ctx, pager, func(page *elbv2.DescribeLoadBalancersOutput) (inVPC []loadBalancer) {
		for _, b := range page.LoadBalancers {
			if vpcID := aws.ToString(b.VpcId); s.covers(vpcID) {
				inVPC = append(inVPC, loadBalancer{
					id: *b.LoadBalancerArn, name: *b.LoadBalancerName, vpcID: vpcID, securityGroups: b.SecurityGroups,
				})
			}
		}
		return inVPC
	})
}

func (s *Sweep) listTargetGroups(ctx context.Context) ([]targetGroup, error) {
	pager := elbv2.NewDescribeTargetGroupsPaginator(s.AWS.ELBv2, &elbv2.DescribeTargetGroupsInput{})
	return awsapi.AllPages(ctx, pager, func(page *elbv2.DescribeTargetGroupsOutput) (inVPC []targetGroup) {
		for _, group := range page.TargetGroups {
			if vpcID := aws.ToString(group.VpcId); s.covers(vpcID) {
				inVPC = append(inVPC, targetGroup{
					arn: *group.TargetGroupArn, vpcID: vpcID, loadBalancerARNs: group.LoadBalancerArns,
				})
			}
		}
		return inVPC
	})
}

// describeTagsLimit is how many objects one call may ask for.
// https://docs.aws.amazon.com/elasticloadbalancing/latest/APIReference/API_DescribeTags.html
const describeTagsLimit = 20

// readTags reads those of the cluster's own anew on each pass, and those of others once.
func (s *Sweep) readTags(ctx context.Context, ids []string) error {
	if s.elbTags == nil {
		s.elbTags = map[string]map[string]string{}
	}
	knownForeign := func(id string) bool {
		return s.elbTags[id] != nil && s.tagMatcher(s.elbTags[id]).loadBalancerProof() == ""
	}
	for batch := range slices.Chunk(slices.DeleteFunc(ids, knownForeign), describeTagsLimit) {
		err := s.readTagBatch(ctx, batch)
		if awsapi.Gone(err) { // Assumed: one that has just gone fails the whole call.
			err = s.readTagsOneByOne(ctx, batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Sweep) readTagsOneByOne(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if err := awsapi.IgnoreGone(s.readTagBatch(ctx, []string{id})); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sweep) readTagBatch(ctx context.Context, ids []string) error {
	if isClassic(ids[0]) {
		out, err := s.AWS.ELB.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: ids})
		if err != nil {
			return err
		}
		for _, description := range out.TagDescriptions {
			s.elbTags[*description.LoadBalancerName] = awsapi.TagMap(description.Tags,
				func(t elbtypes.Tag) (*string, *string) { return t.Key, t.Value })
		}
		return nil
	}
	out, err := s.AWS.ELBv2.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: ids})
	if err != nil {
		return err
	}
	for _, description := range out.TagDescriptions {
		s.elbTags[*description.ResourceArn] = awsapi.TagMap(description.Tags,
			func(t types.Tag) (*string, *string) { return t.Key, t.Value })
	}
	return nil
}

// readDeleteBlockers finds which of the cluster's load balancers AWS would refuse to delete.
// https://docs.aws.amazon.com/elasticloadbalancing/latest/APIReference/API_DeleteLoadBalancer.html
func (s *Sweep) readDeleteBlockers(ctx context.Context, loadBalancers []loadBalancer) error {
	var services []ec2types.ServiceConfiguration
	servicesListed := false
	for i, b := range loadBalancers {
		if isClassic(b.id) || s.tagMatcher(b.tags).loadBalancerProof() == "" {
			continue
		}
		input := &elbv2.DescribeLoadBalancerAttributesInput{LoadBalancerArn: &b.id}
		out, err := s.AWS.ELBv2.DescribeLoadBalancerAttributes(ctx, input)
		if awsapi.Gone(err) {
			continue
		} else if err != nil {
			return err
		}
		if slices.ContainsFunc(out.Attributes, enablesDeletionProtection) {
			loadBalancers[i].deleteBlocker = "its deletion protection is on"
		}
		if !servicesListed && strings.Contains(b.id, ":loadbalancer/net/") {
			servicesListed = true
			if services, err = s.listEndpointServices(ctx); err != nil {
				return err
			}
		}
		for _, service := range services {
			if slices.Contains(service.NetworkLoadBalancerArns, b.id) {
				loadBalancers[i].deleteBlocker = "it backs endpoint service " + aws.ToString(service.ServiceId)
			}
		}
	}
	return nil
}

func enablesDeletionProtection(attribute types.LoadBalancerAttribute) bool {
	return aws.ToString(attribute.Key) == "deletion_protection.enabled" && aws.ToString(attribute.Value) == "true"
}

func (s *Sweep) listEndpointServices(ctx context.Context) ([]ec2types.ServiceConfiguration, error) {
	input := &ec2.DescribeVpcEndpointServiceConfigurationsInput{}
	return awsapi.AllPages(ctx, ec2.NewDescribeVpcEndpointServiceConfigurationsPaginator(s.AWS.EC2, input),
		func(page *ec2.DescribeVpcEndpointServiceConfigurationsOutput) []ec2types.ServiceConfiguration {
			return page.ServiceConfigurations
		})
}
