// Command pulumi-resource-kubernetes serves the real pulumi-kubernetes provider. Its own main
// package embeds generated files that its Go module lacks; the tests need neither of them.
package main

import (
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version"
)

func main() {
	schema, terraformMapping := []byte("{}"), []byte("{}")
	provider.Serve("kubernetes", version.Version, schema, terraformMapping)
}
