package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// TestPluginFromSource has Pulumi build the plugin by its PulumiPlugin.yaml.
func TestPluginFromSource(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for _, from := range []string{"path", "git"} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			account := harness.Start(t, sandbox.Options{})
			account.UninstallPlugin(t)
			stack := account.NewExampleStack(t, "basic/yaml").WithEnv(briefLogWatch)
			setSubnetList(t, account, stack)
			source, folder := harness.RepoPath(), fmt.Sprintf("%q", harness.RepoPath())
			var gitServer string
			if from == "git" {
				var certificates string
				gitServer, certificates = serveTaggedRepository(t)
				source = "https://" + gitHost + "/eksready/pulumi-eksready.git@v" + harness.Version(t)
				folder = `"$PULUMI_HOME"/plugins/resource-` + gitHost + "*/"
				stack = stack.WithEnv("SSL_CERT_DIR=" + certificates)
			}
			stack = withGoHostIn(t, account, stack, folder).WithEnv("HTTPS_PROXY=" + startProxyTo(t, gitServer))
			add := stack.Start(t, "package", "add", source)
			if add.Wait(t) != nil { // The pinned YAML host lacks the last step, so the project is edited here.
				require.Contains(t, add.Output(), "linking package: method Link not implemented")
				stack.AddToProject(t, fmt.Sprintf("packages: {eksready: %q}", source))
			}
			assert.Contains(t, add.Output(), "generated an SDK for the eksready package")

			stack.Up(t)
			assert.Equal(t, 1, strings.Count(stack.State(t).JSON, `"type": "pulumi:providers:eksready"`))
			outputs := stack.Outputs(t)
			nodes := readyNodes(t, account, outputs.String(t, "name"))
			require.Len(t, nodes, 2)
			listed := stack.Kubectl(t, outputs.String(t, "kubeconfig"), "get", "nodes").Succeeds(t)
			assert.Contains(t, listed, nodes[0].Name)
			assert.Contains(t, stack.Start(t, "plugin", "ls").Succeeds(t), "0.0.0-token."+harness.Version(t))
			stack.Destroy(t)
			account.AssertNoLeaks(t)
		})
	}
}

// withGoHostIn makes up for the age of the pinned Go language host. folder is a shell word for the plugin's source.
func withGoHostIn(t *testing.T, account *harness.Account, stack *harness.Stack, folder string) *harness.Stack {
	// The host takes this module for a provider's SDK, by its name alone, and `package add` would download the plugin.
	const module = "github.com/pulumi/pulumi-cloud-sdk/go"
	version := strings.TrimSpace(harness.Run(t, harness.RepoPath(), "go", "list", "-m", "-f", "{{.Version}}", module))
	plugin := filepath.Join(account.Getenv("PULUMI_HOME"), "plugins", "resource-cloud-sdk-"+version)
	require.NoError(t, os.MkdirAll(plugin, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(plugin, "pulumi-resource-cloud-sdk"), nil, 0o700))

	// It builds a plugin where it stands, since the CLI now names the folder in a newer field. It also edits go.mod.
	hosts := t.TempDir()
	harness.Run(t, harness.RepoPath(), "cp", "go.mod", "go.sum", hosts)
	launch := fmt.Sprintf(`#!/bin/sh
cd %s && HTTPS_PROXY=%q GOFLAGS="$(go env GOFLAGS) -modfile=%s/go.mod" exec %q "$@"
`, folder, os.Getenv("HTTPS_PROXY"), hosts, harness.Tool("pulumi-language-go"))
	require.NoError(t, os.WriteFile(filepath.Join(hosts, "pulumi-language-go"), []byte(launch), 0o700))
	return stack.WithEnv("PATH=" + hosts + ":" + account.Getenv("PATH"))
}

// gitHost is in httptest's certificate. Pulumi names a plugin's folder after its URL, and cannot find one with a port.
const gitHost = "example.com"

// startProxyTo gives the URL of a proxy that takes gitHost to an address on loopback, and refuses every other host.
func startProxyTo(t *testing.T, gitServer string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !assert.Equal(t, gitHost+":443", r.Host, "the host that Pulumi tried to reach") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", gitServer)
		if !assert.NoError(t, err) {
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// serveTaggedRepository serves the working tree as a release over HTTPS, the only way in which Pulumi takes it.
func serveTaggedRepository(t *testing.T) (address, certificates string) {
	repository, root := strings.TrimPrefix(harness.GitURL(t), "file://"), t.TempDir()
	harness.Run(t, repository, "git", "tag", "--no-sign", "v"+harness.Version(t))
	require.NoError(t, os.Symlink(repository, filepath.Join(root, "pulumi-eksready.git")))
	server := httptest.NewTLSServer(&cgi.Handler{
		Path: must(exec.LookPath("git"))(t), Args: []string{"http-backend"}, Root: "/eksready",
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	})
	t.Cleanup(server.Close)
	certificates = t.TempDir()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	require.NoError(t, os.WriteFile(filepath.Join(certificates, "git.pem"), certificate, 0o600))
	return server.Listener.Addr().String(), certificates
}
