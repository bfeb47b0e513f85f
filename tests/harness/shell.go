package harness

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Script starts lines of bash in a folder, as somebody would paste them, but ends at the first that fails.
func (a *Account) Script(t testing.TB, dir string, env []string, script string) *Process {
	t.Helper()
	return a.Command(t, dir, env, "bash", "-e", "-o", "pipefail", "-c", script)
}

// Script starts lines of bash in the stack's folder, where `pulumi` means this stack.
func (s *Stack) Script(t testing.TB, script string) *Process {
	t.Helper()
	return s.account.Script(t, s.dir, s.env, script)
}

// ObserverEnv makes a command call AWS as the observer: an administrator who is not the deployer.
func (a *Account) ObserverEnv(t testing.TB) []string {
	t.Helper()
	keys, err := a.ObserverConfig().Credentials.Retrieve(t.Context())
	require.NoError(t, err)
	return []string{"AWS_ACCESS_KEY_ID=" + keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + keys.SecretAccessKey}
}

// Tofu is a configuration of OpenTofu in a folder of its own. It runs as the observer.
type Tofu struct {
	Dir     string
	account *Account
	env     []string
}

// NewTofu copies a configuration, gives it its variables and initializes it.
func (a *Account) NewTofu(t testing.TB, source string, variables map[string]any) *Tofu {
	t.Helper()
	if _, err := os.Stat(Tool("tofu")); err != nil {
		t.Skip("`make e2e-tools` installs OpenTofu only where there is micromamba, mamba or conda")
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(source)))
	settings := filepath.Join(dir, "tofurc")
	tofu := &Tofu{Dir: dir, account: a, env: append(a.ObserverEnv(t), "TF_CLI_CONFIG_FILE="+settings)}
	tofu.WriteFile(t, "tofurc", "")
	tofu.WriteFile(t, "terraform.tfvars.json", toJSON(t, variables))
	tofu.Start(t, "init", "-plugin-dir="+Tool("tofu-plugins")).Succeeds(t)
	return tofu
}

// WriteFile adds a file to the configuration, or replaces one.
func (f *Tofu) WriteFile(t testing.TB, name, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(f.Dir, name), []byte(content), 0o600))
}

// Start starts any tofu command.
func (f *Tofu) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	env := slices.Concat(f.env, []string{"TF_CLI_ARGS=-no-color", "TF_INPUT=0"})
	return f.account.Command(t, f.Dir, env, Tool("tofu"), args...)
}

// Script starts lines of bash in the configuration's folder, where `terraform` is OpenTofu.
func (f *Tofu) Script(t testing.TB, script string) *Process {
	t.Helper()
	return f.account.Script(t, f.Dir, f.env, `terraform() { tofu "$@"; }`+"\n"+script)
}
