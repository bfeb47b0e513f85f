// Package preflight finds what would make a cluster fail, before anything is written. It looks things up once, and
// pure rules then judge the facts. A rule is silent about what is not known yet.
package preflight

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Request is a cluster to check.
type Request struct {
	AWS   *awsapi.Session
	Stack string
	// Old is the inputs that last passed, and nil for a new cluster.
	Old  *spec.Cluster
	Want spec.Cluster
	// Creator is the principal that first deployed the cluster.
	Creator string
	// Known reports whether the input at a path is known yet.
	Known func(path ...string) bool
}

// rules judge the inputs alone with the facts, so that they can judge the old inputs too.
var rules = []func(*review){
	checkEndpoint, checkLogGroup, checkVersion, checkAddons, checkClusterSubnets, checkVPC,
	checkNodeGroups, checkProfiles, checkRoles, checkQuotas, checkDNSHasAPlace,
}

// changeRules judge the step from the live cluster to the inputs.
var changeRules = []func(*review){checkName, checkAccess}

// Run checks the request, and names the cluster's VPC if it is known.
func Run(ctx context.Context, r Request) (vpc string, err error) {
	found, err := gather(ctx, r)
	if err != nil {
		return "", err
	}
	verdict := judge(r, found)
	for _, warning := range verdict.warnings {
		report.Warn(ctx, "%s: %s", warning.Path, warning.Reason)
	}
	return found.vpc, verdict.problems.Err()
}

// findings are problems, which refuse, and warnings, which do not.
type findings struct{ problems, warnings shape.Problems }

func (f *findings) refuse(path, format string, args ...any) { f.problems.Add(path, format, args...) }

func (f *findings) warn(path, format string, args ...any) { f.warnings.Add(path, format, args...) }

// review is one set of inputs under judgement.
type review struct {
	findings
	*facts
	Request
}

func judge(r Request, found *facts) findings {
	now := &review{facts: found, Request: r}
	for _, rule := range rules {
		rule(now)
	}
	if r.Old != nil && found.live != nil {
		before := &review{facts: found, Request: Request{Want: *r.Old, Old: r.Old, Known: func(...string) bool { return true }}}
		for _, rule := range rules {
			rule(before)
		}
		now.excuse(before.problems)
	}
	for _, rule := range changeRules {
		rule(now)
	}
	return now.findings
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// excuse turns into warnings the problems that the cluster already lives with: they must not block an unrelated update.
func (f *findings) excuse(old shape.Problems) {
	f.problems = slices.DeleteFunc(f.problems, func(p shape.Problem) bool {
		known := slices.ContainsFunc(old, func(o shape.Problem) bool {
			return o.Reason == p.Reason && listIndex.ReplaceAllString(o.Path, "") == listIndex.ReplaceAllString(p.Path, "")
		})
		if known {
			f.warn(p.Path, "%s", p.Reason)
		}
		return known
	})
}

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

func indexed(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }
