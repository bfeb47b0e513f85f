package eks

import (
	"cmp"
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// IdentityProvider lets the users of an external OIDC provider into a cluster. Each way has taken over 20 minutes:
// https://github.com/aws/containers-roadmap/issues/1438
var IdentityProvider = lifecycle.Custom[identityProviderArgs, identityProviderState](lifecycle.Info{
	Name: "IdentityProvider", Timeout: 2 * time.Hour,
	Description: "An external OIDC provider for a cluster's users. A cluster has at most one, and EKS cannot edit " +
		"it: a replacement removes the old one first, and its users cannot sign in until the new one is ACTIVE. " +
		"Import it by `<cluster name>:<name>`.",
}, identityProvider{})

type identityProvider struct{}

type identityProviderArgs struct {
	incluster.ClusterRef
	spec.ClusterIdentityProvider
	// Set it to true to take over the cluster's identity provider if it has one with the same settings. Defaults to
	// false. A change replaces nothing.
	Adopt bool `json:"adopt,omitempty"`
}

type identityProviderState struct {
	identityProviderArgs
	lifecycle.CommonState
	// The configuration's ARN.
	Arn string `json:"arn"`
}

func (identityProvider) Validate(op *lifecycle.Op, args identityProviderArgs) prop.Problems {
	return args.Problems(op.Known)
}

func identityProviderStatus(live types.OidcIdentityProviderConfig) awsapi.ObjectStatus {
	return awsapi.ObjectStatus{
		TaggingID: aws.ToString(live.IdentityProviderConfigArn), Status: string(live.Status), Tags: live.Tags,
	}
}

func liveOidcSettings(live types.OidcIdentityProviderConfig) spec.OidcSettings {
	return spec.OidcSettings{
		IssuerURL:      aws.ToString(live.IssuerUrl),
		ClientID:       aws.ToString(live.ClientId),
		UsernameClaim:  aws.ToString(live.UsernameClaim),
		UsernamePrefix: aws.ToString(live.UsernamePrefix),
		GroupsClaim:    aws.ToString(live.GroupsClaim),
		GroupsPrefix:   aws.ToString(live.GroupsPrefix),
		RequiredClaims: live.RequiredClaims,
	}
}

func (s *identityProviderState) object(op *lifecycle.Op) owned.Object {
	return owned.Object{
		Op:            op,
		State:         &s.CommonState,
		What:          "identity provider " + s.Name,
		ID:            s.ClusterName + ":" + s.Name,
		Tag:           op.AWS.TagEKS,
		Operations:    awsapi.OperationsIn(s.ClusterName),
		AdoptExisting: s.Adopt,
		Describe: func(ctx context.Context) (awsapi.ObjectStatus, error) {
			live, err := op.AWS.IdentityProvider(ctx, s.ClusterName, s.Name)
			return identityProviderStatus(live), err
		},
	}
}

func (p identityProvider) Create(ctx context.Context, op *lifecycle.Op, s *identityProviderState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil {
		return err
	}
	if err := s.awaitRemoval(ctx, op); err != nil {
		return err
	}
	outdated, err := s.meetExisting(ctx, op)
	if err == nil && outdated != nil {
		err = outdated.disassociate(ctx, op)
	}
	if err != nil {
		return err
	}
	s.Name = cmp.Or(s.Name, "oidc")
	var started *types.Update
	err = s.object(op).CreateOrReclaim(ctx, s.Tags, func(ctx context.Context, tags map[string]string) (err error) {
		started, err = s.associate(ctx, op, tags)
		return err
	})
	if err == nil && started != nil { // Only the update says why it failed.
		err = s.runUpdate(ctx, op, "associate", func(context.Context) (*types.Update, error) { return started, nil })
	}
	if err != nil {
		return err
	}
	return p.Update(ctx, op, s, s.identityProviderArgs)
}

// associate looks first, since EKS does not document how it refuses a second one.
func (s *identityProviderState) associate(
	ctx context.Context, op *lifecycle.Op, tags map[string]string,
) (*types.Update, error) {
	if _, err := s.object(op).Describe(ctx); !awsapi.Gone(err) {
		return nil, cmp.Or(err, awsapi.ErrExists)
	}
	out, err := op.AWS.EKS.AssociateIdentityProviderConfig(ctx, &eks.AssociateIdentityProviderConfigInput{
		ClusterName: &s.ClusterName,
		Tags:        tags,
		Oidc: &types.OidcIdentityProviderConfigRequest{
			IdentityProviderConfigName: &s.Name,
			IssuerUrl:                  &s.IssuerURL,
			ClientId:                   &s.ClientID,
			UsernameClaim:              awsapi.NilIfZero(s.UsernameClaim),
			UsernamePrefix:             awsapi.NilIfZero(s.UsernamePrefix),
			GroupsClaim:                awsapi.NilIfZero(s.GroupsClaim),
			GroupsPrefix:               awsapi.NilIfZero(s.GroupsPrefix),
			RequiredClaims:             s.RequiredClaims,
		},
	})
	return awsapi.OrZero(out).Update, err
}

// runUpdate takes its turn among the cluster's updates.
func (s *identityProviderState) runUpdate(
	ctx context.Context, op *lifecycle.Op, verb string, start func(context.Context) (*types.Update, error),
) error {
	where := eks.DescribeUpdateInput{Name: &s.ClusterName}
	return op.AWS.RunEKSUpdate(ctx, verb+" "+s.object(op).What, where, start)
}

func (identityProvider) Import(id string, s *identityProviderState) error {
	return s.ParseImportID(id, "name", &s.Name)
}

func (identityProvider) Read(ctx context.Context, op *lifecycle.Op, s *identityProviderState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil {
		return err
	}
	live, err := op.AWS.IdentityProvider(ctx, s.ClusterName, s.Name)
	if err == nil {
		s.Arn, s.OidcSettings = aws.ToString(live.IdentityProviderConfigArn), liveOidcSettings(live)
		s.Tags = owned.RefreshOwnTags(op, &s.CommonState, live.Tags, s.Tags)
	}
	return err
}

func (identityProvider) NeedsRecreate(ctx context.Context, op *lifecycle.Op, s *identityProviderState) (bool, error) {
	return s.object(op).NeedsRecreate(ctx)
}

func (identityProvider) AdjustDiff(
	ctx context.Context, op *lifecycle.Op, s *identityProviderState, _ identityProviderArgs, diff *lifecycle.Diff,
) error {
	diff.DeleteBeforeReplace = diff.Replaces() && !diff.Changed(prop.ClusterName, prop.ClusterIdentifier)
	if diff.DeleteBeforeReplace && op.InProgram() {
		report.Warn(ctx, "EKS cannot edit %s, so it is removed and then added again. Its users cannot sign in during "+
			"those two cluster updates, each of which can take half an hour. IAM principals still can",
			s.object(op).What)
	}
	return nil
}

func (identityProvider) Update(
	ctx context.Context, op *lifecycle.Op, s *identityProviderState, want identityProviderArgs,
) (err error) {
	s.Arn, err = s.object(op).AwaitIdleAndSyncTags(ctx, s.Tags, want.Tags)
	return err
}

// Delete spares a teardown the cluster update. An identity provider is not among what must go before its cluster.
// https://docs.aws.amazon.com/eks/latest/APIReference/API_DeleteCluster.html
func (identityProvider) Delete(ctx context.Context, op *lifecycle.Op, s *identityProviderState) error {
	return s.IfClusterExists(ctx, op, func(cluster *types.Cluster) error {
		if incluster.FateOf(ctx, op, cluster, fate.StandaloneResource) == fate.Stays {
			return s.disassociate(ctx, op)
		}
		live, err := awsapi.RetryNotFound(ctx, s.object(op).ReadIfStillOwned)
		if err == nil { // If the destroy is abandoned, `up` reclaims it.
			err = s.object(op).TagAsPending(ctx, live)
		}
		return awsapi.IgnoreGone(err)
	})
}

func (s *identityProviderState) disassociate(ctx context.Context, op *lifecycle.Op) error {
	return s.object(op).Remove(ctx, func(ctx context.Context, _ awsapi.ObjectStatus) error {
		return s.runUpdate(ctx, op, "disassociate", func(ctx context.Context) (*types.Update, error) {
			out, err := op.AWS.EKS.DisassociateIdentityProviderConfig(ctx, &eks.DisassociateIdentityProviderConfigInput{
				ClusterName:            &s.ClusterName,
				IdentityProviderConfig: awsapi.OidcConfig(s.Name),
			})
			return awsapi.OrZero(out).Update, err
		})
	})
}
