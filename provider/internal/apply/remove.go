package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// Removal takes objects out of a manifest's hands, and deletes those that no one else wants.
type Removal struct {
	*Applier
	// ClusterGoes saves the look into an object that holds data.
	ClusterGoes bool

	mu    sync.Mutex
	lines []string
}

// Run deletes batch after batch, each once the one before has gone.
func (m *Removal) Run(ctx context.Context, objects []manifest.ObjectReference) error {
	defer func() { show(ctx, report.Info, m.takeLines()) }()
	remove := func(ctx context.Context, r manifest.ObjectReference) error {
		gone, start := wait.For{What: r.String() + " to go"}, time.Now()
		return gone.Until(ctx, func(ctx context.Context) error { return m.tryRemove(ctx, r, start) })
	}
	for batch := range manifest.RemovalBatches(objects) {
		aggregated, rest := m.splitAggregatedRoles(ctx, batch)
		for _, part := range [][]manifest.ObjectReference{aggregated, rest} {
			if err := sideBySide(ctx, part, remove); err != nil {
				return err
			}
		}
	}
	return nil
}

// splitAggregatedRoles finds the ClusterRoles that must go before their parts. Kubernetes applies their rules when a
// part goes, which makes a role again that has gone at the same moment.
func (m *Removal) splitAggregatedRoles(
	ctx context.Context, batch []manifest.ObjectReference,
) (aggregated, rest []manifest.ObjectReference) {
	for _, r := range batch {
		var live kube.Object
		if r.BuiltInKind() == "ClusterRole" {
			live, _ = m.find(ctx, r) // The removal meets the same failure.
		}
		if live.Unstructured != nil && live.Object["aggregationRule"] != nil {
			aggregated = append(aggregated, r)
		} else {
			rest = append(rest, r)
		}
	}
	return aggregated, rest
}

// Preview says what Run would do, and gives the objects that it would delete. unless completes each such line.
func (m *Removal) Preview(
	ctx context.Context, objects []manifest.ObjectReference, unless string,
) (deleted []manifest.ObjectReference) {
	for batch := range manifest.RemovalBatches(objects) {
		// A preview does without the API server, so nothing here fails.
		_ = sideBySide(ctx, batch, func(ctx context.Context, r manifest.ObjectReference) error {
			if m.previewOne(ctx, r, unless) {
				m.mu.Lock()
				defer m.mu.Unlock()
				deleted = append(deleted, r)
			}
			return nil
		})
	}
	show(ctx, report.Info, m.takeLines())
	return deleted
}

func (m *Removal) previewOne(ctx context.Context, r manifest.ObjectReference, unless string) (deleted bool) {
	var live kube.Object
	var kept *keeping
	err := errNoAPI
	if m.Kube != nil {
		live, kept, err = m.judge(ctx, r, nil)
	}
	isListed := func(l manifest.Listing) bool { return l.Identity() == r.Identity() }
	switch {
	case err != nil && slices.ContainsFunc(m.Listings.Namesakes(r), isListed):
	case err == nil && (kept != nil || live.Unstructured == nil):
		m.noteKept(ctx, r, kept)
	case r.HoldsData():
		contents := cmp.Or(m.contentsOf(ctx, live).String(), "0 objects")
		report.Warn(ctx, "%s is deleted%s. With it go: %s", r, unless, contents)
		return true
	default:
		m.addLine("%s: deleted%s", r, unless)
		return true
	}
	return false
}

// othersRemovalTimeout is how long a Namespace or a CRD waits for other manifests that go in the same run to take their
// objects out of it. What stays is listed where this process cannot see, such as in another stack.
const othersRemovalTimeout = 30 * time.Second

// tryRemove succeeds once the object is gone, or no longer this manifest's.
func (m *Removal) tryRemove(ctx context.Context, r manifest.ObjectReference, firstTry time.Time) error {
	defer m.lock(ctx, r).Unlock()
	live, kept, err := m.judge(ctx, r, nil)
	var inside contents
	goes := err == nil && kept == nil && live.Unstructured != nil && live.GetDeletionTimestamp() == nil
	if goes && r.HoldsData() && !m.ClusterGoes {
		inside = m.contentsOf(ctx, live)
		if time.Since(firstTry) < othersRemovalTimeout {
			if len(inside.annotated) > 0 {
				return wait.NotYet("a manifest has %s in it", report.JoinFew(inside.annotated))
			} else if kind := kube.FailureKindOf(inside.err); kind != "" && kind != kube.Forbidden {
				return inside.err
			}
		}
		// An object that has lost its annotation meanwhile may have been taken over.
		live, kept, err = m.judge(ctx, r, inside.annotated)
	}
	switch {
	case err != nil || live.Unstructured == nil:
		return err
	case kept != nil:
		if len(kept.annotations) > 0 {
			_, err = patchMetadata(ctx, live, map[string]any{"annotations": kept.annotations})
		}
		if err == nil {
			m.noteKept(ctx, r, kept)
		}
		return kube.IgnoreGone(err)
	case live.GetDeletionTimestamp() == nil:
		if err := deleteAsRead(ctx, live); err != nil {
			return err
		}
		if inside.String() != "" {
			report.Warn(ctx, "%s is deleted. With it go: %s", r, inside)
		}
		if live, err = m.find(ctx, r); live.Unstructured == nil {
			return kube.IgnoreUnserved(err)
		}
	}
	if r.BuiltInKind() == manifest.Namespace {
		return wait.NotYet("its objects are being deleted")
	}
	return wait.NotYet("it has the finalizers %v", live.GetFinalizers())
}

// deleteAsRead fails if the object has changed since it was judged: somebody may have taken it over.
func deleteAsRead(ctx context.Context, live kube.Object) error {
	asRead := metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())}
	return kube.IgnoreGone(live.API.Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions:     &asRead,
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}))
}

func (m *Removal) noteKept(ctx context.Context, r manifest.ObjectReference, kept *keeping) {
	switch {
	case kept == nil || kept.why == "":
	case kept.surprising:
		report.Warn(ctx, "%s is kept, since it %s. Delete it yourself when it is no longer needed", r, kept.why)
	default:
		m.addLine("kept %s, which %s", r, kept.why)
	}
}

func (m *Removal) addLine(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lines = append(m.lines, fmt.Sprintf(format, args...))
}

func (m *Removal) takeLines() []string {
	lines := m.lines
	m.lines = nil
	slices.Sort(lines)
	return lines
}
