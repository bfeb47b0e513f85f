package kube

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

func TestAWatchStartsFromAListAndReportsChanges(t *testing.T) {
	const (
		list   = `{"kind":"PartialObjectMetadataList","apiVersion":"meta.k8s.io/v1","metadata":{"resourceVersion":"7"}}`
		object = `{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":{"resourceVersion":"8"}}`
		status = `{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q}`
	)
	event := func(kind, body string) string { return fmt.Sprintf(`{"type":%q,"object":%s}`+"\n", kind, body) }
	for name, test := range map[string]struct {
		code    int
		body    string
		changes int
		again   bool
	}{
		"a bookmark is no change": {200, event("MODIFIED", object) + event("BOOKMARK", object), 2, true},
		"its version has expired": {200, event("ERROR", fmt.Sprintf(status, 410, "Expired")), 1, true},
		"the server is busy":      {503, fmt.Sprintf(status, 503, "ServiceUnavailable"), 0, true},
		"the caller may not":      {403, fmt.Sprintf(status, 403, "Forbidden"), 0, false},
	} {
		asked := make(chan url.Values, 1)
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("watch") {
				assert.Equal(t, "1", r.URL.Query().Get("limit"), name)
				fmt.Fprint(w, list)
				return
			}
			asked <- r.URL.Query()
			w.WriteHeader(test.code)
			fmt.Fprint(w, test.body)
		})
		changes := 0
		watch := connect(t, server.Certificate(), server.URL).WatchPods("", metav1.ListOptions{LabelSelector: "a=b"})
		err := watch(t.Context(), func() { changes++ })
		query := <-asked
		assert.Equal(t, []string{"7", "a=b"}, []string{query.Get("resourceVersion"), query.Get("labelSelector")}, name)
		assert.Equal(t, test.changes, changes, name)
		assert.Equal(t, test.again, wait.Transient(err), name)
	}
}
