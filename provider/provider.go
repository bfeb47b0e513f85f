// Package provider is the eksready Pulumi provider.
package provider

import (
	"encoding/json"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/eksready/pulumi-eksready/provider/internal/component"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/resources"
)

// Version is set by the linker.
var Version = "0.0.0-dev"

// New assembles the provider.
func New() p.Provider {
	return lifecycle.Provider(metadata(),
		component.Cluster,
		component.NodeGroup,
		component.ServiceAccountRole,

		resources.ControlPlane,
		resources.Addon,
		resources.ManagedNodeGroup,
		resources.FargateProfile,
		resources.AccessEntry,
		resources.PodIdentityAssociation,

		resources.Preflight,
		resources.Barrier,
		resources.StaySignal,
		resources.TeardownGuard,
		resources.Sweep,
		resources.WorkloadDrain,

		resources.Manifest,
		resources.Namespace,

		resources.Role,
		resources.OidcProvider,
		resources.LaunchTemplate,
		resources.PlacementGroup,
		resources.SecurityGroup,
		resources.InterruptionQueue,
		resources.LogGroup,

		resources.GetKubeconfig,
		resources.GetLeftovers,
	)
}

// Serve runs the provider as a Pulumi plugin.
func Serve() error { return lifecycle.Serve(Version, New()) }

func metadata() schema.PackageSpec {
	const module = "github.com/eksready/pulumi-eksready"
	type settings = map[string]any
	language := map[string]schema.RawMessage{}
	for name, options := range map[string]settings{
		"nodejs": {"packageName": "@eksready/pulumi-eksready", "respectSchemaVersion": true},
		"python": {"packageName": "pulumi_eksready", "respectSchemaVersion": true, "pyproject": settings{"enabled": true}},
		"go": {"importBasePath": module + "/sdk/go/eksready", "respectSchemaVersion": true, "generateResourceContainerTypes": true,
			"generateExtraInputTypes": true},
	} {
		language[name], _ = json.Marshal(options) // Literals always encode.
	}
	return schema.PackageSpec{
		Name:        lifecycle.Package,
		Version:     Version,
		DisplayName: "EKS Ready",
		Description: "Amazon EKS clusters that work when `pulumi up` returns, and leave nothing when `pulumi destroy` returns.",
		Keywords:    []string{"pulumi", "aws", "eks", "kubernetes", "category/cloud", "kind/component"},
		Publisher:   "eksready",
		License:     "Apache-2.0",
		Homepage:    "https://" + module,
		Repository:  "https://" + module,
		Language:    language,
	}
}
