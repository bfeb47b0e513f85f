package preflight

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/compute"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// AdoptedCompute is what the cluster has of the groups and profiles that a program adopts, or once adopted.
type AdoptedCompute struct {
	// Records are those for the next state.
	Records spec.AdoptionRecords
	entries []adoptedEntry
	// problems are about which object is adopted. The rules judge the rest.
	problems prop.Problems
}

// adoptedEntry is one key of nodeGroups or fargateProfiles.
type adoptedEntry struct {
	compute.Declaration
	record, old spec.AdoptionRecord
	// first is true while the stack has yet to take it over, and replaced once it holds a successor instead.
	first, replaced bool
	// current names what runs under the key now, if anything. One of the three below has it.
	current      string
	group        *ekstypes.Nodegroup
	profile      *ekstypes.FargateProfile
	scalingGroup *LiveSelfManagedGroup
	// ownRole and ownTemplate say that the stack made what it runs on. They are read only for a new record.
	ownRole, ownTemplate bool
}

// adoptionReader matches the program's keys with the cluster's compute.
type adoptionReader struct {
	Request
	cluster compute.Cluster
	live    *ekstypes.Cluster
	version string
	listed  map[compute.Kind][]compute.State
	found   AdoptedCompute
}

// ReadAdoptedCompute makes no call for a program that has adopted nothing. old are the records in state.
func ReadAdoptedCompute(ctx context.Context, request Request, old spec.AdoptionRecords) (AdoptedCompute, error) {
	r := &adoptionReader{Request: request, listed: map[compute.Kind][]compute.State{}}
	entries := r.declaredEntries(old)
	if len(entries) == 0 {
		return r.found, nil
	}
	if name := cmp.Or(request.liveClusterName(), request.Want.Name); name != "" {
		live, err := (&factCollector{Request: request}).findCluster(ctx, name)
		if err != nil {
			return r.found, err
		} else if live != nil {
			r.cluster, r.version = compute.Cluster{AWS: r.AWS, Name: name}, aws.ToString(live.Version)
			r.live = live
		}
	}
	for _, entry := range entries {
		if err := r.read(ctx, entry); err != nil {
			return r.found, entry.Path.Field(prop.Adopt).Errorf("%w", err)
		}
	}
	return r.found, nil
}

// adoptOf is nil for compute that has no adopt in the program.
func adoptOf(want spec.Cluster, declared compute.Declaration) *spec.AdoptByName {
	if declared.Fargate {
		return want.FargateProfiles[declared.Key].Adopt
	}
	return want.NodeGroups[declared.Key].Adopt
}

func (r *adoptionReader) declaredEntries(old spec.AdoptionRecords) (entries []adoptedEntry) {
	for _, declared := range compute.Declared(r.Want) {
		records := old.AdoptedNodeGroups
		if declared.Fargate {
			records = old.AdoptedFargateProfiles
			declared.RenamedFrom = r.Want.FargateProfiles[declared.Key].RenamedFrom
		}
		entry := adoptedEntry{Declaration: declared, old: cmp.Or(records[declared.Key], records[declared.RenamedFrom])}
		adopt := adoptOf(r.Want, declared)
		entry.record.Name = cmp.Or(awsapi.OrZero(adopt).Name, entry.old.Name)
		twin := slices.IndexFunc(entries, func(other adoptedEntry) bool {
			return other.Kind == entry.Kind && other.record.Name == entry.record.Name &&
				entry.record.Name != "" && adopt != nil && adoptOf(r.Want, other.Declaration) != nil
		})
		if twin >= 0 {
			r.refuseName(entry, "%s adopts %s too, and only one key can", entries[twin].Path, entry.ref())
		} else if adopt != nil || entry.old.Name != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (e adoptedEntry) ref() compute.Ref { return compute.Ref{Kind: e.Kind, Name: e.record.Name} }

func (r *adoptionReader) refuseName(entry adoptedEntry, format string, args ...any) {
	r.found.problems.Add(entry.Path.Field(prop.Adopt).Field(prop.Name), format, args...)
}

func (r *adoptionReader) read(ctx context.Context, entry adoptedEntry) error {
	given := adoptOf(r.Want, entry.Declaration) != nil
	unknownCluster := r.Preview && (!r.Known(prop.Adopt) || r.NodeGroupsOnly && !r.Known(prop.Name))
	switch {
	case unknownCluster || !r.Known(entry.Path.Field(prop.Adopt)):
		entry.record, entry.first = cmp.Or(entry.old, entry.record), entry.old.Name == ""
		r.keep(entry)
		return nil
	case r.cluster.Name == "" && given:
		r.refuseName(entry, "there is no %s, since its cluster does not exist. Remove adopt, and a new one is made",
			entry.ref())
		return nil
	case r.cluster.Name == "":
		return nil
	}
	if _, done := r.listed[entry.Kind]; !done {
		listed, err := r.cluster.List(ctx, entry.Kind)
		if err != nil {
			return err
		}
		r.listed[entry.Kind] = listed
	}
	current, stays := r.match(&entry, given)
	if entry.current = current; !stays {
		return nil
	}
	var err error
	switch {
	case !entry.Kind.ManagedByEKS():
		entry.scalingGroup, err = r.readScalingGroup(ctx, entry)
	case current == "":
	case entry.Fargate:
		entry.profile, err = r.AWS.FargateProfile(ctx, r.cluster.Name, current)
	default:
		entry.group, err = r.AWS.NodeGroup(ctx, r.cluster.Name, current)
	}
	if err == nil {
		err = r.readOwnership(ctx, &entry)
	}
	r.keep(entry)
	return err
}

// match names the compute that runs under the entry's key, or is to. stays is false if the entry gets no record.
func (r *adoptionReader) match(entry *adoptedEntry, given bool) (current string, stays bool) {
	var named, held *compute.State
	for _, live := range r.listed[entry.Kind] {
		isNewest := held == nil || live.CreatedAt.After(held.CreatedAt)
		if live.Ref == entry.ref() {
			named = &live
		} else if r.holds(*entry, live) && isWorking(live.Health) && isNewest {
			held = &live
		}
	}
	recorded := entry.old.Name == entry.record.Name
	tags := awsapi.OrZero(named).Health.Tags
	ours := named != nil && (r.holds(*entry, *named) || recorded && r.Stack.Owns(tags))
	switch {
	case ours && isWorking(named.Health):
		return named.Ref.Name, true
	case held != nil && !recorded && (named != nil || r.changesAdoptedName(*entry)):
		r.refuseName(*entry, "this key holds %s already, and cannot adopt another. "+
			"Put adopt back as it was, and give %s a key of its own", held.Ref, entry.record.Name)
	case held != nil:
		entry.replaced = true
		return held.Ref.Name, true
	case recorded && (named == nil || ours): // Its resource makes it again, or refuses if it never had it.
		return "", true
	case !given: // Another tool has taken the tags off.
		return named.Ref.Name, true
	case named == nil && !entry.Kind.ManagedByEKS(): // The list has only the stack's.
		entry.first = true
		return "", true
	case named == nil:
		r.refuseName(*entry, "%s", NothingToAdopt(r.cluster.Name, entry.ref(), r.listed[entry.Kind]))
	default:
		if problem := AdoptionProblem(r.Stack, named.Ref, named.Health); problem != "" {
			r.refuseName(*entry, "%s", problem)
			break
		}
		entry.first = true
		return named.Ref.Name, true
	}
	return "", false
}

// changesAdoptedName is false for a Preflight that was replaced, and so has no records.
func (r *adoptionReader) changesAdoptedName(entry adoptedEntry) bool {
	return r.Old != nil && awsapi.OrZero(adoptOf(*r.Old, entry.Declaration)).Name != entry.record.Name
}

func isWorking(live awsapi.ObjectStatus) bool { return !live.DeletionBegun() && !live.CreateFailed() }

// holds goes by the name of the resource in the claim.
func (r *adoptionReader) holds(entry adoptedEntry, live compute.State) bool {
	prefix := r.Component + "-group"
	if entry.Fargate {
		prefix = r.Component + "-profile"
	}
	names := []string{prefix + "-" + entry.Key, prefix + "-" + cmp.Or(entry.RenamedFrom, entry.Key)}
	if r.NodeGroupsOnly {
		names = []string{prefix}
	}
	tags := live.Health.Tags
	return r.Stack.Owns(tags) && !r.Stack.OwnsPending(tags) && slices.ContainsFunc(names, func(name string) bool {
		return ownership.ResourceOf("", name).Name == ownership.HolderOf(tags).Resource.Name
	})
}

// NothingToAdopt says that a cluster lacks the compute, and what it has instead.
func NothingToAdopt(cluster string, wanted compute.Ref, others []compute.State) string {
	var names []string
	for _, other := range others {
		names = append(names, other.Ref.Name)
	}
	text := "cluster " + cluster + " has no " + wanted.String()
	if len(names) > 0 {
		text += ", only " + joinSorted(names)
	}
	return text + ". Correct the name, or remove adopt for a new one"
}

// AdoptionProblem says why a resource that does not hold the compute cannot take it over. It is empty if it can.
func AdoptionProblem(stack ownership.Stack, ref compute.Ref, live awsapi.ObjectStatus) string {
	switch {
	case live.DeletionBegun():
		return ref.String() + " is being deleted. Remove adopt, and a new one is made"
	case live.CreateFailed():
		return ref.String() + " is " + live.String() + ", which EKS cannot mend. Delete it, and remove adopt"
	case stack.Owns(live.Tags):
		return ref.String() + " is held by " + cmp.Or(ownership.HolderOf(live.Tags).Resource.Name, "another resource") +
			" of this stack. To move it to another key, give that renamedFrom. If it is no longer in state, " +
			"remove its tags " + ownership.StackTag + " and " + ownership.ClaimTag
	case ownership.StackIDOf(live.Tags) != "":
		return stack.OwnedByOtherStackError(ref.String(), live.Tags).Error()
	}
	return ""
}

// keep completes the entry's record.
func (r *adoptionReader) keep(entry adoptedEntry) {
	records := &r.found.Records.AdoptedNodeGroups
	if entry.Fargate {
		records = &r.found.Records.AdoptedFargateProfiles
	}
	if *records == nil {
		*records = map[string]spec.AdoptionRecord{}
	}
	entry.record = r.nextRecord(entry)
	(*records)[entry.Key] = entry.record
	r.found.entries = append(r.found.entries, entry)
}
