package eks

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

func (a associationArgs) account() runstate.ServiceAccount {
	return runstate.ServiceAccount{Cluster: a.ClusterName, Namespace: a.Namespace, Name: a.ServiceAccount}
}

// declare tells the run that the program has this association.
func (a associationArgs) declare(ctx context.Context, op *lifecycle.Op, changes bool) error {
	if !op.Known(prop.ClusterName) || !op.Known(prop.Namespace) || !op.Known(prop.ServiceAccount) {
		return nil
	}
	if a.Adopt {
		name := a.Namespace + "/" + a.ServiceAccount
		object := runstate.Adoptable{Cluster: a.ClusterName, Kind: "association", Name: name}
		if err := owned.ReserveAdoption(op, object); err != nil {
			return prop.ServiceAccount.Errorf("%w", err)
		}
	}
	return declareAssociation(ctx, op, a.account(), func(wanted *runstate.Association) {
		wanted.Resource, wanted.Changes = op.URN.Name(), wanted.Changes || changes
	})
}

// checkReleasable refuses to take the place of an add-on's association, unless that is the stack's own. It gives the
// add-on, or nil if that is gone.
func checkReleasable(
	ctx context.Context, op *lifecycle.Op, existing types.PodIdentityAssociation,
) (*types.Addon, error) {
	owner, err := liveOwner(ctx, op, existing)
	switch {
	case err != nil:
		return nil, err
	case owner == nil && !hasRoleOfStack(ctx, op, existing):
		return nil, errors.New(awsapi.AssociationInTheWay(existing))
	case owner != nil && (!op.Stack().Owns(owner.Tags) || op.Command().Targeted):
		// A run with targets may never look at the add-on, which the program could still give a role.
		return nil, prop.ServiceAccount.Errorf("%s/%s has a Pod Identity association from the add-on %s, and can "+
			"have only one. Take the role from the add-on first",
			*existing.Namespace, *existing.ServiceAccount, *owner.AddonName)
	}
	return owner, nil
}

// addonDeclarationDelay lets the engine get to an add-on that the association does not depend on.
const addonDeclarationDelay = 10 * time.Second

// releaseFromAddon answers EKS's refusal to make a second association. The engine deletes an add-on that the program
// has dropped only at the end of the run, so its association must go ahead of it.
func (s *associationState) releaseFromAddon(
	ctx context.Context, op *lifecycle.Op, begun time.Time, refusal error,
) error {
	existing, err := s.describe(ctx, op)
	if err != nil || awsapi.OwningAddon(existing) == "" {
		return refusal
	}
	if err := s.declare(ctx, op, true); err != nil {
		return err
	}
	owner, err := checkReleasable(ctx, op, existing)
	switch {
	case err != nil:
	case owner == nil:
		err = awsapi.IgnoreGone(op.AWS.DeleteAssociation(ctx, s.ClusterName, *existing.AssociationArn))
	case time.Since(begun) > addonDeclarationDelay:
		err = setAddonAssociation(ctx, op, *owner.AddonName, s.account(), "")
	}
	if err != nil {
		return err
	}
	return wait.NotYet("the add-on %s still has one", awsapi.OwningAddon(existing))
}

// handOverToAddon gives an add-on the association that it could not have while this one existed.
func (s *associationState) handOverToAddon(ctx context.Context, op *lifecycle.Op) error {
	wanted := op.Run.Associations.Get(s.account())
	if wanted.AddonRoleArn == "" {
		return nil
	}
	report.Info(ctx, "the service account %s passes to the add-on %s", s.account(), wanted.Addon)
	return setAddonAssociation(ctx, op, wanted.Addon, s.account(), wanted.AddonRoleArn)
}
