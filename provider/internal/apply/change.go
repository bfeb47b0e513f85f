package apply

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Change is an object that is to be written.
type Change struct {
	manifest.Object
	// Done says that the cluster holds the object as it is listed.
	Done bool

	// previous is the object as the manifest last listed it, normalized, or nil.
	previous *unstructured.Unstructured
	// edited says that the program has changed the object, and inDoubt that only the cluster may have.
	edited, inDoubt     bool
	comesWithAutoscaler bool

	// seen is nil until the API server has been asked, and unchecked is then why a plan could not ask it.
	seen      *inspection
	unchecked error
	firstTry  time.Time
}

// inspection is what an apply would do to the object as it was when it was read.
type inspection struct {
	live kube.Object
	body *unstructured.Unstructured
	// after is the result of the dry run, which a new object and one that is made again do not have.
	after     *unstructured.Unstructured
	leftovers *fieldpath.Set
	// immutable has the fields for which the object is made again.
	immutable []string
}

func (i *inspection) absent() bool { return i.live.Unstructured == nil }

// Changes picks the objects that must be written: those that are new or edited, and those in doubt, by their names.
func Changes(previous, wanted []manifest.Object, inDoubt []string) (changes []*Change) {
	was := map[manifest.ObjectReference]manifest.Object{}
	for _, o := range previous {
		was[o.Reference().Identity()] = o
	}
	doubted := sets.New(inDoubt...)
	autoscaled := autoscalerTargets(wanted)
	for _, o := range wanted {
		c := &Change{Object: o, comesWithAutoscaler: autoscaled[o.Reference().Identity()]}
		if old, wasListed := was[o.Reference().Identity()]; wasListed {
			c.edited = !equal(old.Object, o.Object)
			if c.inDoubt = !c.edited && doubted.Has(o.Reference().String()); !c.edited && !c.inDoubt {
				continue
			}
			c.previous = normalized(old)
		}
		changes = append(changes, c)
	}
	return changes
}

// inspect reads the object, and tries the change on one that exists by a dry run. It fails with a refusal that holds
// whatever else the run does, or with the API server's own error.
func (a *Applier) inspect(ctx context.Context, c *Change) (*inspection, error) {
	live, err := a.find(ctx, c.Reference())
	if err != nil {
		return nil, err
	}
	seen := &inspection{live: live}
	if seen.body, err = a.bodyFor(ctx, c, live.Unstructured); err != nil || seen.absent() {
		return seen, err
	}
	seen.leftovers = leftoverFields(c.Reference(), seen.body, live.Unstructured)
	seen.after, err = seen.dryRun(ctx)
	if err != nil {
		return seen, a.judgeRefusedEdit(ctx, c, seen, err)
	}
	if taken := takenFields(live, seen.after); len(taken) > 0 && a.OnConflict == spec.ConflictRefuse {
		return seen, refusef("it would take %s, and onConflict is refuse. Remove what is not yours from the manifest, "+
			"or set onConflict: force", strings.Join(taken, ", and "))
	}
	return seen, nil
}

func (i *inspection) dryRun(ctx context.Context) (*unstructured.Unstructured, error) {
	body := i.body
	if field := strategyField[body.GetKind()]; !i.absent() && i.leftovers.Has(pathOf("spec", field, "rollingUpdate")) {
		// The new strategy is valid only once the leftovers are claimed, which a dry run cannot do.
		body = body.DeepCopy()
		unstructured.RemoveNestedField(body.Object, "spec", field)
	}
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: []string{metav1.DryRunAll}}
	after, err := i.live.API.Apply(ctx, body.GetName(), body, options)
	return after, kube.ClassifyError(err)
}

// fields names what the change does to the live object or, where that is nothing or not known, to its text.
func (c *Change) fields() (fields []string) {
	if c.seen != nil && c.seen.after != nil {
		fields = changedFields(c.seen.live.Object, c.seen.after.Object)
		for _, path := range leavesOf(c.seen.leftovers) {
			fields = append(fields, strings.TrimPrefix(path.String(), "."))
		}
	}
	if c.edited && (len(fields) == 0 || c.seen.leftovers.Size() > 0) {
		fields = append(fields, c.editedFields()...)
	}
	return slices.Compact(slices.Sorted(slices.Values(fields)))
}

func (c *Change) editedFields() []string {
	if !c.edited {
		return nil
	}
	return changedFields(c.previous.Object, normalized(c.Object).Object)
}

// isDrifted reports whether the object lacks something that the manifest lists, or the manifest's claim.
func (a *Applier) isDrifted(seen *inspection) bool {
	return seen.after == nil || !a.owns(seen.live) || seen.live.GetDeletionTimestamp() != nil ||
		len(changedListedFields(seen.live.Object, seen.after.Object, seen.body.Object)) > 0
}
