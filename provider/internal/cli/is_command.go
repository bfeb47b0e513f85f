package cli

import (
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// IsCommand reports whether a whole command line is meant for Run. Pulumi starts the same file under the plugin's name,
// with no argument, or with its logging flags and then the engine's address.
func IsCommand(argv []string) bool {
	if strings.TrimSuffix(filepath.Base(argv[0]), ".exe") == Name {
		return true
	}
	args := argv[1:]
	if len(args) == 0 {
		return false
	}
	named := func(command *cobra.Command) bool { return slices.Contains(args, command.Name()) }
	_, _, notAddress := net.SplitHostPort(args[len(args)-1])
	return notAddress != nil || slices.ContainsFunc(newRoot("").Commands(), named)
}
