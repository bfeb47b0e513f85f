package lifecycle

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/shirou/gopsutil/v4/process"
)

// cliProcess is the Pulumi CLI that started the provider.
func cliProcess() *process.Process { return pastLanguageHost(int32(os.Getppid())) }

// pastLanguageHost is for a plugin that runs from source: the CLI has the Go language host compile and start it.
func pastLanguageHost(pid int32) *process.Process {
	parent := &process.Process{Pid: pid}
	args, _ := parent.CmdlineSlice()
	if len(args) > 0 && strings.HasPrefix(filepath.Base(args[0]), "pulumi-language-") {
		if above, err := parent.Ppid(); err == nil {
			return &process.Process{Pid: above}
		}
	}
	return parent
}
