package nodes

import (
	"context"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/owned"
	"github.com/eksready/pulumi-eksready/provider/internal/runstate"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// adoptionArgs are those of a managed group or a Fargate profile that another tool made.
type adoptionArgs struct {
	// One that exists already, to take over as it is. Inputs that are left out then keep their live values, also
	// through a replacement. Defaults to none. A change is refused.
	Adopt *spec.AdoptByName `json:"adopt,omitempty" is:"identity"`
	// Set it to true when you drop adopt, for inputs that are left out to go on keeping their live values. Defaults to
	// false. A change replaces nothing.
	KeepLiveValues bool `json:"keepLiveValues,omitempty"`
}

func (a adoptionArgs) keepsLiveValues() bool { return a.Adopt != nil || a.KeepLiveValues }

func adoptedName() prop.Path { return prop.Adopt.Field(prop.Name) }

func (a adoptionArgs) nameProblems(name string) (problems prop.Problems) {
	if a.Adopt != nil && name != "" {
		problems.Add(prop.Name, "cannot be given with adopt, which names it. A replacement gets a generated name")
	}
	return problems
}

// adjustDiff lets adopt come and go, as long as it names what the resource has or had.
func (a adoptionArgs) adjustDiff(
	ctx context.Context, op *lifecycle.Op, held compute.Ref, want adoptionArgs, diff *lifecycle.Diff,
) error {
	if a.keepsLiveValues() == want.keepsLiveValues() {
		diff.Ignore(prop.Adopt)
		diff.Ignore(prop.KeepLiveValues)
	}
	switch name := awsapi.OrZero(want.Adopt).Name; {
	case !op.InProgram() || !op.Known(prop.Adopt) || !op.Known(prop.KeepLiveValues):
	case a.keepsLiveValues() && !want.keepsLiveValues() && op.Component() != "":
		return lostRecordError(held)
	case a.keepsLiveValues() && !want.keepsLiveValues():
		return prop.Adopt.Errorf("without it, what %s leaves out would get defaults. Set keepLiveValues to true", held)
	case name != "" && name != held.Name && name != awsapi.OrZero(a.Adopt).Name && !a.KeepLiveValues:
		return adoptedName().Errorf("this resource holds %s already, and cannot adopt another. "+
			"Put adopt back as it was, and give %s a resource of its own", held, name)
	}
	return nil
}

// lostRecordError is for adopted compute in a component, which would otherwise be replaced with the defaults.
func lostRecordError(held compute.Ref) error {
	return prop.Adopt.Errorf("%s was adopted, and its Preflight has lost the record of that, so what the program "+
		"leaves out would get defaults. Put `adopt: { name: %q }` back for one `pulumi up`", held, held.Name)
}

func (nodeGroup) FindsPredecessor()      {}
func (fargateProfile) FindsPredecessor() {}

// hasPredecessor tells --replace of compute that the stack has from a pattern that also matches a new resource.
func hasPredecessor(ctx context.Context, op *lifecycle.Op, cluster compute.Cluster, named compute.Ref) (bool, error) {
	all, err := cluster.List(ctx, kindsThatSucceed(named)...)
	return slices.ContainsFunc(all, func(other compute.State) bool {
		sameResource := ownership.HolderOf(other.Health.Tags).Resource.Name == owned.ResourceOf(op).Name
		return owned.CreatingStack(op).Owns(other.Health.Tags) && (sameResource || other.Ref == named)
	}), err
}

// kindsThatSucceed are those that can take the compute's place under its key.
func kindsThatSucceed(ref compute.Ref) []compute.Kind {
	if ref.HasNodes() {
		return compute.KindsWithNodes()
	}
	return []compute.Kind{ref.Kind}
}

// takesOver reports whether a Create is to take the named compute over. It is false for a replacement, and once an
// earlier replacement has taken that one's place. differences are what could not be changed in place.
func (a adoptionArgs) takesOver(
	ctx context.Context, op *lifecycle.Op, cluster compute.Cluster, kind compute.Kind,
	differences func() (prop.Problems, error),
) (bool, error) {
	if a.Adopt == nil || op.InState() {
		return false, nil
	}
	ref := compute.Ref{Kind: kind, Name: a.Adopt.Name}
	if op.ReplacedOnRequest() {
		if found, err := hasPredecessor(ctx, op, cluster, ref); found || err != nil {
			return false, err
		}
	}
	live, err := awsapi.RetryNotFound(ctx, cluster.HealthReader(ref))
	if awsapi.Gone(err) {
		return false, refuseUnlessSucceeded(ctx, op, cluster, ref)
	} else if err != nil {
		return false, err
	}
	own := owned.Claimant(op, "").Classify(live.Tags) == ownership.Predecessor
	if problem := preflight.AdoptionProblem(op.Stack(), ref, live); problem != "" && (!own || live.DeletionBegun()) {
		return false, adoptedName().Errorf("%s", problem)
	}
	object := runstate.Adoptable{Cluster: cluster.Name, Kind: kind.String(), Name: ref.Name}
	if err := owned.ReserveAdoption(op, object); err != nil {
		return false, adoptedName().Errorf("%w", err)
	}
	problems, err := differences()
	if len(problems) > 0 && own && !ownership.IsBeingAdopted(live.Tags) { // State has lost its failed replacement.
		noteReplaced(op, ref.Name)
		return false, err
	} else if len(problems) > 0 {
		return false, problems
	}
	return err == nil, err
}

// refuseUnlessSucceeded is for a name that the cluster does not have. After a change of type, it is another kind's.
func refuseUnlessSucceeded(ctx context.Context, op *lifecycle.Op, cluster compute.Cluster, ref compute.Ref) error {
	all, err := cluster.List(ctx, kindsThatSucceed(ref)...)
	if err != nil || slices.ContainsFunc(all, func(other compute.State) bool {
		holder := ownership.HolderOf(other.Health.Tags).Resource
		return op.Stack().Owns(other.Health.Tags) && holder.Name == owned.ResourceOf(op).Name
	}) {
		return err
	}
	all = slices.DeleteFunc(all, func(other compute.State) bool { return other.Ref.Kind != ref.Kind })
	return adoptedName().Errorf("%s", preflight.NothingToAdopt(cluster.Name, ref, all))
}

// canPreviewAdoption is false while it is not known what there is to look at.
func (a adoptionArgs) canPreviewAdoption(op *lifecycle.Op) bool {
	return a.Adopt != nil && op.Known(prop.Adopt) && op.Known(prop.ClusterName)
}

// claim is AdoptForeign for compute that has just been seen.
func claim(ctx context.Context, o owned.Object) error {
	found, err := o.AdoptForeign(ctx)
	if err == nil && !found {
		return adoptedName().Errorf("%s has just gone. Remove adopt, and a new one is made", o.What)
	}
	return err
}

// ignoreUnlessDifferent drops the changes of inputs that are left out, or only spell out what AWS has.
func ignoreUnlessDifferent(op *lifecycle.Op, diff *lifecycle.Diff, differences prop.Problems, inputs ...prop.Path) {
	for _, input := range inputs {
		differs := slices.ContainsFunc(differences, func(p prop.Problem) bool { return p.Path == input.String() })
		if !differs && op.Known(input) {
			diff.Ignore(input)
		}
	}
}
