package apply

import (
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Later releases read these, so they never change.
const (
	fieldManager = "eksready"
	// ownerAnnotationPrefix starts one annotation for each manifest that lists the object. The last to drop
	// the object deletes it.
	ownerAnnotationPrefix = "eksready.io/held-by-"
	// preexistingAnnotation is on an object that was there before any manifest, and so is never deleted.
	preexistingAnnotation = "eksready.io/borrowed"
	// pendingClaim stands for the claim of a manifest that lists the object and has not applied it yet.
	pendingClaim = "pending"
)

func isOwnerAnnotation(key, _ string) bool { return strings.HasPrefix(key, ownerAnnotationPrefix) }

// splitOwnerAnnotations splits an object's owner annotations into this manifest's and the others'.
func (a *Applier) splitOwnerAnnotations(live metav1.Object) (own, others map[string]string) {
	own, others = map[string]string{}, map[string]string{}
	for key, claim := range live.GetAnnotations() {
		switch {
		case !isOwnerAnnotation(key, claim):
		case claim == a.Claim, a.Claim == "", claim == pendingClaim && key == ownerAnnotationPrefix+a.Name:
			own[key] = claim
		default:
			others[key] = claim
		}
	}
	return own, others
}

// owns reports whether the object bears this manifest's claim.
func (a *Applier) owns(live metav1.Object) bool {
	own, _ := a.splitOwnerAnnotations(live)
	return len(own) > 0
}

// isPreexisting reports whether the object was there before any manifest listed it.
func (a *Applier) isPreexisting(live metav1.Object) bool {
	own, others := a.splitOwnerAnnotations(live)
	return len(own)+len(others) == 0 || live.GetAnnotations()[preexistingAnnotation] != ""
}

// setOwnerAnnotations readies an object to be sent. All manifests share a field manager, so the others' annotations
// must be sent again.
func (a *Applier) setOwnerAnnotations(body, live *unstructured.Unstructured) {
	annotations := map[string]string{}
	maps.Copy(annotations, body.GetAnnotations())
	maps.DeleteFunc(annotations, isOwnerAnnotation) // From `kubectl get`.
	if live != nil {
		_, others := a.splitOwnerAnnotations(live)
		maps.Copy(annotations, others)
		if a.isPreexisting(live) {
			annotations[preexistingAnnotation] = "true"
		}
	}
	annotations[ownerAnnotationPrefix+a.Name] = a.Claim
	body.SetAnnotations(annotations)
}
