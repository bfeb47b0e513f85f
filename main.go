// Command pulumi-eksready is the plugin as Pulumi builds it from source: beside PulumiPlugin.yaml, and with no linker
// flag to give it a version. Releases are built from provider/cmd.
package main

import (
	_ "embed"
	"strings"

	"github.com/eksready/pulumi-eksready/provider"
)

//go:embed VERSION
var version string

func main() {
	provider.Version = strings.TrimSpace(version)
	provider.Main()
}
