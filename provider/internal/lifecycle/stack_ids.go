package lifecycle

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

// stackIDDir is where the provider processes of one run tell each other the ids of their stack, as the names of empty
// files. A stack can have several providers, and the engine offers them no way to meet. If the folder cannot be used,
// each takes the others' objects for another stack's, which spares them.
type stackIDDir string

// stackIDDirOfRun tells a run by its CLI's process, and by the engine's address among the plugin's arguments.
func stackIDDirOfRun() stackIDDir {
	cli := cliProcess()
	started, err := cli.CreateTime()
	if err != nil {
		return ""
	}
	host, _ := os.Hostname() // For a home that several machines share.
	run := ownership.Digest(host, strconv.Itoa(int(cli.Pid)), strconv.FormatInt(started, 10), os.Args[len(os.Args)-1])
	path, _ := workspace.GetPulumiPath("eksready-runs", run)
	return stackIDDir(path)
}

func ownPrefix() string { return strconv.Itoa(os.Getpid()) + "." }

func (f stackIDDir) publish(id string) {
	if f != "" && os.MkdirAll(string(f), 0o700) == nil {
		name := ownPrefix() + base64.RawURLEncoding.EncodeToString([]byte(id))
		_ = os.WriteFile(filepath.Join(string(f), name), nil, 0o600)
	}
}

func (f stackIDDir) ids() (ids []string) {
	files, _ := os.ReadDir(string(f))
	for _, file := range files {
		_, encoded, _ := strings.Cut(file.Name(), ".")
		if id, err := base64.RawURLEncoding.DecodeString(encoded); err == nil {
			ids = append(ids, string(id))
		}
	}
	return ids
}

// removeOwnFiles removes this process's files, and the folder after the last.
func (f stackIDDir) removeOwnFiles() {
	files, _ := os.ReadDir(string(f))
	for _, file := range files {
		if strings.HasPrefix(file.Name(), ownPrefix()) {
			_ = os.Remove(filepath.Join(string(f), file.Name()))
		}
	}
	_ = os.Remove(string(f))
}
