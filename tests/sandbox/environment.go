package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const kubernetesPluginVersion = "4.25.0"

// Env is the whole environment for a command that uses the sandbox: this process's own, with the sandbox's on top.
func (s *Sandbox) Env() []string {
	dir := s.sim.Dir
	searchPath := []string{filepath.Join(s.sim.BinDir, "tools"), s.commandDir(), os.Getenv("PATH")}
	ours := map[string]string{
		"AWS_ENDPOINT_URL":            s.url,
		"AWS_REGION":                  s.sim.Region,
		"AWS_DEFAULT_REGION":          s.sim.Region,
		"AWS_ACCESS_KEY_ID":           s.deployer.AccessKeyID,
		"AWS_SECRET_ACCESS_KEY":       s.deployer.SecretAccessKey,
		"AWS_CONFIG_FILE":             filepath.Join(dir, "aws-config"),
		"AWS_SHARED_CREDENTIALS_FILE": filepath.Join(dir, "aws-credentials"),
		"AWS_EC2_METADATA_DISABLED":   "true",
		"KUBECONFIG":                  filepath.Join(dir, "kubeconfig"),

		// The backend writes its metadata files in place, so a kill could leave one empty and the stack unreadable.
		"PULUMI_BACKEND_URL": "file://" + s.pulumiBackend() + "?metadata=skip",

		"PULUMI_HOME":                                 s.pulumiHome(),
		"PULUMI_CONFIG_PASSPHRASE":                    "sandbox",
		"PULUMI_SKIP_UPDATE_CHECK":                    "true",
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE":             "true",
		"CHECKPOINT_DISABLE":                          "1",

		URLVariable:                s.url,
		"SANDBOX_VPC_ID":           s.network.VPCID,
		"SANDBOX_PRIVATE_SUBNETS":  strings.Join(s.network.Private, ","),
		"SANDBOX_PUBLIC_SUBNETS":   strings.Join(s.network.Public, ","),
		"SANDBOX_ISOLATED_SUBNETS": strings.Join(s.network.Isolated, ","),

		"PATH": strings.Join(searchPath, string(os.PathListSeparator)),
	}
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		ours[name] = strings.TrimSuffix("127.0.0.1,"+os.Getenv(name), ",")
	}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return ours[name] != "" || mayReachRealAccount(name)
	})
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		env = append(env, name+"="+ours[name])
	}
	return env
}

var realAccountVariables = []string{
	"AWS_PROFILE",
	"AWS_DEFAULT_PROFILE",
	"AWS_SESSION_TOKEN",
	"AWS_SECURITY_TOKEN",
	"AWS_CREDENTIAL_EXPIRATION",
	"AWS_ROLE_ARN",
	"AWS_WEB_IDENTITY_TOKEN_FILE",
	"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
	"AWS_USE_FIPS_ENDPOINT",
	"AWS_USE_DUALSTACK_ENDPOINT",
	"PULUMI_ACCESS_TOKEN",
	"PULUMI_CONFIG_PASSPHRASE_FILE",
}

// mayReachRealAccount reports whether a variable could send a command to a real account, or mix that account's
// credentials with the sandbox's.
func mayReachRealAccount(name string) bool {
	return strings.HasPrefix(name, "AWS_ENDPOINT_URL_") ||
		strings.HasPrefix(name, "AWS_CONTAINER_") ||
		slices.Contains(realAccountVariables, name)
}

// commandDir holds eks-sandbox and eksready. With all of bin/ on PATH, Pulumi would warn about the plugin at every run.
func (s *Sandbox) commandDir() string { return filepath.Join(s.sim.Dir, "bin") }

func (s *Sandbox) linkCommands() error {
	return errors.Join(
		linkInto(s.commandDir(), filepath.Join(s.sim.BinDir, "eks-sandbox")),
		linkInto(s.commandDir(), filepath.Join(s.sim.BinDir, "eksready")),
	)
}

func (s *Sandbox) pulumiHome() string    { return filepath.Join(s.sim.Dir, "pulumi-home") }
func (s *Sandbox) pulumiBackend() string { return filepath.Join(s.sim.Dir, "pulumi-state") }

// preparePulumi makes the backend, and installs the plugins that have been built.
func (s *Sandbox) preparePulumi(ctx context.Context) error {
	if err := os.MkdirAll(s.pulumiBackend(), 0o700); err != nil {
		return err
	}
	if plugin := filepath.Join(s.sim.BinDir, "pulumi-resource-eksready"); exists(plugin) {
		output, err := exec.CommandContext(ctx, plugin, "--version").Output()
		if err != nil {
			return fmt.Errorf("%s --version: %w", plugin, err)
		}
		version := strings.TrimPrefix(strings.TrimSpace(string(output)), "v")
		if err := s.installPlugin("eksready", version, plugin); err != nil {
			return err
		}
	}
	if plugin := s.sim.Tool("pulumi-resource-kubernetes"); exists(plugin) {
		return s.installPlugin("kubernetes", kubernetesPluginVersion, plugin)
	}
	return nil
}

func (s *Sandbox) installPlugin(name, version, binary string) error {
	return linkInto(filepath.Join(s.pulumiHome(), "plugins", "resource-"+name+"-v"+version), binary)
}

func linkInto(dir, binary string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.Symlink(binary, filepath.Join(dir, filepath.Base(binary)))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
