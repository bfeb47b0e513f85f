package lifecycle

import (
	"context"
	"reflect"
	"strconv"
	"sync"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func checkConfig(_ context.Context, req p.CheckRequest) (p.CheckResponse, error) {
	inputs := req.Inputs
	for _, setting := range []prop.Path{prop.AllowedAccountIDs, prop.DefaultTags, prop.AssumeRole} {
		if given, ok := inputs.GetOk(setting.String()); ok {
			inputs = inputs.Set(setting.String(), asText(given))
		}
	}
	response := p.CheckResponse{Inputs: inputs}
	ours := inputs.Delete("version", "pluginDownloadURL") // The engine adds these.
	for _, problem := range shape.Validate(reflect.TypeFor[spec.Settings](), ours) {
		response.Failures = append(response.Failures, p.CheckFailure{Property: problem.Path, Reason: problem.Reason})
	}
	return response, nil
}

// asText undoes `pulumi config set --path`, which stores an account id as a number and the tag value true as a boolean.
func asText(v property.Value) property.Value {
	switch {
	case v.IsNumber():
		return property.WithGoValue(v, strconv.FormatFloat(v.AsNumber(), 'f', -1, 64))
	case v.IsBool():
		return property.WithGoValue(v, strconv.FormatBool(v.AsBool()))
	case v.IsArray():
		items := v.AsArray().AsSlice()
		for i := range items {
			items[i] = asText(items[i])
		}
		return property.WithGoValue(v, items)
	case v.IsMap():
		entries := v.AsMap().AsMap()
		for key := range entries {
			entries[key] = asText(entries[key])
		}
		return property.WithGoValue(v, entries)
	}
	return v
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

func (h *providerState) configure(ctx context.Context, req p.ConfigureRequest) error {
	settings, err := shape.Decode[spec.Settings](req.Args)
	if err != nil {
		return err
	}
	h.rawSettings = req.Args
	given, _ := ctx.Value(identityKey{}).(stackIdentity)
	h.run.setStackIdentity(given)
	h.session = sync.OnceValues(func() (*awsapi.Session, error) {
		session, err := awsapi.Connect(context.WithoutCancel(ctx), settings)
		if err == nil {
			session.Answers = h.run.answers()
		}
		return session, err
	})
	return nil
}

// hasSecretKubeconfigSettings reports whether the settings that a kubeconfig repeats hold a secret.
func (h *providerState) hasSecretKubeconfigSettings() bool {
	return h.rawSettings.Delete(prop.DefaultTags.String(), prop.AllowedAccountIDs.String()).HasSecrets()
}
