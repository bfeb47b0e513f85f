// Command pulumi-resource-eksready is the Pulumi plugin, and also the command eksready: see `--help`.
package main

import "github.com/eksready/pulumi-eksready/provider"

func main() { provider.Main() }
