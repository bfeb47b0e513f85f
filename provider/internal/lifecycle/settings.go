package lifecycle

import (
	"context"
	"reflect"
	"sync"

	p "github.com/pulumi/pulumi-go-provider"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func checkConfig(_ context.Context, req p.CheckRequest) (p.CheckResponse, error) {
	response := p.CheckResponse{Inputs: req.Inputs}
	for _, problem := range shape.Validate(reflect.TypeFor[spec.Settings](), req.Inputs.Delete("version", "pluginDownloadURL")) {
		response.Failures = append(response.Failures, p.CheckFailure{Property: problem.Path, Reason: problem.Reason})
	}
	return response, nil
}

// diffConfig never asks for a replacement. The framework's own does for any change, and would take every cluster along.
func diffConfig(_ context.Context, req p.DiffRequest) (p.DiffResponse, error) {
	old := req.OldInputs
	if old.Len() == 0 {
		old = req.State
	}
	response := (&Diff{changes: shape.Diff(reflect.TypeFor[spec.Settings](), old, req.Inputs)}).response()
	if !old.Get("version").Equals(req.Inputs.Get("version")) {
		response.HasChanges, response.DetailedDiff["version"] = true, p.PropertyDiff{Kind: p.Update}
	}
	return response, nil
}

func (h *host) configure(ctx context.Context, req p.ConfigureRequest) error {
	settings, err := shape.Decode[spec.Settings](req.Args)
	if err != nil {
		return err
	}
	h.rawSettings = req.Args
	h.session = sync.OnceValues(func() (*awsapi.Session, error) { return awsapi.Connect(context.WithoutCancel(ctx), settings) })
	return nil
}

// secretIdentity reports whether the settings that a kubeconfig repeats hold a secret.
func (h *host) secretIdentity() bool {
	return h.rawSettings.Delete("defaultTags", "allowedAccountIds").HasSecrets()
}
