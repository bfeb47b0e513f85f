package iam

import (
	"context"

	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
)

func (oidcProvider) PreviewAdoption(ctx context.Context, op *lifecycle.Op, s *oidcProviderState) error {
	if !s.Adopt || s.Issuer == "" {
		return nil
	}
	return s.object(op).NoteAdoption(ctx, s.ClusterName, impact.AdoptedOidcProvider, s.Issuer, nil)
}
