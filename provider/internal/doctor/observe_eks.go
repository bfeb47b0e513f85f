package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/eksready/pulumi-eksready/provider/internal/authority"
	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

// eksFacts are of the control plane and its children, less compute.
type eksFacts struct {
	addons       []*addon
	capabilities map[string]awsapi.ObjectStatus
	authorities  authority.Authorities
	// insights are those that do not pass.
	insights []ekstypes.Insight
	support  ekstypes.ClusterVersionInformation
	// newest means that EKS is known to offer no later version.
	newest      bool
	clusterRole *role
	obstacles   []sweep.Obstacle
}

type addon struct {
	*ekstypes.Addon
	// offered and offeredNext are its versions for this Kubernetes version and the next. Empty is not known.
	offered, offeredNext []string
	// roles are read only if it is unhealthy, as is whether IAM lacks the cluster's OIDC provider.
	roles          []addonRole
	noOIDCProvider bool
}

type addonRole struct {
	*role
	podIdentity bool
}

func (f *facts) nextVersion() string { return fmt.Sprint("1.", spec.Minor(f.version())+1) }

func (o *observer) readEKS(ctx context.Context) {
	together(
		func() { o.readAddons(ctx) },
		func() { o.readInsights(ctx) },
		func() { o.clusterRole = o.readRole(ctx, aws.ToString(o.cluster.RoleArn)) },
		func() {
			var err error
			o.capabilities, err = o.aws.CapabilityStatuses(ctx, o.name())
			o.saw(ctx, "capabilities", "eks:ListCapabilities", err)
		},
		func() {
			if o.cluster.CertificateAuthority == nil || o.cluster.OutpostConfig != nil {
				return
			}
			var err error
			o.authorities, err = authority.Cluster{AWS: o.aws, Live: o.cluster}.Read(ctx)
			o.saw(ctx, "certificate authorities", "eks:ListCertificateAuthorities", err)
		},
		func() {
			versions, _, err := o.aws.ClusterVersions(ctx)
			if err == nil && len(versions) > 0 {
				o.newest = !slices.Contains(versions, o.nextVersion())
				o.support, err = o.aws.ClusterVersion(ctx, o.version())
			}
			o.saw(ctx, "the versions on offer", "eks:DescribeClusterVersions", err)
		},
	)
}

func (o *observer) readAddons(ctx context.Context) {
	names, err := o.aws.AddonNames(ctx, o.name())
	o.saw(ctx, "add-ons", "eks:ListAddons", err)
	forEach(names, func(name string) {
		live, err := o.aws.Addon(ctx, o.name(), name)
		if awsapi.Gone(err) || !o.saw(ctx, "add-on "+name, "eks:DescribeAddon", err) {
			return
		}
		a := &addon{Addon: live}
		offered := func(version string) []string {
			versions, _, err := o.aws.AddonVersions(ctx, name, version)
			if awsapi.Invalid(err) { // EKS has no such version yet, or no longer.
				return nil
			}
			o.saw(ctx, "the versions of add-ons", "eks:DescribeAddonVersions", err)
			return versions
		}
		together(
			func() { a.offered = offered(o.version()) },
			func() { a.offeredNext = offered(o.nextVersion()) },
			func() { o.readAddonRoles(ctx, a) },
		)
		o.locked(func() { o.addons = append(o.addons, a) })
	})
	slices.SortFunc(o.addons, func(a, b *addon) int { return strings.Compare(*a.AddonName, *b.AddonName) })
}

// readAddonRoles includes the CNI's, since EKS does not see the pods of a DaemonSet fail.
func (o *observer) readAddonRoles(ctx context.Context, a *addon) {
	if a.Status == ekstypes.AddonStatusActive && *a.AddonName != spec.VpcCni {
		return
	}
	for _, arn := range a.PodIdentityAssociations {
		association, err := o.aws.PodIdentityAssociation(ctx, o.name(), arn)
		if !awsapi.Gone(err) && o.saw(ctx, "the roles of add-ons", "eks:DescribePodIdentityAssociation", err) {
			a.roles = append(a.roles, addonRole{o.readRole(ctx, aws.ToString(association.RoleArn)), true})
		}
	}
	if arn := aws.ToString(a.ServiceAccountRoleArn); arn != "" && len(a.PodIdentityAssociations) == 0 {
		a.roles = append(a.roles, addonRole{o.readRole(ctx, arn), false})
		provider := o.aws.OidcProviderArn(awsapi.OidcIssuer(o.cluster))
		input := &iam.GetOpenIDConnectProviderInput{OpenIDConnectProviderArn: &provider}
		_, err := o.aws.IAM.GetOpenIDConnectProvider(ctx, input)
		a.noOIDCProvider = awsapi.Gone(err)
		o.saw(ctx, "the OIDC provider", "iam:GetOpenIDConnectProvider", awsapi.IgnoreGone(err))
	}
}

// readInsights takes them as they are, since a refresh is a write.
func (o *observer) readInsights(ctx context.Context) {
	listed, err := o.aws.Insights(ctx, o.name(), ekstypes.InsightsFilter{
		Statuses: []ekstypes.InsightStatusValue{ekstypes.InsightStatusValueError, ekstypes.InsightStatusValueWarning},
	})
	o.saw(ctx, "insights", "eks:ListInsights", err)
	forEach(listed, func(summary ekstypes.InsightSummary) {
		insight := ekstypes.Insight{
			Name: summary.Name, Category: summary.Category, KubernetesVersion: summary.KubernetesVersion,
			InsightStatus: summary.InsightStatus, LastRefreshTime: summary.LastRefreshTime,
		}
		out, err := o.aws.EKS.DescribeInsight(ctx,
			&eks.DescribeInsightInput{ClusterName: o.cluster.Name, Id: summary.Id})
		if o.saw(ctx, "the details of insights", "eks:DescribeInsight", err) && out.Insight != nil {
			insight = *out.Insight
		}
		o.locked(func() { o.insights = append(o.insights, insight) })
	})
}

func (o *observer) readObstacles(ctx context.Context, timeout time.Duration) {
	if o.vpc() == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var err error
	o.obstacles, err = sweep.Obstacles(ctx, o.aws, o.cluster, o.listInstances)
	o.saw(ctx, "what a destroy would leave", "the permissions of `eksready leftovers`", err)
}
