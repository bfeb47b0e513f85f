package provider_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each of these packages links every version of every Kubernetes API, which costs memory and a longer build.
func TestThePluginLinksNoClientset(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./cmd/...").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(listed))
	require.Contains(t, packages, "k8s.io/client-go/rest")
	for _, name := range packages {
		for _, heavy := range []string{"kubernetes", "discovery", "informers", "applyconfigurations"} {
			assert.NotContains(t, name, "k8s.io/client-go/"+heavy, "use the clients of package kube")
		}
	}
}
