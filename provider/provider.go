// Package provider is the eksready Pulumi provider.
package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/eksready/pulumi-eksready/provider/internal/cli"
	"github.com/eksready/pulumi-eksready/provider/internal/component"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/ec2"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/eks"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/iam"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/kubernetes"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/logs"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/nodes"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/ordering"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/sqs"
)

// Version is set by the linker.
var Version = "0.0.0-dev"

// New assembles the provider.
func New() p.Provider {
	return lifecycle.Provider(metadata(),
		component.Cluster,
		component.NodeGroup,
		component.ServiceAccountRole,

		eks.ControlPlane,
		eks.Rollback,
		eks.Addon,
		nodes.ManagedNodeGroup,
		nodes.SelfManagedNodeGroup,
		nodes.Canary,
		nodes.FargateProfile,
		eks.AccessEntry,
		eks.PodIdentityAssociation,
		eks.IdentityProvider,
		eks.Capability,

		ordering.Preflight,
		ordering.Barrier,
		ordering.StaySignal,
		ordering.Prune,
		ordering.TeardownGuard,
		ordering.Sweep,
		ordering.WorkloadDrain,

		kubernetes.Manifest,
		kubernetes.Namespace,
		kubernetes.AwsAuth,

		iam.Role,
		iam.InstanceProfile,
		iam.OidcProvider,
		ec2.LaunchTemplate,
		ec2.PlacementGroup,
		ec2.SecurityGroup,
		sqs.InterruptionQueue,
		logs.LogGroup,

		eks.GetKubeconfig,
		ordering.GetLeftovers,
	)
}

// Main runs the Pulumi plugin, or the command eksready if that is what the command line asks for.
func Main() {
	if cli.IsCommand(os.Args) {
		os.Exit(RunCommand(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25) // The plugin mostly waits, so memory is dearer than CPU time.
	}
	if err := lifecycle.Serve(Version, New()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// RunCommand runs the command eksready, and returns its exit status.
func RunCommand(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return cli.Run(ctx, Version, args, stdout, stderr)
}

func metadata() schema.PackageSpec {
	const module = "github.com/eksready/pulumi-eksready"
	type settings = map[string]any
	language := map[string]schema.RawMessage{}
	for name, options := range map[string]settings{
		"nodejs": {"packageName": "@eksready/pulumi-eksready", "respectSchemaVersion": true},
		"python": {
			"packageName": "pulumi_eksready", "respectSchemaVersion": true, "pyproject": settings{"enabled": true},
		},
		"csharp": {
			"rootNamespace":        "EksReady",
			"namespaces":           settings{lifecycle.Package: "Eks"},
			"packageReferences":    settings{"Pulumi": "[3.76.1,4)"},
			"respectSchemaVersion": true,
		},
		"java": {
			"basePackage":  "io.eksready",
			"dependencies": settings{"com.pulumi:pulumi": "1.20.0"},
		},
		"go": {
			"importBasePath":                 module + "/sdk/go/eksready",
			"respectSchemaVersion":           true,
			"generateResourceContainerTypes": true,
			"generateExtraInputTypes":        true,
		},
	} {
		language[name], _ = json.Marshal(options) // Literals always encode.
	}
	return schema.PackageSpec{
		Name:        lifecycle.Package,
		Version:     Version,
		DisplayName: "EKS Ready",
		Description: "Amazon EKS clusters that work when `pulumi up` returns, " +
			"and leave nothing when `pulumi destroy` returns.",
		Keywords:   []string{"pulumi", "aws", "eks", "kubernetes", "category/cloud", "kind/component"},
		Publisher:  "eksready",
		License:    "Apache-2.0",
		Homepage:   "https://" + module,
		Repository: "https://" + module,
		Language:   language,
	}
}
