package life

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

func TestOnlyWhatThePreviewShowedIsExcused(t *testing.T) {
	foreign := func(subject, by string) harm.Finding {
		return harm.Finding{Kind: harm.ForeignChange, Subject: subject, Call: call(by)}
	}
	cidrs := foreign("cluster shop publicAccessCidrs", "eks UpdateClusterConfig shop")
	label := func(key string) harm.Finding {
		return foreign("node group shop/a label "+key, "eks UpdateNodegroupConfig a")
	}
	policy := foreign("role nodes policy "+RolePolicy+HandRolePolicy, "iam DetachRolePolicy nodes")
	retention := foreign("log group shop retentionInDays", "logs PutRetentionPolicy shop")
	labelled := withInputs(step("update", NodeGroup, "a", "labels"), object{"labels": object{"pool": "1"}})
	for _, c := range []struct {
		name    string
		finding harm.Finding
		step    harness.Step
		excused bool
	}{
		{"a property in the diff", cidrs, step("update", ControlPlane, "shop", "publicAccessCidrs"), true},
		{"another property", cidrs, step("update", ControlPlane, "shop", "tags"), false},
		{"another resource's diff", cidrs, step("update", "Preflight", "shop", "publicAccessCidrs"), false},
		{"a listed entry", label("pool"), labelled, true},
		{"an entry that is not listed", label("tier"), labelled, false},
		{"a policy of a role that stays", policy, step("update", Role, "nodes", "policyArns"), false},
		{"a policy of a role that goes", policy, step("delete", Role, "nodes"), true},
		{"the logs", foreign("log group", "logs DeleteLogGroup shop"), step("delete", LogGroup, "shop"), false},
		{"a retention that a create lists", retention,
			withInputs(step("create", LogGroup, ""), object{"retentionInDays": 30}), true},
		{"one that it does not", retention, step("create", LogGroup, ""), false},
		{"a pod of a group that goes", harm.Finding{Kind: harm.PodPastBudget, Call: call("eks DeleteNodegroup a")},
			step("delete", NodeGroup, "a"), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, c.excused, Evidence{Plan: harness.Plan{c.step}}.Excuses(c.finding))
		})
	}
}
