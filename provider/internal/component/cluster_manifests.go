package component

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/manifest"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// readManifests refuses what cannot be read before any child is registered, and so before anything is changed.
func readManifests(b *lifecycle.Builder, args spec.Cluster) (problems prop.Problems) {
	for _, key := range sortedKeys(args.Manifests) {
		if path := prop.Manifests.Key(key); isContentKnown(b.Inputs.At(path)) {
			objects, found := b.Run.Manifests.Read(args.Manifests[key].ManifestContent)
			problems.Nest(path, found)
			b.Run.Manifests.OfComponent(b.Name).List(key, manifest.References(objects))
		}
	}
	if len(problems) <= prop.MostShown+1 { // Those of one manifest, which has counted the rest.
		return problems
	}
	return problems.FirstFew(prop.Manifests)
}

func isContentKnown(given lifecycle.Value) bool {
	return given.At(prop.Objects).Known() && given.At(prop.Yaml).Known()
}

// manifestsForPreflight has each manifest's place in the order, and the bare names of its objects that hold data.
// A preview calls no resource that the program has dropped, so Preflight is the one to warn that those will go.
func (c *cluster) manifestsForPreflight() pulumi.Map {
	entries := pulumi.Map{}
	for key, args := range c.args.Manifests {
		given := c.Inputs.At(prop.Manifests.Key(key))
		entry := given.Pick(prop.Phase, prop.AfterAddons)
		var names []map[string]any
		if isContentKnown(given) && args.OnRemove != spec.RemoveKeep {
			objects, _ := c.Run.Manifests.Read(args.ManifestContent) // readManifests has seen to it.
			names = namesOfDataHolders(objects)
		}
		if len(names) > 0 {
			entry["objects"] = constant(names)
		}
		if len(names) > 0 && given.Secret() {
			entry["objects"] = pulumi.ToSecret(entry["objects"])
		}
		entries[key] = entry
	}
	return entries
}

func namesOfDataHolders(objects []manifest.Object) (names []map[string]any) {
	for _, r := range manifest.References(objects) {
		if r.HoldsData() {
			metadata := map[string]any{"name": r.Name}
			if r.Namespace != "" {
				metadata["namespace"] = r.Namespace
			}
			names = append(names, map[string]any{"apiVersion": r.APIVersion, "kind": r.Kind, "metadata": metadata})
		}
	}
	return names
}

func (c *cluster) addManifests(phase spec.Phase, after childList) (added childList) {
	for _, key := range sortedKeys(c.args.Manifests) {
		if args := c.args.Manifests[key]; cmp.Or(args.Phase, spec.AfterCompute) == phase {
			inputs := c.Inputs.At(prop.Manifests.Key(key)).Pick(fieldsOf[spec.ManifestContent]()...)
			c.manifests[key] = c.addManifest("manifest-"+key, inputs, after, args.AfterAddons...)
			added = append(added, c.manifests[key])
		}
	}
	if subnets := c.Inputs.At(prop.PodSubnetIDs); subnets.Given() && phase == spec.BeforeCompute {
		network := pulumi.Map{"Subnets": subnets.Input(), "SecurityGroup": c.controlPlane.ClusterSecurityGroupID}
		// The ENIConfigs stay. Assumed: running nodes read them whenever they add an ENI.
		inputs := pulumi.Map{"objects": derive(network, c.eniConfigs), "onRemove": pulumi.String(spec.RemoveKeep)}
		added = append(added, c.addManifest("pod-subnets", inputs, after, spec.VpcCni))
	}
	return added
}

func (c *cluster) addManifest(suffix string, inputs pulumi.Map, after childList, addons ...string) *lifecycle.Child {
	after = slices.Clone(after)
	for _, name := range addons {
		after = append(after, c.addons[name])
	}
	return c.Add(lifecycle.ChildSpec{
		Type: "Manifest", Suffix: suffix, DependsOn: after,
		Inputs: []pulumi.Map{c.clusterRefInputs, inputs},
	})
}

// awaitedObjects are those of the manifests that wait. It is nil if none does.
func (c *cluster) awaitedObjects() pulumi.Input {
	type candidate struct {
		Wait    bool
		Applied []manifest.ObjectReference
	}
	candidates := pulumi.Array{}
	for _, key := range sortedKeys(c.manifests) {
		if wait := c.Inputs.At(prop.Manifests.Key(key).Field(prop.Wait)); c.args.Manifests[key].Wait || !wait.Known() {
			candidates = append(candidates, pulumi.Map{"Wait": wait.Input(), "Applied": c.manifests[key].Applied})
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	return derive(candidates, func(all []candidate) (any, error) {
		objects := []manifest.ObjectReference{}
		for _, one := range all {
			if one.Wait {
				objects = append(objects, one.Applied...)
			}
		}
		return objects, nil
	})
}

func (c *cluster) addPrune(after childList) childList {
	if len(c.args.Manifests) == 0 && !c.Inputs.At(prop.PodSubnetIDs).Given() {
		return nil
	}
	return childList{c.Add(lifecycle.ChildSpec{
		Type: "Prune", Suffix: "prune", DependsOn: after, HoldsNothing: true,
		Inputs: []pulumi.Map{c.clusterRefInputs},
	})}
}

// podNetwork is where the ENIs of pods go.
type podNetwork struct {
	Subnets       []string
	SecurityGroup string
}

// eniConfigs are named for their zones, which is how the CNI finds a node's.
// https://docs.aws.amazon.com/eks/latest/userguide/cni-custom-network.html
func (c *cluster) eniConfigs(network podNetwork) (any, error) {
	subnets, err := c.AWS.Subnets(c.ctx, network.Subnets)
	var objects []map[string]any
	for _, subnet := range valuesByKey(subnets) {
		objects = append(objects, map[string]any{
			"apiVersion": "crd.k8s.amazonaws.com/v1alpha1",
			"kind":       "ENIConfig",
			"metadata":   map[string]any{"name": subnet.Zone()},
			"spec":       map[string]any{"subnet": subnet.ID(), "securityGroups": []string{network.SecurityGroup}},
		})
	}
	return objects, err
}
