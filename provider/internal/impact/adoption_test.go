package impact

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSummaryOfAnAdoption(t *testing.T) {
	t.Parallel()
	objects := []Adoption{
		{Kind: AdoptedAccessEntry, Name: "ops"}, {Kind: AdoptedAccessEntry, Name: "ci"},
		{Kind: AdoptedCluster, Name: "prod"},
	}
	text := func(plan Plan) string { return summarize(plan, observation{}).Text }
	assert.Equal(t, "What this update does:\n  Adopts cluster prod\n  Adopts access entries ci, ops\n"+
		"  Only tags change: no node is replaced, and no pod restarts\n  "+heldFromThenOn,
		text(Plan{Adoptions: Adoptions{Objects: objects}}))
	assert.Empty(t, text(Plan{Adoptions: Adoptions{Made: []string{"group-web"}}}), "a first create has no summary")

	resized := []Adoption{{Kind: AdoptedNodeGroup, Name: "web", Changes: []string{"labels [a]", "warmPool"}}}
	for line, plan := range map[string]Plan{
		"Changes node group web: labels [a], warmPool": {Adoptions: Adoptions{Objects: resized}},
		"Also makes group-new": {
			Adoptions: Adoptions{Objects: objects, Made: []string{"group-new"}},
		},
		"Also updates addon-coredns": {
			Adoptions: Adoptions{Objects: objects, Updated: []string{"addon-coredns"}},
		},
		"Kubernetes 1.33 to 1.34": {
			Adoptions: Adoptions{Objects: objects}, Versions: []VersionChange{{From: "1.33", To: "1.34"}},
		},
	} {
		assert.Contains(t, text(plan), "\n  Adopts ")
		assert.Contains(t, text(plan), "\n  "+line+"\n")
		assert.NotContains(t, text(plan), "Only tags")
	}
}
