package apply

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

var errNoAPI = errors.New("the API server does not answer")

// keeping is why an object that a manifest has dropped stays. Only annotations change: the earlier values of its
// fields are not known, and dropping the fields could break it.
type keeping struct {
	// why completes "it ...", and is empty if there is nothing to tell.
	why        string
	surprising bool
	// annotations are a merge patch.
	annotations map[string]any
}

// judge reads an object that a manifest has dropped. It is to be deleted if it exists and nothing keeps it.
// annotatedContents are the objects in it that some manifest has applied.
func (m *Removal) judge(
	ctx context.Context, r manifest.ObjectReference, annotatedContents []string,
) (kube.Object, *keeping, error) {
	live, err := m.find(ctx, r)
	if live.Unstructured == nil {
		return live, nil, kube.IgnoreUnserved(err)
	}
	own, others := m.splitOwnerAnnotations(live)
	listers, err := m.listersOf(ctx, r, live)
	if err != nil || len(own) == 0 || slices.Contains(listers, m.Name) {
		return live, &keeping{}, err
	}
	kept := &keeping{annotations: map[string]any{}}
	for key := range own {
		kept.annotations[key] = nil
	}
	for _, name := range listers {
		// With no annotation at all, its new manifest would take the object for one that was there before.
		if key := ownerAnnotationPrefix + name; others[key] == "" {
			kept.annotations[key] = pendingClaim
		}
	}
	owner := takenOverBy(live)
	switch {
	case len(others)+len(listers) > 0:
		kept.why = "another manifest lists"
	case m.isPreexisting(live):
		kept.why, kept.annotations[preexistingAnnotation] = "was there before the manifest", nil
	case live.GetDeletionTimestamp() != nil:
		return live, nil, nil
	case owner != "":
		kept.why = owner + " has taken over"
		m.Listings.NoteOwnedElsewhere(r)
	case r.BuiltInKind() == manifest.Namespace && m.Listings.IsNamespaceResource(r.Name):
		kept.why = "is a Namespace resource now"
	default:
		wanted, err := m.wantedContents(ctx, r, live.Unstructured)
		if len(wanted) == 0 {
			wanted = annotatedContents
		}
		if len(wanted) == 0 {
			return live, nil, err
		}
		kept.why, kept.surprising = "would take along "+report.JoinFew(wanted), true
	}
	return live, kept, nil
}

// listersOf names the manifests of the program that list the object, however they spell it.
func (a *Applier) listersOf(
	ctx context.Context, r manifest.ObjectReference, live kube.Object,
) (names []string, _ error) {
	for _, listing := range a.Listings.Namesakes(r) {
		same := live.GetNamespace() == "" || live.GetNamespace() == listing.NamespaceOrDefault()
		if same && listing.GroupVersionKind().Group != r.GroupVersionKind().Group {
			// Two API groups can serve one object.
			other, err := a.find(ctx, listing.ObjectReference)
			if kube.IgnoreUnserved(err) != nil {
				return nil, err
			}
			same = other.Unstructured != nil && other.GetUID() == live.GetUID()
		}
		if same {
			names = append(names, listing.OwnerName)
		}
	}
	return names, nil
}

// LeftToRemove keeps the dropped objects that still bear the manifest's claim, and that it does not list under another
// spelling. It keeps those too that it cannot read.
func (a *Applier) LeftToRemove(ctx context.Context, dropped []manifest.ObjectReference) []manifest.ObjectReference {
	if a.Kube == nil {
		return dropped
	}
	claimed, _, err := a.SplitByClaim(ctx, dropped)
	if err != nil {
		return dropped
	}
	isOwn := func(l manifest.Listing) bool { return l.OwnerName == a.Name }
	return slices.DeleteFunc(claimed, func(r manifest.ObjectReference) bool {
		if !slices.ContainsFunc(a.Listings.Namesakes(r), isOwn) {
			return false
		}
		var listers []string
		if live, _ := a.find(ctx, r); live.Unstructured != nil {
			listers, _ = a.listersOf(ctx, r, live)
		}
		return slices.Contains(listers, a.Name)
	})
}

// wantedContents names the objects that would go with a Namespace or a CRD, and that must stay.
func (m *Removal) wantedContents(
	ctx context.Context, r manifest.ObjectReference, live *unstructured.Unstructured,
) (names []string, _ error) {
	definedKind, _, _ := unstructured.NestedString(live.Object, "spec", "names", "kind")
	_, definedGroup, _ := strings.Cut(r.Name, ".")
	contains := func(o manifest.ObjectReference) bool {
		if r.Kind == manifest.Namespace {
			return o.Namespace == r.Name
		}
		return o.Kind == definedKind && o.GroupVersionKind().Group == definedGroup
	}
	if kind := r.BuiltInKind(); kind != manifest.Namespace && kind != manifest.CRD {
		return nil, nil
	}
	for _, o := range slices.Concat(m.Listings.Matching(contains), m.Listings.OwnedElsewhere(contains)) {
		// Charts give a namespace to kinds that have none.
		resource, err := m.Kube.ResourceFor(ctx, o.GroupVersionKind())
		if kube.IgnoreUnserved(err) != nil {
			return nil, err
		}
		if r.Kind == manifest.CRD || err != nil || resource.Namespaced {
			names = append(names, o.String())
		}
	}
	slices.Sort(names)
	return names, nil
}
