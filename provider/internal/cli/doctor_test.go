package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/doctor"
)

func TestAnExaminationIsPrintedWithNoControlCharacter(t *testing.T) {
	var out strings.Builder
	require.NoError(t, printExamination(&out, doctor.Report{
		Cluster: "prod", Region: "eu-west-1", Version: "1.34",
		Findings: []doctor.Finding{{
			Area: "nodes", Check: "route-out", Object: "subnet a", Cause: "no\n\x1b[2Jroute", Fix: "Add one",
			Affects: strings.Split("a b c d e f g", " "),
		}},
		Unseen: []doctor.Unseen{{What: []string{"roles"}, Reason: "AWS denies the call", Needs: "iam:GetRole"}},
	}))
	assert.Equal(t, `Cluster prod in eu-west-1, Kubernetes 1.34

FINDINGS

nodes: subnet a [route-out]
  cause    no [2Jroute
  affects  a, b, c, d, e and 2 more
  fix      Add one

COULD NOT SEE

roles
  why      AWS denies the call
  needs    iam:GetRole

1 finding in what could be seen.
`, out.String())
}

func TestAnExaminationThatTimedOutIsAnErrorUnlessItHasFindings(t *testing.T) {
	assert.NoError(t, outcomeOf(doctor.Report{}, time.Second))
	assert.ErrorContains(t, outcomeOf(doctor.Report{TimedOut: true}, time.Second), "within 1s")
	assert.Equal(t, errFindings, outcomeOf(doctor.Report{TimedOut: true, Findings: []doctor.Finding{{}}}, time.Second))
}
