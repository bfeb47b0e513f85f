package lifecycle

import (
	"os"
	"regexp"
	"slices"
	"sync"

	"github.com/shirou/gopsutil/v4/process"
)

// startedByDestroy reads the command line of the CLI that started the plugin. The protocol cannot tell a destroy: a
// provider that the program no longer uses gets the same calls in an update.
var startedByDestroy = sync.OnceValue(func() bool {
	args, err := (&process.Process{Pid: int32(os.Getppid())}).CmdlineSlice()
	return err == nil && wholeDestroy(args, os.Environ())
})

var (
	narrowingFlag     = regexp.MustCompile(`^(--target|--exclude|-[a-zA-Z]*[tx])`)
	narrowingVariable = regexp.MustCompile(`^PULUMI_OPTION_(TARGET|EXCLUDE)\w*=.`)
)

// wholeDestroy says no when in doubt, as for an update of a stack that is named "destroy".
func wholeDestroy(args, environment []string) bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(words, arg) })
	}
	return has("destroy", "down", "dn") && !has("up", "update", "watch") &&
		!slices.ContainsFunc(args, narrowingFlag.MatchString) && !slices.ContainsFunc(environment, narrowingVariable.MatchString)
}
