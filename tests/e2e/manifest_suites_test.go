package e2e

import (
	"testing"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

func TestManifestsDeleteOnlyWhatTheProgramDrops(t *testing.T) {
	t.Parallel()
	c := startManifestCluster(t, object{"nodeGroups": object{}})
	c.run(t, "objects move between keys", c.testMovesBetweenKeys)
	c.run(t, "objects move between keys and Manifests", c.testMovesToAndFromKeys)
	c.run(t, "objects move between independent Manifests", c.testMovesBetweenManifests)
	c.run(t, "a move to a dependent Manifest is refused", c.testMoveToDependentManifest)
	c.run(t, "a failed run deletes nothing", c.testFailedRunDeletesNothing)
	c.run(t, "a targeted run leaves deleting to a whole one", c.testTargetedRunDeletesNothing)
	c.run(t, "an object that is spelt another way stays", c.testRespeltObject)
	c.run(t, "a protected and retained Cluster deletes what it drops", c.testProtectedClusterPrunes)
	c.run(t, "the first run on an earlier state holds data back", c.testDropInEarlierState)
	c.run(t, "a Namespace and a CRD stay for what is listed in them", c.testListedContents)
	c.run(t, "a dropped Namespace resource stays if it is listed", c.testListedNamespaceResource)
	c.run(t, "what another owner took over is left", c.testOtherOwners)
	c.run(t, "preview counts what goes with an object", c.testDeletionWarnings)
	c.run(t, "a forgotten separator is refused", c.testForgottenSeparator)
	c.run(t, "indented text stores clean values", c.testIndentedText)
	c.run(t, "an alias bomb is refused", c.testAliasBomb)
	c.run(t, "state holds a manifest once", c.testStateSize)
}

func TestManifestsWriteOnlyWhatChanged(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startManifestCluster(t, object{"nodeGroups": object{}})
	c.run(t, "preview names objects and fields", c.testPreviewLines)
	c.run(t, "an immutable change is refused or made again", c.testImmutableChanges)
	c.run(t, "what holds data is never made again", c.testNeverRecreated)
	c.run(t, "an invalid edit deletes nothing", c.testInvalidEdit)
	c.run(t, "unchanged objects are not written", c.testUnchangedObjects)
	c.run(t, "force takes a field with a warning", c.testForcedConflict)
	c.run(t, "refuse leaves a field to its manager", c.testRefusedConflict)
	c.run(t, "autoscaled replicas are left", c.testAutoscaledReplicas)
	c.run(t, "injected values stay by default", func(t *testing.T) { c.testInjectedValues(t, "forcing", object{}) })
	c.run(t, "injected values stay under refuse", func(t *testing.T) {
		c.testInjectedValues(t, "refusing", object{"onConflict": "refuse"})
	})
	c.run(t, "a hand edit is mended after a refresh", c.testHandEdit)
	c.run(t, "a revert restores what a failed update wrote", c.testRevertedFailure)
	c.run(t, "a key dropped from stringData goes", c.testDroppedSecretKey)
	c.run(t, "a Deployment changes its strategy to Recreate", c.testRecreateStrategy)
	c.run(t, "a webhook with no endpoints does not hold up a refresh", c.testWebhookWithNoEndpoints)
	c.run(t, "a webhook that hangs does not hold up a refresh", c.testHangingWebhook)
}

func TestManifestsOfRunningSoftware(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := startManifestCluster(t, object{"nodeGroups": object{"system": object{}}})
	c.run(t, "an operator is installed, edited, split and removed", c.testOperator)
	c.run(t, "an add-on takes over a whole manifest", func(t *testing.T) { c.testAddonTakesOver(t) })
	c.run(t, "an add-on takes over a part of a manifest", func(t *testing.T) {
		c.testAddonTakesOver(t, configMap("default/beside-metrics", "1"))
	})
	c.run(t, "a manifest takes over from an add-on", c.testManifestTakesOver)
	c.run(t, "wait holds up until the objects are ready", c.testWait)
	c.run(t, "a Secret's data is never shown", c.testSecretsStayHidden)
	c.run(t, "a Secret's data leaves the state of an earlier release", c.testSecretsInEarlierState)
}
