package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// Plan asks the API server what the changes would do, and fails for those that are sure to be refused. What the run
// may still mend, such as a missing namespace or a webhook that is down, is left for the write to find. Objects that
// do not exist get a dry run only if tryNew is set.
func (a *Applier) Plan(ctx context.Context, changes []*Change, tryNew bool) error {
	if err := a.look(ctx, changes, tryNew); err != nil {
		return err
	}
	var problems prop.Problems
	for _, c := range changes {
		r := c.Reference()
		// A custom resource is judged by the CRD of before the run, which a manifest, an add-on or a chart may change.
		schemaStays := !r.IsCustom() && !a.Upgrading
		if isRefusal(c.unchecked) && !changesCRDOf(changes, r) || isInvalid(c.unchecked) && schemaStays {
			problems.Add(c.Source, "%s: %v", r, a.explain(r, c.unchecked))
		}
		c.Done = c.inDoubt && c.seen != nil && !a.isDrifted(c.seen)
	}
	return problems.FirstFew(prop.Objects).Err()
}

// look inspects each object once, and keeps a failure with its object.
func (a *Applier) look(ctx context.Context, changes []*Change, tryNew bool) error {
	if a.Kube == nil {
		return nil
	}
	if !tryNew {
		a.noteAbsent(ctx, changes)
	}
	return sideBySide(ctx, changes, func(ctx context.Context, c *Change) error {
		if c.seen != nil {
			return nil
		}
		c.unchecked = a.pastSilentWebhooks(ctx, c.Object, func(ctx context.Context) error {
			seen, err := a.inspect(ctx, c)
			if err == nil && seen.absent() && tryNew {
				_, err = seen.dryRun(ctx)
			}
			if err == nil || seen != nil && seen.absent() {
				c.seen = seen
			}
			return err
		})
		return ctx.Err()
	})
}

// noteAbsent saves the read of each object that a list shows not to exist.
func (a *Applier) noteAbsent(ctx context.Context, changes []*Change) {
	references := make([]manifest.ObjectReference, len(changes))
	for i, c := range changes {
		references[i] = c.Reference()
	}
	found := a.listMetadata(ctx, references)
	for i, r := range references {
		if live, listed := found[r]; listed && live == nil {
			changes[i].seen = &inspection{}
		}
	}
}

func isCRDOf(crd, r manifest.ObjectReference) bool {
	return crd.BuiltInKind() == manifest.CRD && strings.HasSuffix(crd.Name, "."+r.GroupVersionKind().Group)
}

func changesCRDOf(changes []*Change, r manifest.ObjectReference) bool {
	return r.IsCustom() && slices.ContainsFunc(changes, func(c *Change) bool { return isCRDOf(c.Reference(), r) })
}

// Describe tells the user what a plan has found, by objects and fields, and never by values.
func (a *Applier) Describe(ctx context.Context, changes []*Change) {
	var edits, additions, warnings []string
	for _, c := range changes {
		r, fields := c.Reference(), c.fields()
		switch {
		case c.Done:
		case c.seen != nil && c.seen.absent(), c.seen == nil && c.previous == nil:
			additions = append(additions, r.String())
		case c.seen != nil && c.seen.immutable != nil:
			warnings = append(warnings, fmt.Sprintf("%s is deleted and made again, since %s is immutable",
				r, report.JoinFew(c.seen.immutable)))
		case len(fields) > 0:
			edits = append(edits, fmt.Sprintf("%s: %s", r, strings.Join(firstFew(fields, mostFields), ", ")))
		case c.previous == nil:
			edits = append(edits, fmt.Sprintf("%s: listed here from now on, and stays as it is", r))
		default:
			edits = append(edits, fmt.Sprintf("%s: applied again", r))
		}
		if c.seen != nil && c.seen.after != nil {
			for _, taken := range takenFields(c.seen.live, c.seen.after) {
				warnings = append(warnings, fmt.Sprintf("%s: takes %s", r, taken))
			}
		}
	}
	for _, name := range additions {
		edits = append(edits, name+": to be created")
	}
	show(ctx, report.Info, edits)
	show(ctx, report.Warn, warnings)
	a.warnOfUnchecked(ctx, changes, "did not pass a dry run")
}

// Longer lists are cut, so that a new chart does not bury the rest of a preview.
const (
	mostLines  = 50
	mostFields = 20
)

func firstFew(items []string, most int) []string {
	if len(items) <= most {
		return items
	}
	return append(slices.Clip(items[:most]), fmt.Sprintf("and %d more", len(items)-most))
}

func show(ctx context.Context, send func(context.Context, string, ...any), lines []string) {
	if len(lines) > 0 {
		send(ctx, "%s", strings.Join(firstFew(lines, mostLines), "\n"))
	}
}

// warnOfUnchecked gives each reason once, and none that this very run mends.
func (a *Applier) warnOfUnchecked(ctx context.Context, changes []*Change, outcome string) {
	byReason, crdListed := map[string][]string{}, map[string]bool{}
	for _, c := range changes {
		r := c.Reference()
		if c.unchecked == nil || apierrors.IsNotFound(c.unchecked) {
			continue
		}
		if missesPrerequisite(c.unchecked) {
			if _, asked := crdListed[r.APIVersion]; !asked {
				defines := func(crd manifest.ObjectReference) bool { return isCRDOf(crd, r) }
				crdListed[r.APIVersion] = len(a.Listings.Matching(defines)) > 0
			}
			if crdListed[r.APIVersion] {
				continue
			}
		}
		reason := a.explain(r, c.unchecked).Error()
		byReason[reason] = append(byReason[reason], r.String())
	}
	var lines []string
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		lines = append(lines, fmt.Sprintf("%s %s: %s", report.JoinFew(byReason[reason]), outcome, reason))
	}
	show(ctx, report.Warn, firstFew(lines, prop.MostShown))
}
