package manifest

import (
	"crypto/sha256"
	"encoding/json"
	"io"
	"slices"
	"sync"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Program is the manifests that one run has met. Its zero value is ready to use.
type Program struct {
	// read has a function that gives the result of Read, by a digest of the content.
	read sync.Map
	// byCluster and byComponent have *Listings, by name.
	byCluster, byComponent sync.Map
}

// Read reads each content once, however many of the engine's calls bring it. Callers must not change the objects.
func (p *Program) Read(content spec.ManifestContent) ([]Object, prop.Problems) {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(content.Objects) // They came from JSON, and a digest takes any write.
	_, _ = io.WriteString(digest, content.Yaml)
	once := sync.OnceValues(func() ([]Object, prop.Problems) { return Read(content) })
	read, _ := p.read.LoadOrStore(string(digest.Sum(nil)), once)
	objects, problems := read.(func() ([]Object, prop.Problems))()
	return slices.Clip(objects), slices.Clip(problems)
}

// MayHoldSecret reports whether the content lists a Secret, or cannot be read well enough to tell.
func (p *Program) MayHoldSecret(content spec.ManifestContent) bool {
	if content.Yaml == "" && len(content.Objects) == 0 {
		return false
	}
	objects, problems := p.Read(content)
	isSecret := func(o Object) bool { return o.Reference().BuiltInKind() == Secret }
	return len(problems) > 0 || slices.ContainsFunc(objects, isSecret)
}

// InCluster is what the Manifest resources that the engine has checked so far list in a cluster.
func (p *Program) InCluster(name string) *Listings { return listingsOf(&p.byCluster, name) }

// OfComponent is what a Cluster's manifests list. It is complete before the first of its children is made.
func (p *Program) OfComponent(name string) *Listings { return listingsOf(&p.byComponent, name) }

func listingsOf(byName *sync.Map, name string) *Listings {
	listings, _ := byName.LoadOrStore(name, &Listings{})
	return listings.(*Listings)
}
