package fakekube

import (
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
)

// Server is an API server that only keeps objects. It honours selectors, UID preconditions, finalizers and merge
// patches, and runs no controller. An eviction is a delete, unless Intercept refuses it.
type Server struct {
	// Intercept, if set, sees each call first, and may refuse it or use the Server. An error that is not an API status
	// is answered as a 500. It sees one call at a time, since watches call too, and so it must use no client.
	Intercept func(Call) error
	// Latency is how long a call takes, by its verb.
	Latency map[string]time.Duration

	intercepting sync.Mutex

	t       *testing.T
	mu      sync.Mutex
	objects []*unstructured.Unstructured
	writes  []string
}

// Call is a request to the Server.
type Call struct {
	// Verb is get, list, patch, update or delete, or else the subresource: eviction or finalize.
	Verb, Resource, Namespace, Name string
}

// String gives, for example, "delete pods web".
func (c Call) String() string { return strings.TrimSpace(c.Verb + " " + c.Resource + " " + c.Name) }

// NewServer holds the objects, which are of built-in types or unstructured.
func NewServer(t *testing.T, objects ...runtime.Object) *Server {
	s := &Server{t: t}
	s.Put(objects...)
	return s
}

// Client reaches the Server with no connection. It cannot Probe.
func (s *Server) Client() *kube.Client {
	config := &rest.Config{Host: "http://127.0.0.1", Transport: inProcess{s}, QPS: -1}
	client, err := kube.NewClient(config)
	assert.NoError(s.t, err)
	return client
}

// Cluster serves on loopback, as a cluster named prod with a public endpoint, for code that calls kube.Connect.
// Call it outside synctest.Test. It keeps no connection open, so it can then be used inside.
func (s *Server) Cluster() *types.Cluster { return start(s.t, httptest.NewUnstartedServer(s)) }

// UnreachableCluster is like Server.Cluster, but drops every connection.
func UnreachableCluster(t *testing.T, publicEndpoint bool) *types.Cluster {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ConnState = func(connection net.Conn, _ http.ConnState) { _ = connection.Close() }
	cluster := start(t, server)
	cluster.ResourcesVpcConfig.EndpointPublicAccess = publicEndpoint
	return cluster
}

// Put adds objects, or replaces those of the same kind and name.
func (s *Server) Put(objects ...runtime.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		assert.NoError(s.t, err)
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
		assert.NoError(s.t, err)
		stored := &unstructured.Unstructured{Object: content}
		stored.SetGroupVersionKind(kinds[0])
		s.remove(s.find(resourceOf(kinds[0]), stored.GetNamespace(), stored.GetName()))
		s.objects = append(s.objects, stored)
	}
}

// Remove takes an object away, whatever its finalizers.
func (s *Server) Remove(resource, namespace, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(s.find(resource, namespace, name))
}

// Writes lists the calls so far that asked for a change, refused or not, as Call.String gives them.
func (s *Server) Writes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

func (s *Server) find(resource, namespace, name string) *unstructured.Unstructured {
	for _, o := range s.objects {
		if resourceOf(o.GroupVersionKind()) == resource && o.GetNamespace() == namespace && o.GetName() == name {
			return o
		}
	}
	return nil
}

func (s *Server) remove(object *unstructured.Unstructured) {
	s.objects = slices.DeleteFunc(s.objects, func(o *unstructured.Unstructured) bool { return o == object })
}

func resourceOf(kind schema.GroupVersionKind) string {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return plural.Resource
}

type inProcess struct{ http.Handler }

func (h inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, request)
	return recorder.Result(), nil
}

func start(t *testing.T, server *httptest.Server) *types.Cluster {
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Of dropped connections.
	server.Config.SetKeepAlivesEnabled(false)
	server.Config.ReadHeaderTimeout = 3 * time.Second // A spare connection would stop the clock of a synctest.Test.
	server.StartTLS()
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &types.Cluster{
		Name:                 new("prod"),
		Endpoint:             &server.URL,
		CertificateAuthority: &types.Certificate{Data: new(base64.StdEncoding.EncodeToString(authority))},
		ResourcesVpcConfig:   &types.VpcConfigResponse{VpcId: new("vpc-1"), EndpointPublicAccess: true},
	}
}

// Load copies a stored object into a typed one. It makes no call, so Intercept may use it.
func (s *Server) Load(resource, namespace, name string, into runtime.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored := s.find(resource, namespace, name); assert.NotNil(s.t, stored, name) {
		assert.NoError(s.t, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, into))
	}
}
