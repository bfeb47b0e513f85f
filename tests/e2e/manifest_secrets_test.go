package e2e

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
)

// passwordPrefix starts every password. Its length is a multiple of three, so their base64 starts alike too.
const passwordPrefix = "swordfish"

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func showsPassword(text string) bool {
	return strings.Contains(text, passwordPrefix) || strings.Contains(text, inBase64(passwordPrefix))
}

func assertHidesPasswords(t *testing.T, what, text string) {
	t.Helper()
	if shown := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return !showsPassword(line)
	}); len(shown) > 0 {
		t.Errorf("%s shows a Secret's data in %d lines, such as: %.300s", what, len(shown), strings.TrimSpace(shown[0]))
	}
}

func secretWithStringData(path, version string) object {
	return kubeObject("v1", "Secret", path, "stringData: {password: %s}", passwordPrefix+version)
}

func secretWithData(path, version string) object {
	return kubeObject("v1", "Secret", path, "data: {password: %q}", inBase64(passwordPrefix+version))
}

func listOf(items ...object) object {
	return object{"apiVersion": "v1", "kind": "List", "items": items}
}

// secretContents are manifests, by key or name, that list a Secret in each way. None is marked as secret.
type secretContents struct{ keys, standalone object }

func newSecretContents(prefix, version string) secretContents {
	path := "default/" + prefix
	return secretContents{
		keys: object{
			"text":    asYAML(secretWithStringData(path+"-text", version), configMap(path+"-of-key", version)),
			"objects": asObjects(secretWithData(path+"-objects", version)),
			"list":    asYAML(listOf(secretWithData(path+"-list", version))),
		},
		standalone: object{
			"own-text": asYAML(secretWithData(path+"-own-text", version)),
			"own-list": asObjects(
				listOf(secretWithStringData(path+"-own-list", version)), configMap(path+"-of-manifest", version)),
		},
	}
}

func (c *manifestCluster) declareSecrets(t *testing.T, contents secretContents) *harness.Stack {
	t.Helper()
	var beside []program.Resource
	for _, name := range slices.Sorted(maps.Keys(contents.standalone)) {
		beside = append(beside, c.standalone(name, contents.standalone[name].(object)))
	}
	return c.declareKeys(t, contents.keys, beside...)
}

func (c *manifestCluster) testSecretsStayHidden(t *testing.T) {
	succeeds := func(args ...string) string {
		t.Helper()
		process := c.stack.Start(t, append(args, "--diff")...)
		process.Succeeds(t)
		assertHidesPasswords(t, args[0], process.Output())
		return process.Output()
	}
	assertStateHides := func(after string) {
		t.Helper()
		assertHidesPasswords(t, "the state after "+after, c.stack.State(t).JSON)
	}
	c.declareSecrets(t, newSecretContents("hidden", "1"))
	succeeds("up", "--yes") // With its preview.
	assertStateHides("the first up")

	c.declareSecrets(t, newSecretContents("hidden", "2"))
	assertSays(t, succeeds("preview"),
		"ConfigMap default/hidden-of-key: data.value", "ConfigMap default/hidden-of-manifest: data.value")
	succeeds("up", "--yes", "--skip-preview")
	for _, way := range []string{"text", "objects", "list", "own-text", "own-list"} {
		secret := secretWithData("default/hidden-"+way, "2")
		assert.Equal(t, secret["data"], c.field(t, secret, "/data"), way)
	}

	c.deleteByHand(t, secretWithData("default/hidden-objects", ""))
	succeeds("refresh", "--yes", "--skip-preview")
	assertStateHides("a refresh")

	failing := newSecretContents("hidden", "3")
	halfWritten := append(failingLate("hidden.example.com"), secretWithStringData("default/hidden-text", "3"))
	failing.keys["text"] = asYAML(halfWritten...)
	assertHidesPasswords(t, "a failed update", c.declareSecrets(t, failing).UpFails(t, "--diff"))
	assertStateHides("a failed update")

	// The API server quotes a value of the wrong type.
	quoted := newSecretContents("hidden", "4")
	quoted.standalone["own-text"] = asYAML(
		kubeObject("v1", "Secret", "default/hidden-own-text", "stringData: {password: [%s]}", passwordPrefix))
	assertHidesPasswords(t, "a refused Secret", c.declareSecrets(t, quoted).UpFails(t, "--diff"))
	assertStateHides("a refused Secret")
}

func (c *manifestCluster) testSecretsInEarlierState(t *testing.T) {
	contents := newSecretContents("earlier", "1")
	c.declareSecrets(t, contents).Up(t)
	var resources []object
	require.NoError(t, json.Unmarshal([]byte(c.stack.State(t).PortableJSON(t)), &resources))
	c.stack.ReplaceResources(t, string(must(json.Marshal(asEarlierRelease(resources, contents)))(t)))
	require.True(t, showsPassword(c.stack.State(t).JSON), "the earlier state holds the passwords")
	assertKept := c.watchUIDs(t,
		secretWithData("default/earlier-text", ""), secretWithData("default/earlier-own-list", ""))

	c.stack.Up(t)
	assertHidesPasswords(t, "the state", c.stack.State(t).JSON)
	assertKept()
}

// asEarlierRelease gives the resources as release 0.1.0 stored them: with no Prune, and with manifests as plain text.
func asEarlierRelease(resources []object, contents secretContents) []object {
	isPrune := func(urn any) bool { return strings.Contains(urn.(string), program.Token("Prune")+"::") }
	resources = slices.DeleteFunc(resources, func(r object) bool { return isPrune(r["urn"]) })
	byName := with(contents.keys, contents.standalone)
	for _, r := range resources {
		if urns, ok := r["dependencies"].([]any); ok {
			r["dependencies"] = slices.DeleteFunc(urns, isPrune)
		}
		byProperty, _ := r["propertyDependencies"].(object)
		for property, urns := range byProperty {
			if urns, ok := urns.([]any); ok {
				byProperty[property] = slices.DeleteFunc(urns, isPrune)
			}
		}
		for _, side := range []string{"inputs", "outputs"} {
			properties, _ := r[side].(object)
			switch r["type"] {
			case program.Token("Preflight"):
				properties["manifests"] = contents.keys
			case program.Token("Manifest"):
				urn := r["urn"].(string)
				r["id"] = urn[strings.LastIndex(urn, "::")+2:]
				name := strings.TrimPrefix(r["id"].(string), "prod-manifest-")
				r[side] = with(earlierManifestProperties(properties), byName[name].(object))
				delete(r, "additionalSecretOutputs")
			}
		}
	}
	return resources
}

func earlierManifestProperties(properties object) object {
	known := []string{
		"accountId", "applied", "claim", "clusterIdentifier", "clusterName", "onRemove", "region", "revision",
	}
	maps.DeleteFunc(properties, func(name string, _ any) bool { return !slices.Contains(known, name) })
	references, _ := properties["applied"].([]any)
	for _, reference := range references {
		maps.DeleteFunc(reference.(object), func(name string, _ any) bool {
			return !slices.Contains([]string{"apiVersion", "kind", "namespace", "name"}, name)
		})
	}
	return properties
}
