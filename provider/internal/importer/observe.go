// Package importer prints the program that adopts a living cluster as it is. Observe reads, Adopt decides what the
// program says, and Print spells it in a language.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Observed is what was read of a cluster, in no order.
type Observed struct {
	Region           string
	Cluster          *types.Cluster
	NodeGroups       []ManagedGroup
	SelfManaged      []SelfManagedGroup
	FargateProfiles  []*types.FargateProfile
	Addons           []*types.Addon
	AccessEntries    []AccessEntry
	Associations     []types.PodIdentityAssociation
	Capabilities     []*types.Capability
	IdentityProvider *types.OidcIdentityProviderConfig
	// OIDCProviderArn is empty if the cluster has none in IAM.
	OIDCProviderArn string
	// Instances are all those of the cluster's VPC.
	Instances []ec2types.Instance
	Nodes     []corev1.Node
	AwsAuth   *corev1.ConfigMap
	// Workloads names the DaemonSets and Deployments of kube-system.
	Workloads []string
	// Unread says why a subject could not be read. What is empty of it here may exist.
	Unread map[Subject]string
}

// AccessEntry is an entry with its policies.
type AccessEntry struct {
	types.AccessEntry
	Policies []types.AssociatedAccessPolicy
}

// Subject is a part of a cluster that is read as a whole.
type Subject string

const (
	nodeGroups        Subject = "managed node groups"
	autoScalingGroups Subject = "Auto Scaling groups"
	launchTemplates   Subject = "launch templates"
	instances         Subject = "instances"
	fargateProfiles   Subject = "Fargate profiles"
	addons            Subject = "add-ons"
	accessEntries     Subject = "access entries"
	associations      Subject = "Pod Identity associations"
	capabilities      Subject = "capabilities"
	identityProvider  Subject = "identity provider"
	oidcProvider      Subject = "IAM OIDC provider"
	nodes             Subject = "Kubernetes nodes"
	awsAuth           Subject = "aws-auth mappings"
	workloads         Subject = "self-managed add-ons"
)

type observer struct {
	Observed
	aws  *awsapi.Session
	name string
	mu   sync.Mutex
}

// Observe only reads. It goes on past a denial and past an API server that does not answer, which it records in
// Unread, and fails on any other error.
func Observe(ctx context.Context, session *awsapi.Session, name string) (Observed, error) {
	cluster, err := session.Cluster(ctx, name, "")
	switch {
	case awsapi.Gone(err):
		return Observed{}, fmt.Errorf("there is no cluster %s in %s. Check --region and --profile",
			name, session.Region)
	case err != nil:
		return Observed{}, fmt.Errorf("reading cluster %s: %w", name, err)
	case cluster.ConnectorConfig != nil:
		return Observed{}, fmt.Errorf("cluster %s is only registered with EKS, which does not run it", name)
	case cluster.Status != types.ClusterStatusActive && cluster.Status != types.ClusterStatusUpdating:
		return Observed{}, fmt.Errorf("cluster %s is %s, and only one that works can be adopted", name, cluster.Status)
	}
	o := &observer{aws: session, name: name}
	o.Observed = Observed{Region: session.Region, Cluster: cluster, Unread: map[Subject]string{}}
	err = o.readAll(ctx, map[Subject]func(context.Context) error{
		nodeGroups: o.readNodeGroups, instances: o.readInstances, fargateProfiles: o.readFargateProfiles,
		addons: o.readAddons, accessEntries: o.readAccessEntries, associations: o.readAssociations,
		capabilities: o.readCapabilities, identityProvider: o.readIdentityProvider, oidcProvider: o.readOIDCProvider,
		nodes: o.readKubernetes,
	})
	if err == nil {
		err = o.readAll(ctx, map[Subject]func(context.Context) error{
			autoScalingGroups: o.readAutoScalingGroups, launchTemplates: o.readLaunchTemplates,
		})
	}
	return o.Observed, cmp.Or(err, ctx.Err())
}

func (o *observer) readAll(ctx context.Context, reads map[Subject]func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for subject, read := range reads {
		group.Go(func() error {
			switch err := read(ctx); {
			case awsapi.Denied(err):
				o.noteUnread(subject, "AWS denied the call")
			case errors.Is(err, awsapi.ErrCapabilitiesUnlisted):
				o.noteUnread(subject, "EKS does not list them in this region")
			case err != nil:
				return fmt.Errorf("reading the %s of cluster %s: %w", subject, o.name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (o *observer) noteUnread(subject Subject, why string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.Unread[subject] = why
}

// describeEach leaves out what has gone since it was listed. If anything else fails, it gives nothing.
func describeEach[Name, Item any](names []Name, listErr error, describe func(Name) (Item, error)) ([]Item, error) {
	if listErr != nil {
		return nil, listErr
	}
	var group errgroup.Group
	group.SetLimit(8)
	found := make([][]Item, len(names))
	for i, name := range names {
		group.Go(func() error {
			item, err := describe(name)
			if err == nil {
				found[i] = []Item{item}
			}
			return awsapi.IgnoreGone(err)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(found...), nil
}

func (o *observer) readFargateProfiles(ctx context.Context) error {
	names, err := o.aws.FargateProfileNames(ctx, o.name)
	o.FargateProfiles, err = describeEach(names, err, func(name string) (*types.FargateProfile, error) {
		return o.aws.FargateProfile(ctx, o.name, name)
	})
	return err
}

func (o *observer) readAddons(ctx context.Context) error {
	names, err := o.aws.AddonNames(ctx, o.name)
	o.Addons, err = describeEach(names, err, func(name string) (*types.Addon, error) {
		return o.aws.Addon(ctx, o.name, name)
	})
	return err
}

func (o *observer) readAccessEntries(ctx context.Context) error {
	if awsapi.AuthenticationMode(o.Cluster) == spec.ConfigMapOnly {
		return nil
	}
	pager := eks.NewListAccessEntriesPaginator(o.aws.EKS, &eks.ListAccessEntriesInput{ClusterName: &o.name})
	principals, err := awsapi.AllPages(ctx, pager,
		func(page *eks.ListAccessEntriesOutput) []string { return page.AccessEntries })
	o.AccessEntries, err = describeEach(principals, err, func(principal string) (entry AccessEntry, err error) {
		if entry.AccessEntry, err = o.aws.AccessEntry(ctx, o.name, principal); err != nil {
			return entry, err
		}
		input := &eks.ListAssociatedAccessPoliciesInput{ClusterName: &o.name, PrincipalArn: &principal}
		entry.Policies, err = awsapi.AllPages(ctx, eks.NewListAssociatedAccessPoliciesPaginator(o.aws.EKS, input),
			func(page *eks.ListAssociatedAccessPoliciesOutput) []types.AssociatedAccessPolicy {
				return page.AssociatedAccessPolicies
			})
		return entry, err
	})
	return err
}

func (o *observer) readAssociations(ctx context.Context) error {
	type summary = types.PodIdentityAssociationSummary
	input := &eks.ListPodIdentityAssociationsInput{ClusterName: &o.name}
	listed, err := awsapi.AllPages(ctx, eks.NewListPodIdentityAssociationsPaginator(o.aws.EKS, input),
		func(page *eks.ListPodIdentityAssociationsOutput) []summary { return page.Associations })
	o.Associations, err = describeEach(listed, err, func(listed summary) (types.PodIdentityAssociation, error) {
		return o.aws.PodIdentityAssociation(ctx, o.name, aws.ToString(listed.AssociationArn))
	})
	return err
}

func (o *observer) readCapabilities(ctx context.Context) error {
	listed, err := o.aws.Capabilities(ctx, o.name)
	o.Capabilities, err = describeEach(listed, err, func(listed types.CapabilitySummary) (*types.Capability, error) {
		return o.aws.Capability(ctx, o.name, aws.ToString(listed.CapabilityName))
	})
	return err
}

func (o *observer) readIdentityProvider(ctx context.Context) error {
	live, err := o.aws.IdentityProviderOf(ctx, o.name)
	if err == nil {
		o.IdentityProvider = &live
	}
	return awsapi.IgnoreGone(err)
}

func (o *observer) readOIDCProvider(ctx context.Context) error {
	issuer := awsapi.OidcIssuer(o.Cluster)
	if issuer == "" {
		return nil
	}
	if _, err := o.aws.Caller(ctx); err != nil { // The ARN needs the account.
		return err
	}
	arn := o.aws.OidcProviderArn(issuer)
	input := &iam.GetOpenIDConnectProviderInput{OpenIDConnectProviderArn: &arn}
	_, err := o.aws.IAM.GetOpenIDConnectProvider(ctx, input)
	if err == nil {
		o.OIDCProviderArn = arn
	}
	return awsapi.IgnoreGone(err)
}
