package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Leftovers is what a sweep tells a caller who has no stack, and so has only a name and a VPC to go by.
type Leftovers struct {
	ClusterExists bool
	// Deleted was there, and is gone.
	Deleted []Finding
	// Survey is what is there now.
	Survey
}

// FindLeftovers only reads. With no VpcID it takes that of the cluster, or looks in every VPC if the cluster is gone.
func (s *Sweep) FindLeftovers(ctx context.Context) (Leftovers, error) {
	if err := s.requireVPC(ctx); err != nil {
		return Leftovers{}, err
	}
	cluster, err := s.readCluster(ctx)
	if err != nil {
		return Leftovers{}, err
	}
	if cluster != nil {
		s.VpcID = cmp.Or(s.VpcID, vpcOfCluster(cluster))
	}
	survey, err := s.surveyWithLogGroup(ctx)
	return Leftovers{ClusterExists: cluster != nil, Survey: survey}, err
}

// PlanDeletion only reads, and fails where DeleteLeftovers would refuse.
func (s *Sweep) PlanDeletion(ctx context.Context) (Leftovers, error) {
	if err := s.requireClusterGone(ctx); err != nil {
		return Leftovers{}, err
	}
	survey, err := s.surveyForDeletion(ctx)
	return Leftovers{Survey: survey}, err
}

// DeleteLeftovers deletes what a cluster that is gone has left. It says how far it came, also when it fails.
func (s *Sweep) DeleteLeftovers(ctx context.Context) (left Leftovers, err error) {
	if err := s.requireClusterGone(ctx); err != nil {
		return left, err
	}
	find := func(ctx context.Context) ([]Finding, error) {
		survey, err := s.surveyForDeletion(ctx)
		if err == nil {
			left.advance(survey)
		}
		return survey.Findings, err
	}
	err = deleteUntilNoneLeft(ctx, "the leftovers of cluster "+s.Cluster, s.Settings.Timeout, find, logDeletion)
	if err != nil || s.Settings.LogGroup != spec.Delete {
		return left, err
	}
	err = DeleteLogGroupIfItReturns(ctx, awsapi.LogGroupName(s.Cluster), s.Settings, func(ctx context.Context) error {
		group, err := s.logGroupFinding(ctx)
		if err == nil && !group.toDelete() {
			return awsapi.ErrGone
		}
		if err = cmp.Or(err, s.requireNoNamesake(ctx)); err != nil {
			return err
		}
		return group.remove(ctx)
	})
	return left, err
}

// advance counts as deleted what was to go, and is no longer found.
func (l *Leftovers) advance(now Survey) {
	present := map[string]bool{}
	for _, finding := range now.Findings {
		present[finding.String()] = true
	}
	notGone := func(f Finding) bool { return present[f.String()] || !f.toDelete() }
	l.Deleted = slices.DeleteFunc(slices.Concat(l.Deleted, l.Findings), notGone)
	l.Survey = now
}

func (s *Sweep) surveyWithLogGroup(ctx context.Context) (Survey, error) {
	survey, err := s.Survey(ctx)
	if err != nil {
		return survey, err
	}
	group, err := s.logGroupFinding(ctx)
	if err == nil {
		survey.Findings = append(survey.Findings, group)
	} else if !awsapi.Gone(err) {
		return Survey{}, fmt.Errorf("reading %s: %w", group, err)
	}
	return survey, nil
}

// surveyForDeletion asks for the cluster after it has listed, so that nothing listed can be a new namesake's.
func (s *Sweep) surveyForDeletion(ctx context.Context) (Survey, error) {
	survey, err := s.surveyWithLogGroup(ctx)
	if err != nil {
		return survey, err
	}
	for _, f := range survey.Findings {
		if f.refusedBy(s.Settings) {
			setting := map[string]prop.Path{loadBalancerType: prop.LoadBalancers, instanceType: prop.Instances}[f.Type]
			return Survey{}, fmt.Errorf("%s exists, and %s is refuse", f, s.settingName(setting))
		}
	}
	return survey, s.requireNoNamesake(ctx)
}

// readCluster is nil once several reads have found no such cluster.
func (s *Sweep) readCluster(ctx context.Context) (*types.Cluster, error) {
	cluster, err := awsapi.RetryNotFound(report.Silenced(ctx), func(ctx context.Context) (*types.Cluster, error) {
		return s.AWS.Cluster(ctx, s.Cluster, "")
	})
	if awsapi.IgnoreGone(err) != nil {
		return nil, fmt.Errorf("reading cluster %s: %w", s.Cluster, err)
	}
	return cluster, nil
}

func vpcOfCluster(cluster *types.Cluster) string {
	return aws.ToString(awsapi.OrZero(cluster.ResourcesVpcConfig).VpcId)
}

func (s *Sweep) requireClusterGone(ctx context.Context) error {
	if s.VpcID == "" {
		return errNoVPC
	}
	if err := s.requireVPC(ctx); err != nil {
		return err
	}
	cluster, err := s.readCluster(ctx)
	if err != nil {
		return err
	}
	deleting := cluster != nil && cluster.Status == types.ClusterStatusDeleting
	switch fate.Decide(fate.Evidence{ClusterFacts: fate.ClusterFacts{Absent: cluster == nil, Deleting: deleting}}) {
	case fate.Gone:
		return nil
	case fate.Going:
		return fmt.Errorf("cluster %s is still being deleted, so nothing was swept. Run this again once it is gone",
			s.Cluster)
	default:
		return fmt.Errorf("cluster %s exists in %s, so nothing was swept. "+
			"A tag holds only a name, and so what has this one may be in use", s.Cluster, vpcOfCluster(cluster))
	}
}

// requireNoNamesake is for a cluster that was gone: a pipeline may make it again while the sweep runs.
func (s *Sweep) requireNoNamesake(ctx context.Context) error {
	_, err := s.AWS.Cluster(ctx, s.Cluster, "")
	if err == nil {
		return fmt.Errorf("a new cluster %s has been made, so the sweep has stopped", s.Cluster)
	}
	return awsapi.IgnoreGone(err)
}

// requireVPC shows that the account and region are the right ones. In others, every cluster looks gone.
func (s *Sweep) requireVPC(ctx context.Context) error {
	if s.VpcID == "" {
		return nil
	}
	pager := ec2.NewDescribeVpcsPaginator(s.AWS.EC2, &ec2.DescribeVpcsInput{Filters: s.vpcFilters()})
	vpcs, err := awsapi.AllPages(ctx, pager, func(page *ec2.DescribeVpcsOutput) []ec2types.Vpc { return page.Vpcs })
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.VpcID, err)
	}
	if len(vpcs) > 0 {
		return nil
	}
	caller, err := s.AWS.Caller(ctx)
	return cmp.Or(err, fmt.Errorf("account %s has no VPC %s in %s. Check the id, the region and the profile",
		caller.AccountID, s.VpcID, s.AWS.Region))
}
