package lifecycle

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// A kubeconfig holds no path: it runs `pulumi plugin run`, which looks only on PATH and in Pulumi's home, and not among
// a project's own plugins or those from git. Such a plugin therefore leaves a copy of itself in the home.

// tokenCopyVersion begins the version of such a copy. No program asks for it, and any installed release comes first.
const tokenCopyVersion = "0.0.0-token."

// errTokenCopy keeps a program that names no version from running on what another project left.
var errTokenCopy = errors.New("the eksready plugin is not installed: the copy that Pulumi found only signs tokens " +
	"for kubeconfigs. Install the plugin, or name its folder under plugins or packages in Pulumi.yaml")

func isTokenCopy(executable string) bool {
	return strings.Contains(filepath.Base(filepath.Dir(executable)), "-v"+tokenCopyVersion)
}

// keepTokenCopy makes sure that `pulumi plugin run` finds a plugin.
func keepTokenCopy(ctx context.Context, version string) error {
	own, err := semver.Parse(tokenCopyVersion + version)
	if err != nil {
		return err
	}
	plugin := workspace.PluginDescriptor{Kind: apitype.ResourcePlugin, Name: Package}
	quiet := diag.DefaultSink(io.Discard, io.Discard, diag.FormatOptions{Color: colors.Never})
	found, err := workspace.GetPluginInfo(ctx, quiet, plugin, nil)
	if err == nil && (found.Version == nil || found.Version.GT(own)) { // One on PATH has no version.
		return nil
	}
	plugin.Version = &own
	folder, err := plugin.DirPath()
	if err != nil {
		return err
	}
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	return placeCopy(executable, folder, plugin.File()+executableSuffix())
}

// placeCopy fills a folder whose name Pulumi ignores and then renames, so that nothing ever runs half a file.
func placeCopy(source, folder, name string) error {
	target := filepath.Join(folder, name)
	want, err := os.Stat(source)
	if err != nil {
		return err
	}
	if has, err := os.Stat(target); err == nil && has.Size() == want.Size() && has.ModTime().Equal(want.ModTime()) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(folder), 0o700); err != nil {
		return err
	}
	unfinished, err := os.MkdirTemp(filepath.Dir(folder), ".eksready")
	if err != nil {
		return err
	}
	defer os.RemoveAll(unfinished)
	fresh := filepath.Join(unfinished, name)
	if err := linkOrCopy(source, fresh, want.ModTime()); err != nil {
		return err
	}
	if os.Rename(unfinished, folder) == nil {
		return nil
	}
	err = os.Rename(fresh, target)
	if _, missing := os.Stat(target); missing == nil {
		return nil // Windows replaces no program that is running, and the earlier copy will do.
	}
	return err
}

func linkOrCopy(source, target string, modified time.Time) error {
	if os.Link(source, target) == nil {
		return nil
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close(), os.Chtimes(target, modified, modified))
}

func executableSuffix() string {
	if runtime.GOOS == "windows" {
		return ".exe"
	}
	return ""
}
