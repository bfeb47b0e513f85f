package e2e

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

// touchedObjects are the objects of one key, by what others do to them.
type touchedObjects struct {
	applied, released                   object
	scaled, labelled, injected, charted object
}

func newTouchedObjects(prefix string) touchedObjects {
	path := "default/" + prefix
	return touchedObjects{
		applied:  deploymentObject(path+"-applied", "app:1", "replicas: 0"),
		released: configMap(path+"-released", "1"),
		scaled:   deploymentObject(path+"-scaled", "app:1", "replicas: 0"),
		labelled: configMap(path+"-labelled", "1"),
		injected: webhookConfiguration("Validating", prefix+"-injected"),
		// The output of `helm template` has this label, though no release owns it.
		charted: withLabels(configMap(path+"-charted", "1"), object{"app.kubernetes.io/managed-by": "Helm"}),
	}
}

func (o touchedObjects) takenOver() []object { return []object{o.applied, o.released} }

func (o touchedObjects) stillOurs() []object {
	return []object{o.scaled, o.labelled, o.injected, o.charted}
}

func (c *manifestCluster) touch(t *testing.T, o touchedObjects) {
	t.Helper()
	c.applyAs(t, "argocd-controller", o.applied)

	c.setAs(t, "helm", o.released, "/metadata/labels", object{"app.kubernetes.io/managed-by": "Helm"})
	c.setAs(t, "helm", o.released, "/metadata/annotations/meta.helm.sh~1release-name", "app")
	c.setAs(t, "helm", o.released, "/metadata/annotations/meta.helm.sh~1release-namespace", "default")

	c.scaleAs(t, "kubectl", o.scaled, 1)
	onlyLabel := withLabels(o.labelled, object{"team": "red"})
	delete(onlyLabel, "data")
	c.applyAs(t, "labeller", onlyLabel)
	onlyBundle := []object{{
		"name":         c.field(t, o.injected, "/webhooks/0/name"),
		"clientConfig": object{"caBundle": c.caBundle()},
	}}
	c.applyAs(t, "cainjector", with(o.injected, object{"webhooks": onlyBundle}))
}

func (c *manifestCluster) testOtherOwners(t *testing.T) {
	whole, part := newTouchedObjects("whole"), newTouchedObjects("part")
	stays := configMap("default/part-stays", "1")
	c.declareKeys(t, object{
		"whole": asObjects(slices.Concat(whole.takenOver(), whole.stillOurs())...),
		"part":  asObjects(slices.Concat(part.takenOver(), part.stillOurs(), []object{stays})...),
	}).Up(t)
	c.touch(t, whole)
	c.touch(t, part)
	assertKept := c.watchUIDs(t, slices.Concat(whole.takenOver(), part.takenOver())...)

	c.declareKeys(t, object{"part": asObjects(stays)}).Up(t)
	assertKept()
	c.assertAbsent(t, slices.Concat(whole.stillOurs(), part.stillOurs())...)
}

const metricsServer = "metrics-server"

// metricsObjects are a ServiceAccount and a Deployment that the add-on has too.
func metricsObjects(image string) []object {
	const path = "kube-system/" + metricsServer
	return []object{kubeObject("v1", "ServiceAccount", path, ""), deploymentObject(path, image, "")}
}

// removeMetricsServer frees the names for the next subtest.
func (c *manifestCluster) removeMetricsServer(t *testing.T) {
	installed := func() bool {
		addons := must(c.account.EKS.ListAddons(t.Context(), &eks.ListAddonsInput{ClusterName: &c.name}))(t).Addons
		return slices.Contains(addons, metricsServer)
	}
	if installed() {
		input := &eks.DeleteAddonInput{ClusterName: &c.name, AddonName: new(metricsServer)}
		must(c.account.EKS.DeleteAddon(t.Context(), input))(t)
		harness.Eventually(t, "the add-on to go", func() bool { return !installed() })
	}
	c.deleteByHand(t, metricsObjects("")...)
}

// testAddonTakesOver drops the whole key, unless some of its objects stay.
func (c *manifestCluster) testAddonTakesOver(t *testing.T, staying ...object) {
	defer c.removeMetricsServer(t)
	software := metricsObjects("metrics:own")
	notOfAddon := configMap("kube-system/metrics-settings", "1")
	c.declareKeys(t, object{"metrics": asObjects(slices.Concat(software, staying, []object{notOfAddon})...)}).Up(t)
	assertKept := c.watchUIDs(t, software...)

	inputs := object{
		"addons":    object{metricsServer: object{}},
		"readiness": object{"timeouts": object{"addons": "30s"}},
	}
	if len(staying) > 0 {
		inputs["manifests"] = object{"metrics": asObjects(staying...)}
	}
	up := diagnoseUp(t, c.declare(t, inputs))
	assertKept()
	up.succeeded(t)
	c.assertAbsent(t, notOfAddon)
}

func (c *manifestCluster) testManifestTakesOver(t *testing.T) {
	defer c.removeMetricsServer(t)
	c.declare(t, object{"addons": object{metricsServer: object{}}}).Up(t)
	// With the add-on's image, the manifest takes no field from EKS.
	image, _ := c.field(t, metricsObjects("")[1], "/spec/template/spec/containers/0/image").(string)
	software := metricsObjects(image)
	assertKept := c.watchUIDs(t, software...)

	c.declareKeys(t, object{"metrics": asObjects(software...)}).Up(t)
	assertKept()
	assertNoDrift(t, c.stack)
}
