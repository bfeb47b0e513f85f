package lifecycle

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// answerRecord is the awsapi.AnswerRecord of one command of the Pulumi CLI: a folder in Pulumi's home, named after the
// machine and the CLI's process, with a file for each question. Its zero value keeps nothing.
type answerRecord struct {
	folder string
	// began is when the CLI started. An older file is from an earlier process with the same id.
	began   time.Time
	warning sync.Once
}

// abandonedAfter is when the record of another machine that shares the home is removed.
const abandonedAfter = 30 * 24 * time.Hour

func answerRecordOfCommand() *answerRecord {
	cli := cliProcess()
	args, _ := cli.CmdlineSlice()
	began, err := cli.CreateTime()
	folder, pathErr := workspace.GetPulumiPath("eksready-newest", machinePrefix()+strconv.Itoa(int(cli.Pid)))
	// `pulumi watch` makes many updates in one process, and previews none.
	watches := slices.Contains(args, "watch") && !slices.Contains(args, "up") && !slices.Contains(args, "update")
	if err != nil || pathErr != nil || watches {
		return &answerRecord{}
	}
	return &answerRecord{folder: folder, began: time.UnixMilli(began)}
}

func machinePrefix() string {
	host, _ := os.Hostname()
	return ownership.Digest(host) + "."
}

func (r *answerRecord) file(question string) string {
	return filepath.Join(r.folder, ownership.Digest(question))
}

func (r *answerRecord) Load(question string) ([]byte, bool) {
	if r.folder == "" {
		return nil, false
	}
	if info, err := os.Stat(r.file(question)); err != nil || info.ModTime().Before(r.began) {
		return nil, false
	}
	answer, err := os.ReadFile(r.file(question))
	return answer, err == nil
}

func (r *answerRecord) Save(ctx context.Context, question string, answer []byte) {
	if r.folder == "" {
		return
	}
	// Another provider of the same command must never read half an answer.
	partial := r.file(question) + "." + strconv.Itoa(os.Getpid())
	err := cmp.Or(os.MkdirAll(r.folder, 0o700), os.WriteFile(partial, answer, 0o600))
	if err == nil {
		err = os.Rename(partial, r.file(question))
	}
	if err != nil {
		r.warning.Do(func() {
			report.Warn(ctx, "AWS's newest versions could not be recorded: %v. If AWS publishes between the preview "+
				"and the update, the update takes the newer ones. Set PULUMI_HOME to a folder that you can write", err)
		})
	}
}

// cleanUp removes the records of commands that have ended, and this one's if its update has run. A provider is not
// told whether an update will follow a preview.
func (r *answerRecord) cleanUp(updated bool) {
	if r.folder == "" {
		return
	}
	if updated {
		_ = os.RemoveAll(r.folder)
	}
	all := filepath.Dir(r.folder)
	records, _ := os.ReadDir(all)
	for _, record := range records {
		if commandEnded(record) {
			_ = os.RemoveAll(filepath.Join(all, record.Name()))
		}
	}
}

func commandEnded(record os.DirEntry) bool {
	id, ofThisMachine := strings.CutPrefix(record.Name(), machinePrefix())
	if pid, err := strconv.ParseInt(id, 10, 32); ofThisMachine && err == nil {
		runs, err := process.PidExists(int32(pid))
		return err == nil && !runs
	}
	info, err := record.Info()
	return err == nil && time.Since(info.ModTime()) > abandonedAfter
}
