package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEverySpellingOfAPrincipalHasOneKey(t *testing.T) {
	key := PrincipalKey("arn:aws:iam::111122223333:role/AWSReservedSSO_Admin_0f")
	assert.Equal(t, key, PrincipalKey("arn:aws:iam::111122223333:role/aws-reserved/sso.amazonaws.com/eu-west-1/AWSReservedSSO_Admin_0f"))
	assert.Equal(t, key, PrincipalKey("arn:aws:sts::111122223333:assumed-role/AWSReservedSSO_Admin_0f/session"))
	assert.NotEqual(t, key, PrincipalKey("arn:aws:iam::111122223333:user/AWSReservedSSO_Admin_0f"))
	assert.NotEqual(t, key, PrincipalKey("arn:aws:iam::444455556666:role/AWSReservedSSO_Admin_0f"))
}

func TestMergedEntriesGrantAllThatEachDid(t *testing.T) {
	in := func(arn string, namespaces ...string) AccessPolicy {
		return AccessPolicy{arn, AccessScope{"namespace", namespaces}}
	}
	everywhere := AccessPolicy{"edit", AccessScope{Type: "cluster"}}
	merged := MergeEntries([]ClusterAccessEntry{
		{KubernetesGroups: []string{"b"}, AccessPolicies: map[string]AccessPolicy{"p": in("view", "x"), "q": in("edit", "x")}},
		{KubernetesGroups: []string{"a", "b"}, AccessPolicies: map[string]AccessPolicy{"p": in("admin", "z"), "r": in("view", "y"), "s": everywhere}},
	})
	assert.Equal(t, []string{"a", "b"}, merged.KubernetesGroups)
	assert.Equal(t, map[string]AccessPolicy{"p": in("view", "x", "y"), "q": everywhere, "p+": in("admin", "z")}, merged.AccessPolicies)
}

func TestTheImageFitsTheHardware(t *testing.T) {
	for want, got := range map[AmiType]AmiType{
		"AL2023_x86_64_STANDARD":     AL2023.Image(Hardware{}),
		"AL2023_ARM_64_NVIDIA":       AL2023.Image(Hardware{ARM: true, NVIDIA: true}),
		"AL2023_x86_64_NEURON":       AL2023.Image(Hardware{Neuron: true}),
		"BOTTLEROCKET_ARM_64":        Bottlerocket.Image(Hardware{ARM: true}),
		"BOTTLEROCKET_x86_64_NVIDIA": Bottlerocket.Image(Hardware{NVIDIA: true}),
		"WINDOWS_CORE_2022_x86_64":   Windows.Image(Hardware{}),
	} {
		assert.Equal(t, want, got)
		assert.Contains(t, want.Values(), string(got))
	}
}
