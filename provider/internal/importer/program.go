package importer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/handover"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Program is what adopts a cluster, in no language.
type Program struct {
	// PluginVersion is for YAML, which has no SDK to name it.
	PluginVersion string
	// Warnings are those of its comments that must not be missed.
	Warnings []string

	name         string
	header       []string
	cluster      spec.Cluster
	notes        []note
	associations []resource
	handover     []string
}

// note is a comment on the Cluster's input at a path.
type note struct {
	path prop.Path
	comment
}

type resource struct {
	typeName, name string
	inputs         value
}

// resources start with the Cluster.
func (p Program) resources() []resource {
	inputs := valueOf(p.cluster)
	for _, n := range p.notes {
		inputs.annotate(n.path.Keys(), n.comment)
	}
	return append([]resource{{"Cluster", p.name, inputs}}, p.associations...)
}

// exported are the Cluster's outputs that a program exports.
func exported() []string { return []string{prop.Name.String(), prop.Kubeconfig.String()} }

// author writes a Program.
type author struct {
	Program
	live    Observed
	objects []handover.Object
}

// Adopt gives the program whose first `up` takes the cluster over, and writes nothing but tags. The same cluster gives
// the same program, in whatever order it was read.
func Adopt(live Observed) Program {
	a := &author{live: live}
	a.name = aws.ToString(live.Cluster.Name)
	a.header = []string{fmt.Sprintf("Adopts the EKS cluster %s as it is. Run `pulumi config set eksready:region %s` "+
		"first. What the program leaves out keeps its live value, as tags and versions do. After the first "+
		"`pulumi up`, a destroy deletes the cluster.", a.name, live.Region)}
	if stack := live.Cluster.Tags[ownership.StackTag]; stack != "" {
		a.warn("The stack %q already holds this cluster, and no other can adopt it. Change that stack instead.", stack)
	}
	a.addControlPlane()
	a.addNodeGroups()
	a.addFargateProfiles()
	a.addSubnets()
	a.addAddons()
	a.addCapabilities()
	a.addAccessEntries()
	a.addIdentityProvider()
	a.addAssociations()
	a.noteAwsAuth()
	a.noteOtherInstances()
	a.warnOfUnread()
	slices.SortStableFunc(a.objects, func(x, y handover.Object) int { return strings.Compare(x.Name, y.Name) })
	a.handover = handover.Lines(live.Region, a.objects)
	return a.Program
}

func (a *author) warn(format string, args ...any) {
	a.Warnings = append(a.Warnings, fmt.Sprintf(format, args...))
	a.header = append(a.header, "WARNING: "+fmt.Sprintf(format, args...))
}

func (a *author) note(path prop.Path, format string, args ...any) {
	a.notes = append(a.notes, note{path, comment{text: fmt.Sprintf(format, args...)}})
}

// offer shows, commented out, the inputs that are set in a struct of the type that is at the path. It reports whether
// there are any.
func (a *author) offer(path prop.Path, inputs any, format string, args ...any) bool {
	offered := comment{text: fmt.Sprintf(format, args...), inputs: valueOf(inputs).entries}
	if len(offered.inputs) > 0 {
		a.notes = append(a.notes, note{path, offered})
	}
	return len(offered.inputs) > 0
}

func (a *author) handOver(kind handover.Kind, name *string, tags map[string]string) {
	if aws.ToString(name) != "" {
		a.objects = append(a.objects, handover.Object{Kind: kind, Name: *name, Tags: tags})
	}
}

func (a *author) usesRole(arn string) { a.handOver(handover.Role, new(awsapi.LastSegment(arn)), nil) }

func (a *author) wasRead(subject Subject) bool { return a.live.Unread[subject] == "" }

func (a *author) warnOfUnread() {
	places := map[Subject]prop.Path{
		nodeGroups: prop.NodeGroups, autoScalingGroups: prop.NodeGroups, fargateProfiles: prop.FargateProfiles,
		addons: prop.Addons, workloads: prop.Addons, accessEntries: prop.AccessEntries, awsAuth: prop.AwsAuth,
	}
	byReason := map[string][]string{}
	for _, subject := range slices.Sorted(maps.Keys(a.live.Unread)) {
		why := a.live.Unread[subject]
		byReason[why] = append(byReason[why], string(subject))
		if path, hasPlace := places[subject]; hasPlace {
			a.note(path, "Any %s are missing here, since they could not be read.", subject)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(byReason)) {
		a.warn("The program lacks what could not be read, since %s: the cluster's %s.",
			why, strings.Join(byReason[why], ", "))
	}
}

// canAdopt says why not in a note, if so. An object that failed or is going would be made again, not taken over.
func (a *author) canAdopt(path prop.Path, what string, status awsapi.ObjectStatus) bool {
	stack := status.Tags[ownership.StackTag]
	switch {
	case status.CreateFailed() || status.DeletionBegun():
		a.note(path, "%s is left out, since it is %s.", what, status.Status)
	case stack != "" && ownership.StackIDOf(status.Tags) != ownership.StackIDOf(a.live.Cluster.Tags):
		a.note(path, "%s is left out, since the stack %q holds it.", what, stack)
	default:
		if status.Status != awsapi.Active {
			a.warn("%s is %s, and `pulumi up` may wait for it or fail. `eksready doctor` says more.",
				what, status.Status)
		}
		return true
	}
	return false
}

func sorted[S ~[]E, E ~string](items S) S { return slices.Compact(slices.Sorted(slices.Values(items))) }

func sortedBy[T any](items []T, name func(T) string) []T {
	return slices.SortedFunc(slices.Values(items), func(a, b T) int { return strings.Compare(name(a), name(b)) })
}

// asInput copies a part of an answer of EKS into the input that has the same fields.
func asInput[Input any](answer any) (input Input) {
	// Neither can fail between such types. Decoding ignores the case of names.
	encoded, _ := json.Marshal(answer)
	_ = json.Unmarshal(encoded, &input)
	return input
}
