package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

// draft is the parts of a program that random edits change.
type draft struct {
	tags, labels, cniEnv, taints map[string]string
	cidrs, logs, subnets         []string
	minSize, maxSize             int32
	instanceType                 string
	profiles                     []string
}

func subset(r *rand.Rand, all ...string) []string {
	picked := slices.DeleteFunc(slices.Clone(all), func(string) bool { return r.IntN(2) == 0 })
	r.Shuffle(len(picked), func(i, j int) { picked[i], picked[j] = picked[j], picked[i] })
	return picked
}

func someEntries(r *rand.Rand, keys ...string) map[string]string {
	entries := map[string]string{}
	for _, key := range subset(r, keys...) {
		entries[key] = fmt.Sprint(1 + r.IntN(2))
	}
	return entries
}

// edit changes about half of the parts.
func (d *draft) edit(r *rand.Rand, network sandbox.Network) {
	for _, change := range []func(){
		func() { d.tags = someEntries(r, "team", "cost centre", "a/b:c") },
		func() { d.labels = someEntries(r, "pool", "example.com/tier") },
		func() { d.taints = someEntries(r, "soft", "example.com/spot") },
		func() { d.cniEnv = someEntries(r, "WARM_IP_TARGET", "MINIMUM_IP_TARGET") },
		func() { d.cidrs = append(subset(r, "198.51.100.0/24", "192.0.2.0/24"), "203.0.113.0/24") },
		func() { d.logs = subset(r, "api", "audit", "scheduler") },
		func() { d.subnets = append(subset(r, network.Public...), network.Private...) },
		func() { d.minSize = 1 + r.Int32N(2); d.maxSize = d.minSize + r.Int32N(2) },
		func() { d.instanceType = []string{"m6i.large", "m6i.large", "c5.large"}[r.IntN(3)] },
		func() { d.profiles = subset(r, "a", "b") },
	} {
		if r.IntN(2) == 0 {
			change()
		}
	}
}

func (d *draft) program(name string) program.Program {
	taints, profiles := []object{}, object{}
	for key, value := range d.taints { // Their order changes from call to call, and must not matter.
		taints = append(taints, object{"key": key, "value": value, "effect": "PREFER_NO_SCHEDULE"})
	}
	for _, key := range d.profiles {
		profiles[key] = fargateProfile(key)
	}
	return program.New(program.Cluster("prod", object{
		"name":                   name,
		"subnetIds":              d.subnets,
		"tags":                   d.tags,
		"publicAccessCidrs":      d.cidrs,
		"enabledClusterLogTypes": d.logs,
		"fargateProfiles":        profiles,
		"addons":                 object{"vpc-cni": object{"configurationValues": object{"env": d.cniEnv}}},
		"nodeGroups": object{"system": object{
			"instanceTypes": []string{d.instanceType},
			"labels":        d.labels,
			"taints":        taints,
			"scalingConfig": object{"minSize": d.minSize, "maxSize": d.maxSize},
		}},
	}))
}

func withoutProviderTags(tags map[string]string) map[string]string {
	tags = merged(tags)
	maps.DeleteFunc(tags, func(key, _ string) bool { return strings.HasPrefix(key, "eksready.io/") })
	return tags
}

// assertHolds checks that AWS matches the draft. size is what the group had before.
func (d *draft) assertHolds(t *testing.T, account *harness.Account, name string, size int32) {
	t.Helper()
	cluster := describeCluster(t, account, name)
	group := describeGroup(t, account, name, "system")
	cni := describeAddon(t, account, name, "vpc-cni")
	for _, live := range []map[string]string{cluster.Tags, group.Tags, cni.Tags} {
		assert.Equal(t, merged(d.tags), withoutProviderTags(live))
	}
	assert.ElementsMatch(t, d.cidrs, cluster.ResourcesVpcConfig.PublicAccessCidrs)
	assert.ElementsMatch(t, d.subnets, cluster.ResourcesVpcConfig.SubnetIds)
	var logs, profiles []string
	for _, setup := range cluster.Logging.ClusterLogging {
		for _, kind := range setup.Types {
			if *setup.Enabled {
				logs = append(logs, string(kind))
			}
		}
	}
	assert.ElementsMatch(t, d.logs, logs)
	for _, profile := range profileNames(t, account, name) {
		profiles = append(profiles, profile[:1])
	}
	assert.ElementsMatch(t, d.profiles, profiles)
	var configuration struct{ Env map[string]string }
	require.NoError(t, json.Unmarshal([]byte(*cni.ConfigurationValues), &configuration))
	assert.Equal(t, merged(d.cniEnv), merged(configuration.Env))

	taints := map[string]string{}
	for _, taint := range group.Taints {
		taints[*taint.Key] = *taint.Value
	}
	assert.Equal(t, merged(d.taints), taints)
	assert.Equal(t, merged(d.labels), merged(group.Labels))
	assert.Equal(t, []string{d.instanceType}, group.InstanceTypes)
	scaling := &types.NodegroupScalingConfig{
		MinSize:     &d.minSize,
		MaxSize:     &d.maxSize,
		DesiredSize: new(min(max(size, d.minSize), d.maxSize)),
	}
	assert.Equal(t, scaling, group.ScalingConfig)
}

func TestRandomEdits(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "edited"
	account := harness.Start(t, sandbox.Options{})
	d := &draft{
		tags:         tags{"team": "0"},
		labels:       tags{"pool": "0"},
		taints:       tags{"soft": "0"},
		cniEnv:       tags{"WARM_IP_TARGET": "3"},
		cidrs:        []string{"0.0.0.0/0"},
		subnets:      account.Network().Private,
		minSize:      1,
		maxSize:      3,
		instanceType: "m6i.large",
		profiles:     []string{"a"},
	}
	stack := account.NewStack(t, d.program(name)).WithEnv(briefLogWatch)
	stack.Up(t)
	created := *describeCluster(t, account, name).CreatedAt
	autoscale(t, account, describeGroup(t, account, name, "system"), 3)
	size := func() int32 { return *describeGroup(t, account, name, "system").ScalingConfig.DesiredSize }

	for seed := range uint64(harness.Rounds(3, 25)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d.edit(rand.New(rand.NewPCG(seed, 2)), account.Network())
			setFault(t, account, "hidden-update", "100")
			before := size()
			if before > d.maxSize { // The autoscaler's size is brought within the new bounds.
				account.AllowHarm(harm.ForeignChange, "desiredSize$")
			}
			stack.SetProgram(t, d.program(name))
			stack.Up(t)
			d.assertHolds(t, account, name, before)
			slices.Reverse(d.cidrs)
			stack.SetProgram(t, d.program(name))
			assert.Empty(t, stack.Preview(t).Changes())
			assert.Equal(t, created, *describeCluster(t, account, name).CreatedAt)
		})
	}
	assert.NotEmpty(t, account.History().WithStatus("ResourceInUseException"), "AWS's hidden updates were met")
	assert.Empty(t, account.History().Calls("UpdateNodegroupVersion"), "no edit rolled a node")

	d.profiles, d.logs, d.tags, d.labels = []string{"a"}, []string{"api"}, tags{"team": "0"}, tags{"pool": "0"}
	stack.SetProgram(t, d.program(name))
	stack.Up(t)
	t.Run("drift", func(t *testing.T) { testDrift(t, account, stack, d, name) })
	t.Run("import", func(t *testing.T) { testImport(t, account, stack) })
	stack.Destroy(t)
	account.AssertNoLeaks(t)
}
