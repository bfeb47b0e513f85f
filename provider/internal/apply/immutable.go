package apply

import (
	"context"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// speaksOfChange matches every way in which the API server says that a field of a built-in kind is immutable.
var speaksOfChange = regexp.MustCompile(`(?i)immutable|updates? |chang|less than`)

// judgeRefusedEdit tells an immutable field from a wrong value, which the API server both calls invalid, in many
// words. It tries to create the object: the server validates it before it finds that the name is taken. So an object
// is deleted only if its successor is known to be valid. The result is nil if the object is to be made again.
func (a *Applier) judgeRefusedEdit(ctx context.Context, c *Change, seen *inspection, refused error) error {
	if !apierrors.IsInvalid(refused) && !strings.Contains(refused.Error(), "immutable") {
		return refused
	}
	// A policy may refuse only updates, and our fields may clash with another manager's. Neither is worth a deletion.
	reason := refused.Error()
	if !c.Reference().IsCustom() && (dependsOnOthers.MatchString(reason) || !speaksOfChange.MatchString(reason)) {
		return refused
	}
	options := metav1.CreateOptions{FieldManager: fieldManager, DryRun: []string{metav1.DryRunAll}}
	if _, err := seen.live.API.Create(ctx, a.bodyOfNew(c), options); !apierrors.IsAlreadyExists(err) {
		if apierrors.IsInvalid(err) {
			return err // It has only what is wrong with the values.
		}
		return refused
	}
	fields := narrowed(refusedFields(refused), c.editedFields())
	why := a.whyNotRecreated(c.Reference(), seen)
	switch {
	case why == "" && a.OnImmutableChange == spec.ImmutableRecreate:
		seen.immutable = fields
		return nil
	case why == "":
		why = "or set onImmutableChange: recreate"
	default:
		why = "or delete it yourself: onImmutableChange does not cover " + why
	}
	if reason = " The API server says: " + shortened(reason); a.hidesReasons(c.Reference()) {
		reason = ""
	}
	return refusef("%s is immutable. Put it back, give the object a new name, %s.%s",
		report.JoinFew(fields), why, reason)
}

// narrowed replaces a field that the server names, such as spec, by the edited fields inside it.
func narrowed(refused, edited []string) []string {
	var fields []string
	for _, field := range refused {
		isOutside := func(path string) bool { return !strings.HasPrefix(path, field) }
		inside := slices.DeleteFunc(slices.Clone(edited), isOutside)
		if len(inside) == 0 {
			inside = []string{field}
		}
		fields = append(fields, inside...)
	}
	if len(fields) == 0 {
		fields = edited
	}
	if len(fields) == 0 {
		return []string{"a field"}
	}
	return slices.Compact(fields)
}

// whyNotRecreated says what keeps an object from being deleted and made again, if anything does.
func (a *Applier) whyNotRecreated(r manifest.ObjectReference, seen *inspection) string {
	claimTemplates, _, _ := unstructured.NestedSlice(seen.live.Object, "spec", "volumeClaimTemplates")
	switch {
	case r.HoldsData(), len(claimTemplates) > 0:
		return "what holds data"
	case r.IsCustom():
		return "a custom resource, which may hold data"
	case holdsOthersData(seen.live.Unstructured):
		return "what holds data that others have written"
	case a.isPreexisting(seen.live):
		return "an object that was there before the manifest"
	case takenOverBy(seen.live) != "":
		return "an object that " + takenOverBy(seen.live) + " has taken over"
	}
	return ""
}

// holdsOthersData is for a Secret or ConfigMap that a controller has filled.
func holdsOthersData(live *unstructured.Unstructured) bool {
	_, others := managersOf(live)
	for _, other := range others {
		for _, path := range leavesOf(other.fields) {
			if sets.New("data", "binaryData", "stringData").Has(lastField(path[:1])) {
				return true
			}
		}
	}
	return false
}
