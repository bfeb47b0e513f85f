// Command pulumi-resource-eksready is the Pulumi plugin, and also the command eksready: see `--help`.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/eksready/pulumi-eksready/provider"
)

func main() {
	if provider.IsCommand(os.Args) {
		os.Exit(provider.RunCommand(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25) // The plugin mostly waits, so memory is dearer than CPU time.
	}
	if err := provider.Serve(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
