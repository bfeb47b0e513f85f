package manifest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func TestAProgramReadsEachContentOnce(t *testing.T) {
	var p Program
	read := func(name string) Object {
		objects, _ := p.Read(spec.ManifestContent{Yaml: "{apiVersion: v1, kind: A, metadata: {name: " + name + "}}"})
		return objects[0]
	}
	assert.Same(t, read("a").Unstructured, read("a").Unstructured)
	assert.Equal(t, "b", read("b").GetName())
}

func TestWhatMayHoldASecret(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}}"
	for text, want := range map[string]bool{
		"":     false,
		secret: true,
		"{apiVersion: v1, kind: List, items: [" + secret + "]}":           true,
		"{apiVersion: example.com/v1, kind: Secret, metadata: {name: a}}": false,
		"kind: Secret\nkind: Secret":                                      true,
	} {
		assert.Equal(t, want, new(Program).MayHoldSecret(spec.ManifestContent{Yaml: text}), text)
	}
}

func TestListings(t *testing.T) {
	var p Program
	shop := ObjectReference{APIVersion: "v1", Kind: Namespace, Name: "shop"}
	prod := p.InCluster("prod")
	prod.List("a", []ObjectReference{shop})
	prod.List("b", nil)
	assert.Equal(t, []Listing{{shop, "a"}}, p.InCluster("prod").Namesakes(shop))
	assert.Empty(t, p.InCluster("test").Namesakes(shop))
	assert.Empty(t, p.OfComponent("prod").Matching(ObjectReference.HoldsData))
	assert.Equal(t, []ObjectReference{shop}, prod.Matching(ObjectReference.HoldsData))
	assert.Equal(t, []bool{false, true, false},
		[]bool{prod.HasLeft("a", shop), prod.HasLeft("b", shop), prod.HasLeft("not checked yet", shop)})

	prod.SetDropped(Owner{"b", "C"}, []ObjectReference{shop})
	assert.Len(t, prod.Dropped(), 1)
	prod.SetDropped(Owner{"b", "C"}, nil)
	assert.Empty(t, prod.Dropped())
}
