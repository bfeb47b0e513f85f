package resources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

// checkFree says in a preview what acquire would refuse. An object that cannot be read is left for the update to meet.
func (o object) checkFree(ctx context.Context) error {
	live, err := o.describe(ctx)
	if err != nil || live.DeletionBegun() || live.Stillborn() {
		return nil //nolint:nilerr // See above.
	}
	standing := claimant(o.op, "").Judge(live.Tags)
	switch {
	case standing == ownership.Interrupted, standing == ownership.Unfit: // The scope may not be known yet.
	case standing == ownership.Predecessor && !o.alwaysNew:
	case o.adopts && standing != ownership.OfAnotherStack:
	default:
		return taken{o, standing, live}
	}
	return nil
}

// taken is the error for an object that has the name, and that the resource may not take.
type taken struct {
	object   object
	standing ownership.Standing
	live     awsapi.Condition
}

func (t taken) Error() string {
	what := t.object.what
	switch {
	case t.standing == ownership.OfAnotherStack:
		return t.object.op.Stack().HeldElsewhere(what, t.live.Tags).Error() + ". Otherwise choose another name"
	case t.standing == ownership.Unmarked:
		return what + " already exists, and this resource did not make it. Choose another name, import it, or delete it"
	case t.standing == ownership.Predecessor:
		return what + " is this resource's already, and cannot be replaced under the same name. Leave it out of --replace. " +
			"If it has left the state, import or adopt it"
	case t.live.Tags[ownership.PendingMark] != "":
		return "an interrupted run of this stack made " + what + " under another name, or from other inputs. " +
			"Deploy that program once more, or delete it"
	}
	return renamed(t.object.op.Component(), t.object.op.URN.Name(), what, t.live.Tags).Error()
}

// renamed shows the alias that keeps an object. For a child, it belongs on the component.
func renamed(component, name, what string, tags ownership.Tags) error {
	former := ownership.HolderOf(tags).Resource.Name
	if suffix := strings.TrimPrefix(name, component); component != "" && (former == "" || strings.HasSuffix(former, suffix)) {
		name, former = component, strings.TrimSuffix(former, suffix)
	} else if component != "" {
		return fmt.Errorf("%s is held by %s of this stack, and no alias can move it into %s. Remove it there in one "+
			"`pulumi up`, and add it here in the next", what, former, component)
	}
	alias := fmt.Sprintf("{ name: %q }", cmp.Or(former, "<its old name>"))
	if former == name {
		alias = "{ parent: <its old parent> }"
	}
	return fmt.Errorf("%s is held by another resource of this stack. If that has been renamed to %s, give it the resource "+
		"option `aliases: [%s]`. Otherwise choose another name", what, name, alias)
}

// heldByResource reports whether an error says that a resource, of this stack or another, has the name.
func heldByResource(err error) bool {
	t, ok := errors.AsType[taken](err)
	return ok && t.standing != ownership.Unmarked
}
