// Package fakekube gives unit tests a Kubernetes client with no cluster behind it.
package fakekube

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	k8stesting "k8s.io/client-go/testing"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
)

// WithOutage serves the objects, except between two moments counted from now.
func WithOutage(from, to time.Duration, objects ...runtime.Object) (*kube.Client, *fake.Clientset) {
	api, start := fake.NewClientset(objects...), time.Now()
	api.PrependReactor("*", "*", func(k8stesting.Action) (bool, runtime.Object, error) {
		return time.Since(start) >= from && time.Since(start) < to, nil, errors.New("connection reset")
	})
	return &kube.Client{Groups: groupsOf(api), Dynamic: dynamicfake.NewSimpleDynamicClient(scheme.Scheme)}, api
}
