package kube_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
)

func TestNamespacedResourcesTellAnAPIThatIsDownFromAFailedList(t *testing.T) {
	listOf := func(names ...string) (list metav1.APIResourceList) {
		for _, name := range names {
			list.APIResources = append(list.APIResources,
				metav1.APIResource{Name: name, Namespaced: name != "nodes", Verbs: []string{"list", "delete"}})
		}
		return list
	}
	v1, v2 := metav1.GroupVersionForDiscovery{Version: "v1"}, metav1.GroupVersionForDiscovery{Version: "v2"}
	documents := map[string]any{
		"/apis": metav1.APIGroupList{Groups: []metav1.APIGroup{
			{Name: "shop", PreferredVersion: v2, Versions: []metav1.GroupVersionForDiscovery{v1, v2}},
			{Name: "metrics", PreferredVersion: v1},
		}},
		"/api/v1":       listOf("pods", "pods/status", "events", "nodes"),
		"/apis/shop/v1": listOf("carts", "coupons"),
		"/apis/shop/v2": listOf("carts"),
	}
	for status, wantDown := range map[int]bool{http.StatusServiceUnavailable: true, http.StatusForbidden: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if document, served := documents[r.URL.Path]; served {
				_ = json.NewEncoder(w).Encode(document)
			} else {
				w.WriteHeader(status)
			}
		}))
		t.Cleanup(server.Close)
		client, err := kube.NewClient(&rest.Config{Host: server.URL, QPS: -1})
		require.NoError(t, err)
		resources, err := client.NamespacedResources(t.Context())
		if !wantDown {
			require.Error(t, err)
			assert.NotErrorIs(t, err, kube.ErrGroupDown)
			assert.Empty(t, resources)
			continue
		}
		require.ErrorIs(t, err, kube.ErrGroupDown)
		var found []string
		for _, resource := range resources {
			found = append(found, resource.Version+" "+resource.Name)
		}
		assert.Equal(t, []string{"v1 pods", "v2 carts", "v1 coupons"}, found)
	}
}
