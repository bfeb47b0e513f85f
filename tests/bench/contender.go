package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/eksready/pulumi-eksready/tests/harness/program"
)

//go:embed baseline/main.tf
var baselineHCL []byte

type object = program.Map

const clusterName = "bench"

// plan is a cluster, in terms that both contenders can build.
type plan struct {
	groups, nodesPerGroup, profiles int
	// nodeSubnets default to the sandbox's private ones.
	nodeSubnets     []string
	logs, configMap bool
}

var reference = plan{groups: 2, nodesPerGroup: 2, profiles: 2}

func keys(prefix string, count int) []string {
	names := []string{}
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

// contender is a tool, and its words for each command.
type contender struct {
	name, cli, plugin string
	prepare           func(context.Context, *trial, plan) error
	up, destroy       []string
	// loop is the commands that people run all day, in the order of loopRows.
	loop [][]string
}

var (
	ours = contender{
		name: "eksready", cli: "pulumi", plugin: "pulumi-resource-eksready", prepare: prepareOurs,
		up: []string{"up", "--yes", "--skip-preview"}, destroy: []string{"destroy", "--yes", "--skip-preview"},
		loop: [][]string{
			{"preview", "--expect-no-changes"},
			{"preview", "--refresh", "--expect-no-changes"},
			{"up", "--yes", "--expect-no-changes"},
		},
	}
	baseline = contender{
		name: "OpenTofu", cli: "tofu", plugin: "terraform-provider-aws", prepare: prepareBaseline,
		up: []string{"apply", "-auto-approve", "-no-color"}, destroy: []string{"destroy", "-auto-approve", "-no-color"},
		loop: [][]string{{"plan", "-detailed-exitcode"}, {"plan", "-detailed-exitcode"}, {"apply", "-auto-approve"}},
	}
	contenders = []contender{ours, baseline}
)

func (t *trial) clusterInputs(name string, p plan) object {
	groups, profiles := object{}, object{}
	for _, key := range keys("group", p.groups) {
		groups[key] = object{
			"instanceTypes": []string{"m6i.large"},
			"subnetIds":     p.nodeSubnets,
			"scalingConfig": object{"minSize": p.nodesPerGroup},
		}
	}
	for _, key := range keys("profile", p.profiles) {
		profiles[key] = object{"selectors": []object{{"namespace": key}}}
	}
	inputs := object{
		"name":            name,
		"version":         "1.34",
		"subnetIds":       t.Network().Private,
		"nodeGroups":      groups,
		"fargateProfiles": profiles,
		"addons": object{
			"vpc-cni": object{"configurationValues": object{"env": object{"ENABLE_PREFIX_DELEGATION": "true"}}},
		},
	}
	if p.logs {
		inputs["enabledClusterLogTypes"] = []string{"api"}
	}
	return inputs
}

func prepareOurs(ctx context.Context, t *trial, p plan) error {
	resources := []program.Resource{program.Cluster("bench", t.clusterInputs(clusterName, p))}
	if p.configMap {
		resources = append(resources,
			program.KubernetesProvider("k8s", "bench"),
			program.KubernetesObject("k8s", "ConfigMap", "first", nil))
	}
	return t.newStack(ctx, program.New(resources...))
}

func (t *trial) newStack(ctx context.Context, described program.Program) error {
	return t.newProject(ctx, "bench", described)
}

// newProject makes a project with one stack. A sandbox can hold several, under different names.
func (t *trial) newProject(ctx context.Context, name string, described program.Program) error {
	version, err := exec.CommandContext(ctx, filepath.Join(*binDir, t.plugin), "--version").Output()
	t.env = append(t.env, "PULUMI_STACK=bench", program.VersionVariable+"="+strings.TrimSpace(string(version)))
	project := program.Project(name, tool("program-interpreter"))
	err = errors.Join(err, t.write("Pulumi.yaml", []byte(project)), t.writeJSON(program.File, described))
	if err != nil {
		return err
	}
	return t.run(ctx, "stack", "init", "bench").err
}

func prepareBaseline(ctx context.Context, t *trial, p plan) error {
	variables := object{
		"name":            clusterName,
		"subnets":         t.Network().Private,
		"node_subnets":    p.nodeSubnets,
		"groups":          keys("group", p.groups),
		"nodes_per_group": p.nodesPerGroup,
		"profiles":        keys("profile", p.profiles),
		"logs":            p.logs,
		"config_map":      p.configMap,
		"timer":           fmt.Sprintf("%dms", int(30_000/t.speed)),
	}
	err := errors.Join(t.write("main.tf", baselineHCL), t.writeJSON("terraform.tfvars.json", variables))
	if err != nil {
		return err
	}
	return t.run(ctx, "init", "-plugin-dir="+tool("tofu-plugins")).err
}
