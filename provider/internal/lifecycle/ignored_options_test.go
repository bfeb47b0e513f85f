package lifecycle

import (
	"testing"

	p "github.com/pulumi/pulumi-go-provider"

	"github.com/eksready/pulumi-eksready/provider/internal/stub"
)

func TestOptionsWithNoEffectOnAComponentAreWarnedOf(t *testing.T) {
	protect := true
	for want, req := range map[string]p.ConstructRequest{
		"ignoreChanges (version, tags.team)":   {IgnoreChanges: []string{"version", "tags.team"}},
		"replaceOnChanges (*)":                 {ReplaceOnChanges: []string{"*"}},
		"additionalSecretOutputs (kubeconfig)": {AdditionalSecretOutputs: []string{"kubeconfig"}},
		"":                                     {Protect: &protect, IgnoreChanges: []string{}},
	} {
		ctx, warned := stub.WithWarnings(t)
		warnOfIgnoredOptions(ctx, req)
		stub.AssertSays(t, warned.String(), want)
	}
}
