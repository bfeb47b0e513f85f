package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// ofTheProgram is what the engine tells a program whose run has failed, and the program then prints.
var ofTheProgram = regexp.MustCompile(`(?m)^\s*(waiting for RPCs: )?rpc error: .* resource monitor shut down.*$`)

func assertOnlySentences(t *testing.T, output string) {
	t.Helper()
	assert.NotRegexp(t, `rpc error|<nil>|%!|context canceled|operation error|map\[|hostLogFailed`,
		ofTheProgram.ReplaceAllString(output, ""))
}

// interruptAt presses Ctrl-C while the first call of an action has no answer, and returns the command's output.
func interruptAt(t *testing.T, account *harness.Account, action string, start func() *harness.Process) string {
	t.Helper()
	var first sync.Once
	reached, ended := make(chan struct{}), make(chan struct{})
	account.Intercept(func(call sandbox.Call) sandbox.Verdict {
		if call.Action == action {
			first.Do(func() { close(reached) })
			<-ended
		}
		return sandbox.Verdict{}
	})
	defer close(ended)
	defer account.Intercept(nil)
	process := start()
	harness.Eventually(t, "a call of "+action, func() bool {
		select {
		case <-reached:
			return true
		default:
			return false
		}
	})
	process.Interrupt()
	_ = process.Wait(t) // After Ctrl-C, Pulumi may exit with 0.
	return process.Output()
}

func TestWhatRunsSay(t *testing.T) {
	t.Parallel()
	account := startQuickAccount(t)
	declared := func(defaultTags, changes object) program.Program {
		cluster := program.Cluster("prod", with(object{
			"subnetIds":          account.Network().Private,
			"nodeGroups":         object{"web": nodeGroup(1)},
			"securityGroupRules": object{"ssh": object{"appliesTo": "nodes", "fromPort": 22, "self": true}},
		}, changes))
		cluster.Provider = "aws"
		provider := program.Provider("eksready", "aws", object{"defaultTags": defaultTags})
		exports := object{}
		for _, name := range []string{"name", "kubeconfig", "nodeGroups", "nodeGroupVersions", "addons", "version"} {
			exports[name] = program.Ref("prod", name)
		}
		return program.New(provider, cluster).Exporting(exports)
	}
	stack := account.NewStack(t, program.New()).WithEnv(briefLogWatch)

	t.Run("a refused tag is named where the program has it", func(t *testing.T) {
		thirty := func(prefix string) object {
			tags := object{}
			for i := range 30 {
				tags[fmt.Sprint(prefix, i)] = "x"
			}
			return tags
		}
		for says, refused := range map[string]program.Program{
			"defaultTags.aws:team: must be a tag key":    declared(object{"aws:team": "x"}, nil),
			"defaultTags.a,b: must be a tag key of lett": declared(object{"a,b": "x"}, nil),
			"tags: must have at most 45 entries, and has 60, counting 30 from the provider's defaultTags": declared(
				thirty("default"), object{"tags": thirty("own")}),
		} {
			stack.SetProgram(t, refused)
			output := stack.Start(t, "preview").Fails(t)
			assert.Contains(t, output, says)
			assertOnlySentences(t, output)
		}
	})

	stack.SetProgram(t, declared(object{}, nil))
	t.Run("Ctrl-C in preflight, and in a wait", func(t *testing.T) {
		for _, action := range []string{"DescribeSubnets", "DescribeAddon"} {
			output := interruptAt(t, account, action, func() *harness.Process { return stack.StartUp(t) })
			assert.Contains(t, output, "the run was interrupted")
			assertOnlySentences(t, output)
		}
	})

	assertOnlySentences(t, stack.Up(t))
	t.Run("a failed roll under continue-on-error keeps the outputs", func(t *testing.T) {
		before := stack.Outputs(t)
		setFault(t, account, "node-launch-failure", "")
		script := []object{{"contentType": "text/x-shellscript", "content": "#!/bin/sh\ntrue"}}
		rolled := with(nodeGroup(1), object{"nodeadmExtraOptions": script})
		stack.SetProgram(t, declared(object{}, object{"nodeGroups": object{"web": rolled}}))
		output := stack.UpFails(t, "--continue-on-error")
		assert.NotContains(t, output, "TeardownGuard (", "the guard has diagnostics")
		assert.Regexp(t, `prod-group-web \*\*updating failed`, output)
		assert.Equal(t, before, stack.Outputs(t))
	})

	t.Run("a destroy says nothing of the stack's own security group", func(t *testing.T) {
		output := stack.Destroy(t)
		assertOnlySentences(t, output)
		assert.NotContains(t, output, "not found")
		_, diagnostics, _ := strings.Cut(output, "Diagnostics:")
		assert.NotContains(t, diagnostics, "security group")
		account.AssertNoLeaks(t)
	})
}

// A program in a real language is needed, since the interpreter does not know what each output depends on.
func TestWhatUsesAnUnfinishedClusterIsSkipped(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	account := startQuickAccount(t)
	stack := account.NewExampleStack(t, "basic/typescript").WithEnv(briefLogWatch)
	stack.SetConfig(t, "subnetIds", account.Network().Private)
	declare := func(script string) {
		stack.WriteFile(t, "index.ts", fmt.Sprintf(`
import * as eksready from "@eksready/pulumi-eksready";
import * as pulumi from "@pulumi/pulumi";
const cluster = new eksready.Cluster("prod", {
	subnetIds: new pulumi.Config().requireObject<string[]>("subnetIds"),
	nodeGroups: { web: { nodeadmExtraOptions: [{ contentType: "text/x-shellscript", content: "#!/bin/sh\n%s" }] } },
});
new eksready.LogGroup("ofCluster", { name: pulumi.interpolate%s });
new eksready.LogGroup("ofGroup", {
	name: cluster.nodeGroups.apply(all => "/aws/eks/%[1]s-" + all.web.name + "/cluster"),
});
export const groups = cluster.nodeGroups;
`, script, "`/aws/eks/user-${cluster.name}/cluster`"))
	}
	logGroups := func() int { return len(account.History().Calls("CreateLogGroup")) }

	declare("true")
	setFault(t, account, "node-launch-failure", "")
	stack.UpFails(t, "--continue-on-error")
	assert.Zero(t, logGroups(), "the cluster has never worked")
	assert.IsType(t, object{}, stack.Outputs(t)["groups"], "the failed group is in state")
	account.ClearFault("node-launch-failure")
	stack.Up(t)
	assert.Equal(t, 2, logGroups())

	before := stack.Outputs(t)
	declare("date")
	setFault(t, account, "node-launch-failure", "")
	stack.UpFails(t, "--continue-on-error")
	assert.Equal(t, before, stack.Outputs(t))
	assert.Equal(t, 2, logGroups(), "what uses the group whose roll failed is not replaced")
	account.ClearFault("node-launch-failure")
	stack.Destroy(t)
	account.AssertNoLeaks(t)
}
