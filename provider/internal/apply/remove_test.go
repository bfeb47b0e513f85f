package apply

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
)

func (s *apiServer) references(documents ...string) []manifest.ObjectReference {
	return manifest.References(objects(s.t, documents...))
}

// remove drops the documents, after a preview that must have foretold what is deleted.
func (s *apiServer) remove(a *Applier, documents ...string) {
	s.writes = nil
	removal := &Removal{Applier: a}
	var foretold, deleted []string
	for _, r := range removal.Preview(s.ctx, s.references(documents...), "") {
		foretold = append(foretold, r.Name)
	}
	require.Empty(s.t, s.writes)
	require.NoError(s.t, removal.Run(s.ctx, s.references(documents...)))
	for _, write := range s.writes {
		if name, isDelete := strings.CutPrefix(write, "delete "); isDelete {
			deleted = append(deleted, name)
		}
	}
	assert.ElementsMatch(s.t, foretold, deleted)
}

func TestRemovalSparesWhatIsNotOursAlone(t *testing.T) {
	x := configMap("x", "k: v")
	for name, c := range map[string]struct {
		before, after annotations
		listedBy      string
	}{
		"ours goes":                       {annotations{ours: "C"}, nil, ""},
		"one that was handed to us goes":  {annotations{ours: pendingClaim}, nil, ""},
		"a successor's stays":             {annotations{ours: "D"}, annotations{ours: "D"}, ""},
		"a shared one stays":              {annotations{ours: "C", theirs: "D"}, annotations{theirs: "D"}, ""},
		"a borrowed one stays":            {annotations{ours: "C", borrowed: "true"}, annotations{}, ""},
		"one that we list again stays":    {annotations{ours: "C"}, annotations{ours: "C"}, "web"},
		"one that moves is handed over":   {annotations{ours: "C"}, annotations{theirs: pendingClaim}, "api"},
		"one that has moved stays theirs": {annotations{ours: "C", theirs: "D"}, annotations{theirs: "D"}, "api"},
	} {
		withServer(t, name, func(t *testing.T, s *apiServer) {
			s.deploy(x)
			annotate(s, x, c.before)
			a := s.applier()
			if c.listedBy != "" {
				a.Listings.List(c.listedBy, s.references(configMap("x, namespace: default", "")))
			}
			s.remove(a, x)
			if require.Equal(t, c.after == nil, s.live(x) == nil); c.after != nil {
				assert.Equal(t, c.after, s.live(x).GetAnnotations())
			}
		})
	}
}

func TestAListedNamesakeKeepsOnlyTheSameObject(t *testing.T) {
	policy := object("example.com/v1", "Policy", "x", "")
	for name, c := range map[string]struct {
		dropped, listed string
		stays           bool
	}{
		"another namespace":    {configMap("x", ""), configMap("x, namespace: shop", ""), false},
		"a needless namespace": {object("v1", "Namespace", "shop, namespace: a", ""), shop, true},
		"another version":      {policy, object("example.com/v2", "Policy", "x", ""), true},
		"another group":        {policy, object("example.org/v1", "Policy", "x", ""), false},
	} {
		withServer(t, name, func(t *testing.T, s *apiServer) {
			s.deploy(c.dropped)
			a := s.applier()
			a.Listings.List("web", s.references(c.listed))
			assert.Equal(t, c.stays, len(a.LeftToRemove(s.ctx, s.references(c.dropped))) == 0)
			s.remove(a, c.dropped)
			assert.Equal(t, c.stays, s.live(c.dropped) != nil)
		})
	}
}

func TestWhatAnotherOwnerHasTakenOverIsLeft(t *testing.T) {
	api, hook := deployment("replicas: 1, paused: true, minReadySeconds: 1"), webhooks("Cg==", 1)
	applies := func(manager, document string) func(*apiServer) {
		return func(s *apiServer) { s.applyAs(manager, document) }
	}
	patches := func(patch string) func(*apiServer) { return func(s *apiServer) { s.patchAs("other", api, patch) } }
	labelled := object("apps/v1", "Deployment", "api, labels: {team: a}", "")
	injected := strings.Replace(webhooks("b3Vycw==", 1), "timeoutSeconds: 1, ", "", 1)
	for name, c := range map[string]struct {
		act   func(*apiServer)
		stays int
	}{
		"an add-on":                  {applies("eks", labelled), 1},
		"an applier of the same":     {applies("argocd", api), 1},
		"an applier of other values": {applies("argocd", deployment("paused: false, minReadySeconds: 2")), 1},
		"Helm":                       {patches("metadata: {annotations: {meta.helm.sh/release-name: r}}"), 1},
		"a controller": {
			patches("metadata: {ownerReferences: [{apiVersion: v1, kind: A, name: a, uid: u, controller: true}]}"), 1,
		},
		"not one who labels":  {applies("other", labelled), 0},
		"not one who scales":  {applies("other", deployment("replicas: 1")), 0},
		"not one who edits":   {patches("spec: {paused: false, minReadySeconds: 2}"), 0},
		"not one who injects": {applies("injector", injected), 0},
	} {
		withServer(t, name, func(t *testing.T, s *apiServer) {
			s.deploy(api, hook)
			c.act(s)
			s.remove(s.applier(), api, hook)
			assert.Len(t, s.objects, c.stays)
			assert.Equal(t, c.stays > 0, strings.Contains(s.said(), "kept Deployment api"), s.said())
		})
	}
	for manager, stays := range map[string]bool{"pulumi": true, "clusterrole-aggregation-controller": false} {
		withServer(t, "rules of "+manager, func(t *testing.T, s *apiServer) {
			role := object("rbac.authorization.k8s.io/v1", "ClusterRole", "x", "rules: [{verbs: [get]}]")
			s.deploy(role)
			s.applyAs(manager, role)
			s.remove(s.applier(), role)
			assert.Equal(t, stays, s.live(role) != nil)
		})
	}
	withServer(t, "also at the last moment", func(t *testing.T, s *apiServer) {
		s.deploy(api)
		s.intercept = func(r *http.Request) error {
			if r.Method == http.MethodDelete {
				s.applyAs("eks", labelled)
			}
			return nil
		}
		require.NoError(t, (&Removal{Applier: s.applier()}).Run(s.ctx, s.references(api)))
		assert.NotNil(t, s.live(api))
	})
	withServer(t, "and an add-on leaves what a manifest lists", func(t *testing.T, s *apiServer) {
		s.applyAs("eks", api)
		for addon, want := range map[string]string{"aws-api-driver": "Deployment api", "metrics-server": ""} {
			found, err := ListedWorkloadOfAddon(s.ctx, s.applier().Kube, s.references(api), addon)
			require.NoError(t, err)
			assert.Equal(t, want, found)
		}
	})
}

var (
	shop = object("v1", "Namespace", "shop", "")
	crd  = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "policies.example.com",
		"spec: {names: {kind: Policy}, versions: [{name: v1, served: true}]}")
)

func shopPolicy(name string) string {
	return object("example.com/v1", "Policy", name+", namespace: shop", "")
}

func TestANamespaceOrCRDStaysWithWhatIsWantedInIt(t *testing.T) {
	withServer(t, "listed", func(t *testing.T, s *apiServer) {
		s.deploy(shop, crd, shopPolicy("a"))
		a := s.applier()
		a.Listings.List("api", s.references(shopPolicy("a")))
		s.remove(a, shop, crd)
		assert.Len(t, s.objects, 3)
		assert.Contains(t, s.said(), "Namespace shop is kept, since it would take along Policy shop/a")
	})
	withServer(t, "taken over", func(t *testing.T, s *apiServer) {
		settings := configMap("x, namespace: shop", "k: v")
		s.deploy(shop, crd, settings)
		s.applyAs("eks", settings)
		s.remove(s.applier(), shop, crd, settings)
		assert.Equal(t, []bool{true, false}, []bool{s.live(shop) != nil, s.live(crd) != nil})
	})
	for name, going := range map[string]bool{"of another stack": false, "not of a manifest that goes": true} {
		withServer(t, name, func(t *testing.T, s *apiServer) {
			s.deploy(shop, crd)
			other := s.applier()
			other.Name, other.Claim = "api", "D"
			require.NoError(t, s.update(other, "", shopPolicy("a")))
			if going {
				time.AfterFunc(5*time.Second, func() {
					assert.NoError(t, (&Removal{Applier: other}).Run(s.ctx, s.references(shopPolicy("a"))))
				})
			}
			require.NoError(t, (&Removal{Applier: s.applier()}).Run(s.ctx, s.references(shop, crd)))
			assert.Equal(t, going, len(s.objects) == 0)
			assert.Equal(t, !going, strings.Contains(s.said(), "Namespace shop is kept"), s.said())
		})
	}
	withServer(t, "or as a Namespace resource", func(t *testing.T, s *apiServer) {
		s.deploy(shop)
		a := s.applier()
		a.Listings.NoteOwnedElsewhere(manifest.NamespaceReference("shop"))
		s.remove(a, shop)
		assert.Len(t, s.objects, 1)
	})
	withServer(t, "not for a kind that has no namespaces", func(t *testing.T, s *apiServer) {
		s.deploy(shop)
		a := s.applier()
		a.Listings.List("api", s.references(object("storage.k8s.io/v1", "StorageClass", "x, namespace: shop", "")))
		s.remove(a, shop)
		assert.Empty(t, s.objects)
	})
}

func TestAWarningCountsWhatGoesAlong(t *testing.T) {
	claim := object("v1", "PersistentVolumeClaim", "db, namespace: shop", "spec: {volumeName: pv}")
	withServer(t, "in preview", func(t *testing.T, s *apiServer) {
		s.deploy(shop, crd, claim)
		for _, other := range []string{
			shopPolicy("a"), shopPolicy("b"), configMap("kube-root-ca.crt, namespace: shop", ""),
			configMap("orders, namespace: shop", ""), configMap("elsewhere", ""),
			object("v1", "PersistentVolume", "pv", "spec: {capacity: {storage: 8Gi}}"),
		} {
			s.applyAs("other", other)
		}
		(&Removal{Applier: s.applier()}).Preview(s.ctx, s.references(shop, crd, claim), "")
		assert.Equal(t, []string{
			"CustomResourceDefinition policies.example.com is deleted. With it go: 2 Policies",
			"PersistentVolumeClaim shop/db is deleted. With it go: 1 PersistentVolume, pv of 8Gi, and its data",
			"Namespace shop is deleted. With it go: 1 PersistentVolumeClaim, 1 ConfigMap, 2 Policies",
		}, s.messages)
	})
	withServer(t, "or says that it could not", func(t *testing.T, s *apiServer) {
		a := s.applier()
		a.Kube = nil
		(&Removal{Applier: a}).Preview(s.ctx, s.references(shop), "")
		assert.Contains(t, s.said(), "Namespace shop is deleted. With it go: whatever could not be counted")
	})
}

func TestRemoval(t *testing.T) {
	withServer(t, "keeps a controller for what it finalizes", func(t *testing.T, s *apiServer) {
		documents := []string{shopPolicy("stuck"), deployment("")}
		s.deploy(documents...)
		s.live(documents[0]).SetFinalizers([]string{"example.com/clean"})
		err := (&Removal{Applier: s.applier()}).Run(s.ctx, s.references(documents...))
		assert.ErrorContains(t, err, "finalizers [example.com/clean]")
		assert.Equal(t, []string{"delete stuck"}, s.writes)
	})
	withServer(t, "takes an aggregated role before its parts", func(t *testing.T, s *apiServer) {
		role := func(name, fields string) string {
			return object("rbac.authorization.k8s.io/v1", "ClusterRole", name, fields)
		}
		roles := []string{role("a", ""), role("whole", "aggregationRule: {clusterRoleSelectors: []}"), role("b", "")}
		s.deploy(roles...)
		s.intercept = func(r *http.Request) error {
			if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "whole") {
				time.Sleep(time.Second)
			}
			return nil
		}
		s.remove(s.applier(), roles...)
		assert.Equal(t, "delete whole", s.writes[0])
	})
	withServer(t, "takes no outage for absence", func(t *testing.T, s *apiServer) {
		s.deploy(configMap("x", ""))
		s.refuseFor(5*time.Second, http.MethodGet, apierrors.NewServiceUnavailable("down"))
		unserved := object("example.net/v1", "Widget", "x", "")
		dropped := s.references(configMap("x", ""), configMap("gone", ""), unserved)
		require.NoError(t, (&Removal{Applier: s.applier()}).Run(s.ctx, dropped))
		assert.Equal(t, []string{"delete x"}, s.writes)
	})
}

func TestSplitByClaim(t *testing.T) {
	for _, count := range []int{3, 3 * leastWorthListing} {
		withServer(t, fmt.Sprint(count), func(t *testing.T, s *apiServer) {
			var documents []string
			for i := range count {
				documents = append(documents, configMap(fmt.Sprintf("c%d, namespace: n%d", i, i%2), ""))
			}
			s.deploy(documents[1:]...)
			annotate(s, documents[1], annotations{ours: "D"})
			claimed, lost, err := s.applier().SplitByClaim(s.ctx, s.references(documents...))
			require.NoError(t, err)
			assert.Equal(t, s.references(documents[:2]...), lost)
			assert.Equal(t, s.references(documents[2:]...), claimed)
			assert.LessOrEqual(t, len(s.calls), 4)
		})
	}
}
