package component

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/resources"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// step is the children that one line of the order adds.
type step = []*lifecycle.Child

// cluster is a Cluster under construction.
type cluster struct {
	*lifecycle.Builder
	args spec.Cluster
	site

	preflight, controlPlane *lifecycle.Child
	serviceRoleArn          pulumi.Input
	// These are by the program's keys.
	nodeRoleArns, podRoleArns map[string]pulumi.Input
	groups, profiles, addons  map[string]*lifecycle.Child
}

func newCluster(ctx context.Context, b *lifecycle.Builder, args spec.Cluster) (*cluster, error) {
	place, err := newSite(ctx, b)
	return &cluster{
		Builder: b, args: args, site: place,
		nodeRoleArns: map[string]pulumi.Input{}, podRoleArns: map[string]pulumi.Input{},
		groups: map[string]*lifecycle.Child{}, profiles: map[string]*lifecycle.Child{}, addons: map[string]*lifecycle.Child{},
	}, err
}

// fieldsOf names the inputs that a shared struct declares, so that a new one reaches its child by itself.
func fieldsOf[T any]() []string {
	var names []string
	for _, f := range shape.Fields(reflect.TypeFor[T]()) {
		names = append(names, f.Name)
	}
	return names
}

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

func (c *cluster) addPreflight() step {
	c.preflight = c.Add(lifecycle.Declaration{Type: "Preflight", Suffix: "preflight", Inputs: []pulumi.Map{c.Inputs.Pick(fieldsOf[spec.Cluster]()...)}})
	c.clusterName, c.tags = c.preflight.Name, c.Inputs.At("tags")
	return step{c.preflight}
}

func (c *cluster) addRoles(after step) step {
	var roles step
	if !c.adopted() {
		service := c.addRole(c.Builder, "cluster", c.trust("eks.amazonaws.com"), c.managed("AmazonEKSClusterPolicy"), lifecycle.Value{}, after)
		c.serviceRoleArn, roles = service.Arn, step{service}
	}
	for _, key := range sortedKeys(c.args.NodeGroups) {
		arn, role := c.nodeRole(c.Builder, "group-"+key, c.Inputs.At("nodeGroups", key), after)
		c.nodeRoleArns[key], roles = arn, append(roles, role)
	}
	var shared *lifecycle.Child
	for _, key := range sortedKeys(c.args.FargateProfiles) {
		if c.podRoleArns[key] = c.Inputs.At("fargateProfiles", key, "podExecutionRoleArn").Input(); c.podRoleArns[key] != nil {
			continue
		}
		if shared == nil {
			shared = c.addRole(c.Builder, "fargate", c.fargateTrust(), c.managed("AmazonEKSFargatePodExecutionRolePolicy"), lifecycle.Value{}, after)
		}
		c.podRoleArns[key] = shared.Arn
	}
	return append(roles, shared)
}

func (c *cluster) addLogGroup(after step) step {
	given := c.Inputs.At("logGroup")
	if !given.Given() && len(c.args.EnabledClusterLogTypes) == 0 && c.Inputs.At("enabledClusterLogTypes").Known() {
		return nil
	}
	return step{c.Add(lifecycle.Declaration{
		Type: "LogGroup", Suffix: "log-group", After: after,
		Inputs: []pulumi.Map{given.Pick(fieldsOf[spec.ClusterLogGroup]()...), {
			"name":     c.withClusterName(func(name string) string { return "/aws/eks/" + name + "/cluster" }),
			"onRemove": c.Inputs.At("teardown", "logGroup").Input(), "tags": c.tags.Input(),
		}},
	})}
}

func (c *cluster) addSweep(after ...step) step {
	return step{c.Add(lifecycle.Declaration{
		Type: "Sweep", Suffix: "sweep", After: slices.Concat(after...),
		Inputs: []pulumi.Map{c.Inputs.Pick("teardown"), {"clusterName": c.preflight.Name, "vpcId": c.preflight.VpcID}},
	})}
}

func (c *cluster) addControlPlane(after step) step {
	c.controlPlane = c.Add(lifecycle.Declaration{
		Type: "ControlPlane", Suffix: "control-plane", After: after, Protect: c.protected(),
		Inputs: []pulumi.Map{
			c.Inputs.Pick(append(fieldsOf[spec.ControlPlaneSettings](), "subnetIds", "tags", "teardown")...),
			{"name": c.preflight.Name, "kubernetesVersion": c.Inputs.At("version").Input(), "roleArn": c.serviceRoleArn, "adopt": c.adopt()},
		},
	})
	c.clusterName = c.controlPlane.Name
	c.ref = pulumi.Map{"clusterName": c.controlPlane.Name, "clusterIdentifier": c.controlPlane.ClusterIdentifier}
	return step{c.controlPlane}
}

func (c *cluster) addAccessEntries(after step) step {
	if c.adopted() { // Whoever adopts a cluster has access already.
		return nil
	}
	admin := pulumi.Map{
		"policyArn":   pulumi.String("arn:" + c.partition + ":eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"),
		"accessScope": pulumi.Map{"type": pulumi.String("cluster")},
	}
	return step{c.Add(lifecycle.Declaration{
		Type: "AccessEntry", Suffix: "creator", After: after,
		Inputs: []pulumi.Map{c.ref, {
			"principalArn": c.controlPlane.CreatorArn, "accessPolicies": pulumi.Map{"admin": admin}, "tags": c.tags.Input(),
			"goesWithCluster": pulumi.Bool(true),
		}},
	})}
}

// awaited leaves out late add-ons whose pods may have nowhere to run.
func (c *cluster) awaited(name string, addon spec.ClusterAddon) bool {
	if addon.Phase == spec.BeforeCompute {
		return name != spec.CoreDNS
	}
	return c.args.HasGatingCompute()
}

func (c *cluster) addAddons(phase spec.Phase, after step) (added step) {
	enabled := c.args.EnabledAddons()
	for _, name := range sortedKeys(enabled) {
		if enabled[name].Phase != phase {
			continue
		}
		given := c.Inputs.At("addons", name)
		values := given.At("configurationValues")
		if name == spec.CoreDNS && c.args.FargateOnly() {
			values = lifecycle.Literal(map[string]string{"computeType": "fargate"}).Overlay(values)
		}
		c.addons[name] = c.Add(lifecycle.Declaration{
			Type: "Addon", Suffix: "addon-" + name, After: after,
			Inputs: []pulumi.Map{c.ref, given.Pick(fieldsOf[spec.AddonSettings]()...), {
				"addonName": pulumi.String(name), "configurationValues": values.Input(), "tags": c.tags.Input(),
				"kubernetesVersion": c.Inputs.At("version").Input(), "awaitActive": pulumi.Bool(c.awaited(name, enabled[name])),
				"readyTimeout": c.timeout("addons"), "adopt": c.adopt(),
			}},
		})
		added = append(added, c.addons[name])
	}
	return added
}

func (c *cluster) addNodeGroups(after step) (added step) {
	for _, key := range sortedKeys(c.args.NodeGroups) {
		c.groups[key] = c.addNodeGroup(c.Builder, nodeGroupPlan{
			suffix: "group-" + key, namePrefix: key, inputs: c.Inputs.At("nodeGroups", key), roleArn: c.nodeRoleArns[key],
			version: c.Inputs.At("version").Input(), readyTimeout: c.timeout("compute"),
			drainTimeout:  c.Inputs.At("teardown", "timeout").Input(),
			templateAfter: step{c.controlPlane}, after: after,
		})
		added = append(added, c.groups[key])
	}
	return added
}

// addFargateChain makes each profile wait for the one before, since EKS takes one at a time.
func (c *cluster) addFargateChain(after step) (added step) {
	previous := after
	for _, key := range sortedKeys(c.args.FargateProfiles) {
		given := c.Inputs.At("fargateProfiles", key)
		c.profiles[key] = c.Add(lifecycle.Declaration{
			Type: "FargateProfile", Suffix: "profile-" + key, After: slices.Concat(after, previous),
			Inputs: []pulumi.Map{c.ref, given.Pick(fieldsOf[spec.FargateSettings]()...), {
				"namePrefix": pulumi.String(key), "podExecutionRoleArn": c.podRoleArns[key], "tags": c.tags.Overlay(given.At("tags")).Input(),
				"readyTimeout": c.timeout("compute"),
			}},
		})
		previous = step{c.profiles[key]}
		added = append(added, c.profiles[key])
	}
	return added
}

func (c *cluster) timeout(stage string) pulumi.Input {
	return c.Inputs.At("readiness", "timeouts", stage).Input()
}

func (c *cluster) addBarrier(stage resources.BarrierStage, after ...step) step {
	inputs := pulumi.Map{"timeout": c.timeout("addons")}
	switch stage {
	case resources.StageAPI:
		inputs["timeout"] = c.timeout("api")
	case resources.StageCompute:
		groups, profiles := pulumi.Array{}, pulumi.Array{}
		for _, key := range sortedKeys(c.groups) {
			if spec.On(c.args.NodeGroups[key].GatesReadiness) {
				groups = append(groups, c.groups[key].Name)
			}
		}
		for _, key := range sortedKeys(c.profiles) {
			profiles = append(profiles, c.profiles[key].Name)
		}
		inputs = pulumi.Map{"timeout": c.timeout("compute"), "nodeGroups": groups, "fargateProfiles": profiles}
	case resources.StageBeforeCompute, resources.StageReady:
		inputs["addons"] = c.addonsAwaitedAt(stage)
	}
	return step{c.site.addBarrier(c.Builder, stage, c.Inputs.At("readiness"), inputs, slices.Concat(after...))}
}

// addonsAwaitedAt gives `before-compute` the early add-ons, and `ready` all that have somewhere to run.
func (c *cluster) addonsAwaitedAt(stage resources.BarrierStage) pulumi.StringArray {
	names, enabled := pulumi.StringArray{}, c.args.EnabledAddons()
	for _, name := range sortedKeys(c.addons) {
		if c.awaited(name, enabled[name]) || stage == resources.StageReady && c.args.HasGatingCompute() {
			names = append(names, pulumi.String(name))
		}
	}
	return names
}

func (c *cluster) addGuard(after step) *lifecycle.Child {
	compute := pulumi.Array{}
	for _, children := range []map[string]*lifecycle.Child{c.groups, c.profiles} {
		for _, key := range sortedKeys(children) {
			compute = append(compute, children[key].Name)
		}
	}
	return c.Add(lifecycle.Declaration{
		Type: "TeardownGuard", Suffix: "teardown-guard", After: after, Protect: c.protected(),
		Inputs: []pulumi.Map{c.ref, c.Inputs.Pick("teardown"), {"compute": compute}},
	})
}

func (c *cluster) protected() bool {
	return c.args.DeletionProtection != nil && *c.args.DeletionProtection
}

func (c *cluster) adopted() bool { return c.args.Adopt != nil }

// adopt is the input of children that take over what exists.
func (c *cluster) adopt() pulumi.Input {
	if c.adopted() {
		return pulumi.Bool(true)
	}
	return nil
}
