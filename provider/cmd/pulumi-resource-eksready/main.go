// Command pulumi-resource-eksready is the Pulumi plugin. It also signs Kubernetes tokens: see `token -h`.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/eksready/pulumi-eksready/provider"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) > 0 && args[0] == "token":
		return provider.Token(context.Background(), args[1:], os.Stdout)
	case len(args) == 1 && args[0] == "--version":
		_, err := fmt.Println(provider.Version)
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25) // The plugin mostly waits, so memory is dearer than CPU time.
	}
	return provider.Serve()
}
