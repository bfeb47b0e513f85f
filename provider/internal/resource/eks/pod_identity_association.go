package eks

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// PodIdentityAssociation gives a service account's pods a role.
var PodIdentityAssociation = lifecycle.Custom[associationArgs, associationState](lifecycle.Info{
	Name: "PodIdentityAssociation",
	Description: "Gives a role to the pods of a service account, from their next start. " +
		"Import it by `<cluster name>:<namespace>/<service account>`.",
}, association{})

type association struct{}

type associationArgs struct {
	incluster.ClusterRef
	// The service account's namespace.
	Namespace string `json:"namespace" is:"replaces,identity" form:"namespace"`
	// The service account's name. It need not exist yet.
	ServiceAccount string `json:"serviceAccount" is:"replaces,identity" form:"objectName"`
	// A role that trusts pods.eks.amazonaws.com. It changes in place.
	RoleArn string `json:"roleArn" form:"role"`
	spec.PodIdentitySession
	// Set it to true to take over the service account's association if it has one, unless that is an add-on's. It keeps
	// its target role and session settings unless they are given. Defaults to false. A change replaces nothing.
	Adopt bool `json:"adopt,omitempty"`
	// Tags for the association. Defaults to none. They change in place.
	Tags map[string]string `json:"tags,omitempty" is:"tags" keys:"tag" form:"tagValue" max:"45"`
}

type associationState struct {
	associationArgs
	lifecycle.CommonState
	// The association's ARN.
	Arn string `json:"arn"`
	// What EKS sends as sts:ExternalId when it assumes the target role, for that role's trust policy.
	ExternalID string `json:"externalId,omitempty" is:"volatile"`
}

func (association) Validate(op *lifecycle.Op, args associationArgs) prop.Problems {
	return args.Problems(op.Known)
}

func (s *associationState) describe(ctx context.Context, op *lifecycle.Op) (types.PodIdentityAssociation, error) {
	return op.AWS.AssociationOf(ctx, s.ClusterName, s.Namespace, s.ServiceAccount)
}

func (s *associationState) object(op *lifecycle.Op) owned.Object {
	account := s.Namespace + "/" + s.ServiceAccount
	return owned.Object{
		Op:    op,
		State: &s.CommonState,
		What:  "the Pod Identity association of " + account,
		ID:    s.ClusterName + ":" + account,
		Tag:   op.AWS.TagEKS,
		Describe: func(ctx context.Context) (awsapi.ObjectStatus, error) {
			live, err := s.describe(ctx, op)
			return activeStatus(live.AssociationArn, live.Tags), err
		},
	}
}

func (a association) Create(ctx context.Context, op *lifecycle.Op, s *associationState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil {
		return err
	}
	if err := s.declare(ctx, op, true); err != nil {
		return err
	}
	if adopted, err := s.adoptExisting(ctx, op); err != nil {
		return err
	} else if adopted {
		return a.Update(ctx, op, s, s.associationArgs)
	}
	begun := time.Now()
	err := s.object(op).CreateOrReclaim(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		_, err := op.AWS.EKS.CreatePodIdentityAssociation(ctx, &eks.CreatePodIdentityAssociationInput{
			ClusterName:        &s.ClusterName,
			Namespace:          &s.Namespace,
			ServiceAccount:     &s.ServiceAccount,
			RoleArn:            &s.RoleArn,
			TargetRoleArn:      awsapi.NilIfZero(s.TargetRoleArn),
			Policy:             awsapi.NilIfZero(compactPolicy(s.SessionPolicy)),
			DisableSessionTags: awsapi.NilIfZero(s.DisableSessionTags),
			Tags:               tags,
		})
		if awsapi.AlreadyExists(err) {
			return s.releaseFromAddon(ctx, op, begun, err)
		}
		return err
	})
	if err != nil {
		return err
	}
	return a.Update(ctx, op, s, s.associationArgs)
}

// mayAdopt is false for a replacement, which would take the association of another service account with no word in the
// preview, and for one that another resource of the stack holds.
func (s *associationState) mayAdopt(op *lifecycle.Op, existing types.PodIdentityAssociation) bool {
	relation := owned.Claimant(op, "").Classify(existing.Tags)
	return s.Adopt && !op.InState() && relation != ownership.OfAnotherResource &&
		(!op.ReplacedOnRequest() || relation == ownership.Predecessor)
}

// adoptExisting leaves an add-on's association alone, since EKS deletes that with the add-on.
func (s *associationState) adoptExisting(ctx context.Context, op *lifecycle.Op) (bool, error) {
	if !s.Adopt {
		return false, nil
	}
	existing, err := s.describe(ctx, op)
	if awsapi.IgnoreGone(err) != nil || awsapi.OwningAddon(existing) != "" || !s.mayAdopt(op, existing) {
		return false, awsapi.IgnoreGone(err)
	}
	adopted, err := s.object(op).AdoptForeign(ctx)
	if adopted {
		session := liveSession(existing)
		lifecycle.CopyNonZeroFields(&session, s.PodIdentitySession)
		s.PodIdentitySession = session
	}
	return adopted, err
}

func (association) CheckNameAvailable(ctx context.Context, op *lifecycle.Op, s *associationState) error {
	existing, err := s.describe(ctx, op)
	if err == nil && awsapi.OwningAddon(existing) != "" {
		_, err := checkReleasable(ctx, op, existing)
		return err
	}
	o := s.object(op)
	o.AdoptExisting = s.mayAdopt(op, existing)
	return o.CheckNameAvailable(ctx)
}

func (association) AdjustDiff(
	ctx context.Context, op *lifecycle.Op, _ *associationState, want associationArgs, diff *lifecycle.Diff,
) error {
	if !op.InProgram() {
		return nil
	}
	return want.declare(ctx, op, diff.Replaces())
}

func (association) Preview(ctx context.Context, op *lifecycle.Op, s *associationState, want associationArgs) error {
	if s != nil && s.ExternalID != "" && !op.Changes(prop.TargetRoleArn) {
		op.KeepOutputKnown(prop.ExternalID)
	}
	if s != nil {
		return nil
	}
	return want.declare(ctx, op, true)
}

func (association) Import(id string, s *associationState) error {
	var account string
	err := s.ParseImportID(id, "namespace>/<service account", &account)
	s.Namespace, s.ServiceAccount, _ = strings.Cut(account, "/")
	return err
}

func (association) Read(ctx context.Context, op *lifecycle.Op, s *associationState) error {
	if _, err := s.ReadCluster(ctx, op); err != nil {
		return err
	}
	live, err := s.describe(ctx, op)
	if err == nil {
		s.Arn = aws.ToString(live.AssociationArn)
		s.RoleArn, s.PodIdentitySession = aws.ToString(live.RoleArn), liveSession(live)
		s.ExternalID = aws.ToString(live.ExternalId)
		s.Tags = owned.RefreshOwnTags(op, &s.CommonState, live.Tags, s.Tags)
	}
	return err
}

func (association) NeedsRecreate(ctx context.Context, op *lifecycle.Op, s *associationState) (bool, error) {
	return s.object(op).NeedsRecreate(ctx)
}

func (association) Update(
	ctx context.Context, op *lifecycle.Op, s *associationState, want associationArgs,
) (err error) {
	if s.Arn, err = s.object(op).AwaitIdleAndSyncTags(ctx, s.Tags, want.Tags); err != nil {
		return err
	}
	live, err := awsapi.RetryNotFound(ctx, func(ctx context.Context) (types.PodIdentityAssociation, error) {
		return s.describe(ctx, op)
	})
	if err != nil {
		return err
	}
	s.ExternalID = aws.ToString(live.ExternalId)
	return s.updateRoleAndSession(ctx, op, live, want)
}

func (association) Delete(ctx context.Context, op *lifecycle.Op, s *associationState) error {
	o := s.object(op)
	o.Describe = func(ctx context.Context) (awsapi.ObjectStatus, error) {
		live, err := s.describe(ctx, op)
		// One that an add-on or another tool has made in its place has no claim on it to tell by.
		if err == nil && s.Arn != "" && *live.AssociationArn != s.Arn && !op.Stack().Owns(live.Tags) {
			err = awsapi.ErrGone
		}
		return activeStatus(live.AssociationArn, live.Tags), err
	}
	return s.IfClusterExists(ctx, op, func(*types.Cluster) error {
		err := o.Remove(ctx, func(ctx context.Context, live awsapi.ObjectStatus) error {
			return op.AWS.DeleteAssociation(ctx, s.ClusterName, live.TaggingID)
		})
		if err != nil {
			return err
		}
		return s.handOverToAddon(ctx, op)
	})
}
