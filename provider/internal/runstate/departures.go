package runstate

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/compute"
)

// Departure is what the Deletes of one Cluster's node groups do for each other.
type Departure struct {
	// InState names the compute that the guard had when it was deleted.
	InState []string
	// UnderWay counts the Deletes of groups that are running, less those that only wait for another to begin.
	UnderWay int
	// Failed says that one of them has failed.
	Failed bool
	// Listed says that the groups of a cluster that is going have been listed.
	Listed bool
	// Groups are those that another's Delete has acted for.
	Groups []compute.Ref
	// Seen are, in a cluster that stays, those that have been considered for that, or have done their own work.
	Seen []compute.Ref
	// DrainedNodes need no drain of their own. The set is never changed.
	DrainedNodes sets.Set[string]
	// Begun are the groups whose Delete has come, and Ended those whose Delete has succeeded.
	Begun, Ended []compute.Ref
	// Undo puts some of the Groups back in service. It is set with them.
	Undo func(context.Context, []compute.Ref)
	// Unfinished is the rest of the deletions that AWS has accepted, and that no Delete waits for yet.
	Unfinished []func(context.Context) error
}

// AwaitsDeletes reports whether the engine has yet to call the Delete of one of the Groups.
func (d Departure) AwaitsDeletes() bool { return len(d.Awaited()) > 0 }

// Awaited are those of the Groups whose Delete has not begun.
func (d Departure) Awaited() []compute.Ref { return without(d.Groups, d.Begun) }

// Remaining are those of the Groups that may outlive the run.
func (d Departure) Remaining() []compute.Ref { return without(d.Groups, d.Ended) }

func without(all, some []compute.Ref) []compute.Ref {
	return slices.DeleteFunc(slices.Clone(all), func(ref compute.Ref) bool { return slices.Contains(some, ref) })
}
