package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// Write makes the changes in order. It waits out an API server or a webhook that does not answer, and a kind that is
// not served yet.
func (a *Applier) Write(ctx context.Context, changes []*Change) error {
	isDone := func(c *Change) bool { return c.Done }
	for batch := range manifest.ApplyBatches(slices.DeleteFunc(slices.Clone(changes), isDone)) {
		for _, c := range batch {
			if c.seen != nil && c.seen.absent() {
				c.seen = nil // No precondition can ask for absence, so it is looked at again as late as can be.
			}
		}
		a.noteAbsent(ctx, batch)
		err := sideBySide(ctx, batch, a.write)
		if err == nil {
			continue
		} else if ctx.Err() != nil || wait.TimedOut(err) || len(batch) == 1 {
			return err
		}
		// An object may have been refused for want of one that the text has before it.
		for _, c := range slices.DeleteFunc(slices.Clone(batch), isDone) {
			if err := a.write(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// A CRD that was just applied is served within seconds.
const crdServedTimeout = 20 * time.Second

func (a *Applier) write(ctx context.Context, c *Change) error {
	r := c.Reference()
	if c.firstTry.IsZero() {
		c.firstTry = time.Now()
	}
	err := wait.For{What: r.String() + " to be applied"}.Until(ctx, func(ctx context.Context) error {
		err := a.tryWrite(ctx, c)
		if apierrors.IsConflict(err) { // What was read has changed, which is no reason to pause.
			err = a.tryWrite(ctx, c)
		}
		if missesPrerequisite(err) && time.Since(c.firstTry) < crdServedTimeout {
			return wait.NotYet("%v", err)
		}
		return a.explain(r, err)
	})
	if c.Done = err == nil; !c.Done {
		return fmt.Errorf("%s: %s: %w", c.Source, r, err)
	}
	return nil
}

// tryWrite writes on the condition that the object is still as it was inspected.
func (a *Applier) tryWrite(ctx context.Context, c *Change) (err error) {
	defer a.lock(ctx, c.Reference()).Unlock()
	seen := c.seen
	c.seen = nil
	if a.Listings.NoteWritten(c.Reference()) || seen == nil {
		if seen, err = a.inspect(ctx, c); err != nil {
			return err
		}
	}
	switch {
	case seen.absent():
		// With no force, it overwrites nothing of an object that has only just appeared.
		return a.send(ctx, c.Reference(), a.bodyOfNew(c), false)
	case seen.live.GetDeletionTimestamp() != nil:
		return wait.NotYet("the last one is still being deleted")
	case seen.immutable != nil:
		if err := deleteAsRead(ctx, seen.live); err != nil {
			return err
		}
		report.Info(ctx, "deleted %s to make it again, since %s is immutable",
			c.Reference(), report.JoinFew(seen.immutable))
		return wait.NotYet("the last one is being deleted")
	case c.inDoubt && !a.isDrifted(seen):
		return nil
	}
	live := seen.live
	if !seen.leftovers.Empty() {
		if live, err = claimLeftovers(ctx, live, seen.leftovers); err != nil {
			return err
		}
	}
	seen.body.SetResourceVersion(live.GetResourceVersion())
	if err = a.send(ctx, c.Reference(), seen.body, true); err == nil {
		a.warnOfOverwrites(ctx, c, seen)
	}
	return err
}

// send asks only for metadata in return, since the answer for a CRD is as large as the CRD.
func (a *Applier) send(ctx context.Context, r manifest.ObjectReference, body json.Marshaler, force bool) error {
	resource, err := a.Kube.ResourceFor(ctx, r.GroupVersionKind())
	if err != nil {
		return err
	}
	data, err := body.MarshalJSON()
	if err != nil {
		return err
	}
	api := a.Kube.Metadata.Resource(resource.GroupVersionResource).Namespace(resource.Scope(r.NamespaceOrDefault()))
	options := metav1.PatchOptions{FieldManager: fieldManager, Force: &force}
	_, err = api.Patch(ctx, r.Name, k8stypes.ApplyPatchType, data, options)
	return kube.ClassifyError(err)
}

func (a *Applier) warnOfOverwrites(ctx context.Context, c *Change, seen *inspection) {
	for _, taken := range takenFields(seen.live, seen.after) {
		report.Warn(ctx, "%s: took %s", c.Reference(), taken)
	}
	_, others := a.splitOwnerAnnotations(seen.live)
	for key, claim := range others {
		name := strings.TrimPrefix(key, ownerAnnotationPrefix)
		mayList := name != a.Name && claim != pendingClaim && !a.Listings.HasLeft(name, c.Reference())
		if mayList && len(changedFields(seen.live.Object, seen.after.Object)) > 0 {
			report.Warn(ctx, "%s: another manifest has applied %s in another form, which this one has overwritten. "+
				"Keep it in one", c.Source, c.Reference())
			return
		}
	}
}
