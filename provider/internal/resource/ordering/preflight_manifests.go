package ordering

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/eksready/pulumi-eksready/provider/internal/apply"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/resource/incluster"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// ManifestSuffix follows a Cluster's name in that of the Manifest for a key.
func ManifestSuffix(key string) string { return "manifest-" + key }

// manifestOf is the Manifest beside a Cluster's Preflight.
func manifestOf(op *lifecycle.Op, key string) resource.URN {
	component := strings.TrimSuffix(string(op.URN.QualifiedType()), "$"+string(op.URN.Type()))
	return resource.NewURN(op.URN.Stack(), op.URN.Project(), tokens.Type(component),
		tokens.Type(lifecycle.Token("Manifest")), componentOf(op)+"-"+ManifestSuffix(key))
}

// warnOfRemovedManifests speaks for the manifests that the program has dropped whole, which a preview does not call.
func warnOfRemovedManifests(ctx context.Context, op *lifecycle.Op, s *preflightState, want preflightArgs) {
	cluster := incluster.ClusterRef{ClusterName: s.Name}
	for _, key := range slices.Sorted(maps.Keys(s.Manifests)) {
		if _, stays := want.Manifests[key]; stays || s.Manifests[key].OnRemove == spec.RemoveKeep {
			continue
		}
		objects, _ := op.Run.Manifests.Read(s.Manifests[key].ManifestContent) // One with no such object reads as none.
		holders := slices.DeleteFunc(manifest.References(objects), func(r manifest.ObjectReference) bool {
			return !r.HoldsData()
		})
		if len(holders) == 0 {
			continue
		}
		client, _ := cluster.PreviewClient(ctx, op) // The warning says that nothing could be counted.
		applier := cluster.Applier(op, client, manifest.Owner{Name: incluster.ManifestName(manifestOf(op, key))})
		applier.Listings = op.Run.Manifests.OfComponent(componentOf(op))
		removal := apply.Removal{Applier: applier}
		removal.Preview(ctx, holders, unlessListedElsewhere)
	}
}

// AdjustDiff keeps the Secrets that earlier releases copied here out of the diff that takes them away.
func (preflightCheck) AdjustDiff(
	_ context.Context, op *lifecycle.Op, s *preflightState, _ preflightArgs, diff *lifecycle.Diff,
) error {
	for _, given := range s.Manifests {
		if op.Run.Manifests.MayHoldSecret(given.ManifestContent) {
			diff.Conceal(prop.Manifests)
		}
	}
	return nil
}
