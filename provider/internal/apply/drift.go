package apply

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
)

// Drifted names the objects that an apply would change or make. One that cannot be compared now, such as behind a
// webhook that is down, is drifted only if it was before.
func (a *Applier) Drifted(ctx context.Context, objects []manifest.Object, before []string) ([]string, error) {
	changes := Changes(objects, objects, manifest.Names(manifest.References(objects)))
	if err := a.look(ctx, changes, false); err != nil {
		return nil, err
	}
	var drifted []string
	wasDrifted := sets.New(before...)
	for _, c := range changes {
		r := c.Reference()
		isDrifted := wasDrifted.Has(r.String())
		switch {
		case isRefusal(c.unchecked), isInvalid(c.unchecked), missesPrerequisite(c.unchecked):
			isDrifted, c.unchecked = true, nil // The update that follows reports the refusal.
		case c.unchecked != nil, c.seen.absent() && r.IsJob():
		default:
			isDrifted = c.seen.absent() || a.isDrifted(c.seen)
		}
		if isDrifted {
			drifted = append(drifted, r.String())
		}
	}
	a.warnOfUnchecked(ctx, changes, "not refreshed")
	return drifted, nil
}
