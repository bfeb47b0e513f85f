package provider_test

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider"
)

func packageSpec(t *testing.T) (pkg schema.PackageSpec) {
	response, err := provider.New().GetSchema(t.Context(), p.GetSchemaRequest{})
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(response.Schema), &pkg))
	require.NotEmpty(t, pkg.Resources)
	return pkg
}

func TestEverythingInTheSchemaIsDescribed(t *testing.T) {
	pkg := packageSpec(t)
	described := func(owner, description string, groups ...map[string]schema.PropertySpec) {
		assert.NotEmpty(t, description, owner)
		for _, properties := range groups {
			for name, property := range properties {
				// The sentences that tags add start with a space.
				assert.Regexp(t, `^\S`, property.Description, "%s.%s", owner, name)
			}
		}
	}
	described("provider", pkg.Provider.Description, pkg.Provider.InputProperties)
	for token, spec := range pkg.Resources {
		described(token, spec.Description, spec.InputProperties, spec.Properties)
	}
	for token, spec := range pkg.Functions {
		described(token, spec.Description, spec.Inputs.Properties, spec.ReturnType.ObjectTypeSpec.Properties)
	}
	for token, spec := range pkg.Types {
		described(token, spec.Description, spec.Properties)
	}
}

// Whole words and phrases, or "controller" would pass for "roll", and "the default VPC" for a default.
const (
	saysItsDefault = `\b(Defaults to|[Bb]y default|[Tt]he default is|has a default|the defaults|` +
		`required|It is needed)\b`
	saysWhatAChangeDoes = `\b([Cc]hanges?|replaces|rolls|in place|upgrades)\b`
)

func TestEveryInputSaysItsDefaultAndWhatAChangeDoes(t *testing.T) {
	pkg := packageSpec(t)
	var check func(owner string, inputs map[string]schema.PropertySpec, required []string)
	check = func(owner string, inputs map[string]schema.PropertySpec, required []string) {
		for name, input := range inputs {
			if !slices.Contains(required, name) {
				assert.Regexp(t, saysItsDefault, input.Description, "%s.%s", owner, name)
			}
			assert.Regexp(t, saysWhatAChangeDoes, input.Description, "%s.%s", owner, name)
			element := cmp.Or(input.Items, input.AdditionalProperties, &input.TypeSpec)
			nested := pkg.Types[strings.TrimPrefix(element.Ref, "#/types/")]
			check(owner+"."+name, nested.Properties, nested.Required)
		}
	}
	check("provider", pkg.Provider.InputProperties, nil)
	for token, spec := range pkg.Resources {
		check(token, spec.InputProperties, spec.RequiredInputs)
	}
}

func TestWhatDecidesAClustersChildrenIsPlain(t *testing.T) {
	pkg := packageSpec(t)
	inputs := pkg.Resources["eksready:index:Cluster"].InputProperties
	for _, name := range []string{"addons", "nodeGroups", "fargateProfiles"} {
		assert.True(t, inputs[name].Plain && inputs[name].AdditionalProperties.Plain, name)
	}
	assert.True(t, pkg.Types["eksready:index:ClusterAddon"].Properties["enabled"].Plain)
	assert.False(t, inputs["subnetIds"].Plain)
}

func TestNoMemberIsCalledAsItsClassInCSharp(t *testing.T) {
	pkg := packageSpec(t)
	check := func(token string, properties map[string]schema.PropertySpec) {
		for name, property := range properties {
			member := struct{ Name string }{strings.ToUpper(name[:1]) + name[1:]}
			if settings, ok := property.Language["csharp"]; ok {
				require.NoError(t, json.Unmarshal(settings, &member))
			}
			class := strings.TrimPrefix(token, "eksready:index:")
			assert.NotContains(t, []string{class, class + "Args"}, member.Name, token)
		}
	}
	for token, spec := range pkg.Resources {
		check(token, spec.Properties)
		check(token, spec.InputProperties)
	}
	for token, spec := range pkg.Types {
		check(token, spec.Properties)
	}
}
