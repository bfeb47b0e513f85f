package manifest

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// Owner is one Manifest resource. A replacement has the same name and a new claim; a rename is the other way round.
type Owner struct{ Name, Claim string }

// Listing is an object as one manifest names it.
type Listing struct {
	ObjectReference
	OwnerName string
}

// Listings is what the manifests of a program list in one cluster, and what they have dropped. Its zero value is empty.
type Listings struct {
	mu         sync.Mutex
	owners     map[string]bool
	namesakes  map[[2]string][]Listing
	lastListed time.Time
	dropped    map[Owner][]ObjectReference
	deleted    map[ObjectReference]bool
	written    map[[2]string]bool
	elsewhere  map[ObjectReference]bool
}

// namesakeKey is the same for every spelling of an object. Only the API server knows whether a kind has namespaces.
func namesakeKey(r ObjectReference) [2]string { return [2]string{r.Kind, r.Name} }

func (l *Listings) lock() (unlock func()) {
	l.mu.Lock()
	if l.owners == nil {
		l.owners, l.namesakes = map[string]bool{}, map[[2]string][]Listing{}
		l.dropped, l.deleted = map[Owner][]ObjectReference{}, map[ObjectReference]bool{}
		l.written, l.elsewhere = map[[2]string]bool{}, map[ObjectReference]bool{}
	}
	return l.mu.Unlock
}

// List records what a manifest lists.
func (l *Listings) List(ownerName string, objects []ObjectReference) {
	defer l.lock()()
	if l.owners[ownerName] {
		return
	}
	l.owners[ownerName], l.lastListed = true, time.Now()
	for _, r := range objects {
		l.namesakes[namesakeKey(r)] = append(l.namesakes[namesakeKey(r)], Listing{r, ownerName})
	}
}

// LastListed is when the latest manifest arrived.
func (l *Listings) LastListed() time.Time {
	defer l.lock()()
	return l.lastListed
}

// Namesakes are the listings that may name the object: those of its kind and name.
func (l *Listings) Namesakes(r ObjectReference) []Listing {
	defer l.lock()()
	return slices.Clone(l.namesakes[namesakeKey(r)])
}

// HasLeft reports whether a manifest is known to list the object no more.
func (l *Listings) HasLeft(ownerName string, r ObjectReference) bool {
	defer l.lock()()
	lists := func(listing Listing) bool { return listing.OwnerName == ownerName }
	return l.owners[ownerName] && !slices.ContainsFunc(l.namesakes[namesakeKey(r)], lists)
}

// Matching are the listed objects that match, in no order.
func (l *Listings) Matching(match func(ObjectReference) bool) (found []ObjectReference) {
	defer l.lock()()
	for _, listings := range l.namesakes {
		for _, listing := range listings {
			if match(listing.ObjectReference) {
				found = append(found, listing.ObjectReference)
			}
		}
	}
	return found
}

// NoteOwnedElsewhere records an object that something other than a manifest wants.
func (l *Listings) NoteOwnedElsewhere(r ObjectReference) {
	defer l.lock()()
	l.elsewhere[r] = true
}

// OwnedElsewhere are the objects that something other than a manifest wants, and that match.
func (l *Listings) OwnedElsewhere(match func(ObjectReference) bool) []ObjectReference {
	defer l.lock()()
	return slices.DeleteFunc(slices.Collect(maps.Keys(l.elsewhere)), func(r ObjectReference) bool { return !match(r) })
}

// IsNamespaceResource reports whether the program has a Namespace resource of this name.
func (l *Listings) IsNamespaceResource(name string) bool {
	defer l.lock()()
	return l.elsewhere[NamespaceReference(name)]
}

// SetDropped records what a manifest has left for the end of the run to delete.
func (l *Listings) SetDropped(owner Owner, objects []ObjectReference) {
	defer l.lock()()
	if l.dropped[owner] = objects; len(objects) == 0 {
		delete(l.dropped, owner)
	}
}

// Dropped is what is left for the end of the run to delete.
func (l *Listings) Dropped() map[Owner][]ObjectReference {
	defer l.lock()()
	return maps.Clone(l.dropped)
}

// NoteDeleted records the objects that an update deletes before the end of the run.
func (l *Listings) NoteDeleted(objects []ObjectReference) {
	defer l.lock()()
	for _, r := range objects {
		l.deleted[r.Identity()] = true
	}
}

// WasDeleted reports whether an earlier update of the run deletes the object.
func (l *Listings) WasDeleted(r ObjectReference) bool {
	defer l.lock()()
	return l.deleted[r.Identity()]
}

// NoteWritten records that a manifest writes an object, and reports whether one may have done so before in this run.
func (l *Listings) NoteWritten(r ObjectReference) (before bool) {
	defer l.lock()()
	before, l.written[namesakeKey(r)] = l.written[namesakeKey(r)], true
	return before
}
