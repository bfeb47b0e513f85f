package sweep

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"golang.org/x/sync/errgroup"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

// inventory is the closed list of types that a sweep looks at. All that has a VPC is from the cluster's.
type inventory struct {
	// accountID is the caller's.
	accountID            string
	loadBalancers        []loadBalancer
	targetGroups         []targetGroup
	autoScalingGroups    []awsapi.AutoScalingGroup
	instances            []types.Instance
	terminationProtected map[string]bool // By instance id.
	enis                 []eniSummary
	securityGroups       []types.SecurityGroup
	launchTemplates      []types.LaunchTemplate
	instanceProfiles     []iamtypes.InstanceProfile
	volumes              []types.Volume
	snapshots            []types.Snapshot
}

// eniSummary is the little that is needed of each ENI, since a shared VPC has thousands.
type eniSummary struct {
	id, description, vpcID, ownerID string
	// instanceID is that of the instance that it is attached to, if any.
	instanceID   string
	available    bool
	ofNATGateway bool
	groupIDs     []string
	tags         map[string]string
}

func summarizeENI(eni types.NetworkInterface) eniSummary {
	description := aws.ToString(eni.Description)
	summary := eniSummary{
		id:          aws.ToString(eni.NetworkInterfaceId),
		description: description,
		ownerID:     aws.ToString(eni.OwnerId),
		vpcID:       aws.ToString(eni.VpcId),
		available:   eni.Status == types.NetworkInterfaceStatusAvailable,
		ofNATGateway: strings.HasPrefix(string(eni.InterfaceType), "nat") ||
			strings.Contains(description, "NAT Gateway"),
		tags: awsapi.EC2Tags(eni.TagSet),
	}
	if eni.Attachment != nil {
		summary.instanceID = aws.ToString(eni.Attachment.InstanceId)
	}
	for _, group := range eni.Groups {
		summary.groupIDs = append(summary.groupIDs, aws.ToString(group.GroupId))
	}
	return summary
}

func listENIs(ctx context.Context, session *awsapi.Session, filters ...types.Filter) ([]eniSummary, error) {
	pager := ec2.NewDescribeNetworkInterfacesPaginator(session.EC2, &ec2.DescribeNetworkInterfacesInput{
		Filters:                 filters,
		IncludeManagedResources: new(true),
		MaxResults:              new(int32(500)),
	})
	return awsapi.AllPages(ctx, pager, func(page *ec2.DescribeNetworkInterfacesOutput) (enis []eniSummary) {
		for _, eni := range page.NetworkInterfaces {
			enis = append(enis, summarizeENI(eni))
		}
		return enis
	})
}

// extent is how much of an inventory is read.
type extent int

const (
	everything extent = iota
	// destroyBlockers is whole only for the types that can be protected or refused: load balancers, Auto Scaling groups
	// and the instances of Karpenter and Auto Mode. The other lists are tried, to show that a sweep may read them.
	destroyBlockers
)

// takeInventory fails if any list does: a list that failed is not an empty one.
func (s *Sweep) takeInventory(ctx context.Context, wanted extent) (found inventory, err error) {
	caller, err := s.AWS.Caller(ctx)
	if err != nil {
		return found, err
	}
	found.accountID = caller.AccountID
	tagged := awsapi.Filter("tag-key",
		clusterTagPrefix+s.Cluster, csiTag, autoModeTag, karpenterTag, ownership.ClusterTag)
	lists, ctx := errgroup.WithContext(ctx)
	otherLists, instanceFilters := ctx, s.vpcFilters()
	if wanted == destroyBlockers {
		otherLists = awsapi.WithFirstPageOnly(ctx)
		instanceFilters = append(instanceFilters, awsapi.Filter("tag-key", append(karpenterTags(), autoModeTag)...))
	}
	lists.Go(func() error { return s.listLoadBalancersAndTargetGroups(ctx, &found) })
	lists.Go(func() error { return s.listInstances(ctx, &found, instanceFilters) })
	lists.Go(func() (err error) {
		found.enis, err = listENIs(otherLists, s.AWS, s.vpcFilters()...)
		return err
	})
	lists.Go(func() (err error) {
		found.securityGroups, err = s.AWS.SecurityGroups(otherLists, s.vpcFilters()...)
		return err
	})
	lists.Go(func() (err error) {
		found.instanceProfiles, err = s.listInstanceProfiles(otherLists)
		return err
	})
	lists.Go(func() (err error) {
		found.launchTemplates, err = s.listLaunchTemplates(otherLists, tagged)
		return err
	})
	lists.Go(func() (err error) {
		found.volumes, err = s.listVolumes(otherLists)
		return err
	})
	lists.Go(func() (err error) {
		found.snapshots, err = s.listSnapshots(otherLists, tagged)
		return err
	})
	lists.Go(func() (err error) {
		found.autoScalingGroups, err = s.listAutoScalingGroups(ctx)
		return err
	})
	err = lists.Wait()
	return found, err
}

func (s *Sweep) listLaunchTemplates(ctx context.Context, filter types.Filter) ([]types.LaunchTemplate, error) {
	pager := ec2.NewDescribeLaunchTemplatesPaginator(s.AWS.EC2, &ec2.DescribeLaunchTemplatesInput{
		Filters:                 []types.Filter{filter},
		IncludeManagedResources: new(true),
		MaxResults:              new(int32(200)),
	})
	return awsapi.AllPages(ctx, pager,
		func(page *ec2.DescribeLaunchTemplatesOutput) []types.LaunchTemplate { return page.LaunchTemplates })
}

func (s *Sweep) listSnapshots(ctx context.Context, filter types.Filter) ([]types.Snapshot, error) {
	pager := ec2.NewDescribeSnapshotsPaginator(s.AWS.EC2, &ec2.DescribeSnapshotsInput{
		Filters:    []types.Filter{filter},
		OwnerIds:   []string{"self"},
		MaxResults: new(int32(1000)),
	})
	return awsapi.AllPages(ctx, pager,
		func(page *ec2.DescribeSnapshotsOutput) []types.Snapshot { return page.Snapshots })
}

func (s *Sweep) listVolumes(ctx context.Context) ([]types.Volume, error) {
	tagged := awsapi.Filter("tag-key", clusterTagPrefix+s.Cluster, csiTag, autoModeTag)
	pager := ec2.NewDescribeVolumesPaginator(s.AWS.EC2, &ec2.DescribeVolumesInput{
		Filters:                 []types.Filter{tagged},
		IncludeManagedResources: new(true),
		MaxResults:              new(int32(500)),
	})
	return awsapi.AllPages(ctx, pager, func(page *ec2.DescribeVolumesOutput) []types.Volume { return page.Volumes })
}

func (s *Sweep) listInstances(ctx context.Context, found *inventory, filters []types.Filter) (err error) {
	if s.givenInstances != nil {
		found.instances, err = s.givenInstances()
		return err
	}
	if found.instances, err = s.AWS.Instances(ctx, filters...); err != nil {
		return err
	}
	found.terminationProtected = map[string]bool{}
	for _, instance := range found.instances {
		if s.tagMatcher(awsapi.EC2Tags(instance.Tags)).karpenterProof() == "" || terminatesByItself(instance) {
			continue
		}
		out, err := s.AWS.EC2.DescribeInstanceAttribute(ctx, &ec2.DescribeInstanceAttributeInput{
			InstanceId: instance.InstanceId, Attribute: types.InstanceAttributeNameDisableApiTermination,
		})
		if awsapi.IgnoreGone(err) != nil {
			return err
		}
		protected := err == nil && aws.ToBool(awsapi.OrZero(out.DisableApiTermination).Value)
		found.terminationProtected[*instance.InstanceId] = protected
	}
	return nil
}

// listInstanceProfiles reads tags only where Karpenter's naming fits: IAM's lists leave them out.
// https://docs.aws.amazon.com/IAM/latest/APIReference/API_ListInstanceProfiles.html
func (s *Sweep) listInstanceProfiles(ctx context.Context) ([]iamtypes.InstanceProfile, error) {
	pager := iam.NewListInstanceProfilesPaginator(s.AWS.IAM, &iam.ListInstanceProfilesInput{MaxItems: new(int32(1000))})
	profiles, err := awsapi.AllPages(ctx, pager,
		func(page *iam.ListInstanceProfilesOutput) []iamtypes.InstanceProfile { return page.InstanceProfiles })
	if err != nil {
		return nil, err
	}
	profiles = slices.DeleteFunc(profiles, func(p iamtypes.InstanceProfile) bool { return !s.namedByKarpenter(p) })
	for i, profile := range profiles {
		input := &iam.ListInstanceProfileTagsInput{InstanceProfileName: profile.InstanceProfileName}
		tags, err := awsapi.AllPages(ctx, iam.NewListInstanceProfileTagsPaginator(s.AWS.IAM, input),
			func(page *iam.ListInstanceProfileTagsOutput) []iamtypes.Tag { return page.Tags })
		if awsapi.IgnoreGone(err) != nil {
			return nil, err
		}
		profiles[i].Tags = tags
	}
	return profiles, nil
}

func (s *Sweep) namedByKarpenter(profile iamtypes.InstanceProfile) bool {
	return strings.HasPrefix(aws.ToString(profile.InstanceProfileName), s.Cluster+"_") ||
		strings.HasPrefix(aws.ToString(profile.Path), "/karpenter/")
}
