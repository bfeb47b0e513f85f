package manifest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestEveryGroupOfClientGoIsBuiltIn(t *testing.T) {
	for kind := range scheme.Scheme.AllKnownTypes() {
		assert.Contains(t, builtInGroups, kind.Group)
	}
}
