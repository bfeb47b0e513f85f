package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
)

// examination is what `eksready doctor --json` prints.
type examination struct {
	Cluster, Region, Version string
	Findings, Remarks        []doctorsFinding
	Unseen                   []struct {
		What          []string
		Reason, Needs string
	}
}

type doctorsFinding struct {
	Area, Check, Object, Cause, Fix string
	Affects                         []string
}

func linesOfFindings(findings []doctorsFinding) (lines []string) {
	for _, f := range findings {
		lines = append(lines, fmt.Sprintf("[%s] %s: %s. Affects %q. %s", f.Check, f.Object, f.Cause, f.Affects, f.Fix))
	}
	return lines
}

// patient is a cluster, with the credentials of a reader who has only docs/doctor-policy.json.
type patient struct {
	foreignCluster
	reader []string
	// usualTimeout is for a test of speed. The others give a long one, so that a busy computer hides nothing.
	usualTimeout bool
}

const doctorPolicy = "doctor-policy"

func startForDoctor(t *testing.T, faults map[string]string) *harness.Account {
	return harness.Start(t, sandbox.Options{
		Faults: faults, UnattachedPolicies: []string{harness.RepoPath("docs", doctorPolicy+".json")},
	})
}

// newReader makes a user with one IAM policy, and gives its ARN and its credentials.
func newReader(t *testing.T, account *harness.Account, name, policyArn string) (arn string, env []string) {
	t.Helper()
	user := must(account.IAM.CreateUser(t.Context(), &iam.CreateUserInput{UserName: &name}))(t).User
	must(account.IAM.AttachUserPolicy(t.Context(),
		&iam.AttachUserPolicyInput{UserName: &name, PolicyArn: &policyArn}))(t)
	key := must(account.IAM.CreateAccessKey(t.Context(), &iam.CreateAccessKeyInput{UserName: &name}))(t).AccessKey
	return *user.Arn, []string{"AWS_ACCESS_KEY_ID=" + *key.AccessKeyId, "AWS_SECRET_ACCESS_KEY=" + *key.SecretAccessKey}
}

func (c foreignCluster) admitReader(t *testing.T, arn, accessPolicy string, groups ...string) {
	t.Helper()
	must(c.account.EKS.CreateAccessEntry(t.Context(), &eks.CreateAccessEntryInput{
		ClusterName: &c.name, PrincipalArn: &arn, KubernetesGroups: groups,
	}))(t)
	if accessPolicy != "" {
		must(c.account.EKS.AssociateAccessPolicy(t.Context(), &eks.AssociateAccessPolicyInput{
			ClusterName: &c.name, PrincipalArn: &arn, AccessScope: &types.AccessScope{Type: "cluster"},
			PolicyArn: new("arn:aws:eks::aws:cluster-access-policy/" + accessPolicy),
		}))(t)
	}
	c.account.AdvanceClock(10 * time.Second)
}

func asPatient(t *testing.T, c foreignCluster) patient {
	t.Helper()
	arn, env := newReader(t, c.account, "reader-of-"+c.name, c.account.PolicyARN(doctorPolicy))
	c.admitReader(t, arn, "AmazonEKSAdminViewPolicy")
	return patient{foreignCluster: c, reader: env}
}

// aws runs commands as somebody who changes things by hand.
func (p patient) aws(t *testing.T, format string, args ...any) string {
	t.Helper()
	script := p.account.Script(t, t.TempDir(), p.account.ObserverEnv(t), fmt.Sprintf(format, args...))
	return strings.TrimSpace(script.Succeeds(t))
}

// examine also checks the exit status, and that nothing but reads reached AWS or Kubernetes.
func (p patient) examine(t *testing.T) (result examination) {
	t.Helper()
	before := len(p.account.Events())
	args := []string{"doctor", "--cluster", p.name, "--json"}
	if !p.usualTimeout {
		args = append(args, "--timeout", "5m")
	}
	exit := p.account.Eksready(t, p.reader, args...)
	decoder := json.NewDecoder(strings.NewReader(exit.Stdout))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&result), exit.Output)
	assert.Equal(t, min(len(result.Findings), 1), exit.Status, exit.Output)
	for _, f := range slices.Concat(result.Findings, result.Remarks) {
		assert.NotContains(t, []string{f.Area, f.Check, f.Object, f.Cause, f.Fix}, "", "%+v", f)
	}
	for _, event := range p.account.Events()[before:] {
		if event.Kind == "call" && strings.Contains(event.UserAgent, "eksready") {
			assert.Regexp(t, `^(GET$|Get|List|Describe|Simulate)`, event.Action)
			assert.NotContains(t, event.Name, "/secrets")
		}
	}
	return result
}

// finds waits until there is exactly one finding for each pattern, and no other.
func (p patient) finds(t *testing.T, patterns ...string) examination {
	t.Helper()
	for deadline := time.Now().Add(40 * time.Second); ; time.Sleep(200 * time.Millisecond) {
		result := p.examine(t)
		lines := linesOfFindings(result.Findings)
		matched := !slices.ContainsFunc(patterns, func(pattern string) bool {
			return !slices.ContainsFunc(lines, regexp.MustCompile(pattern).MatchString)
		})
		if matched && len(lines) == len(patterns) {
			t.Log(strings.Join(lines, "\n"))
			return result
		}
		require.True(t, time.Now().Before(deadline), "wanted\n%s\nfound\n%s\nremarked\n%s\nunseen %+v",
			strings.Join(patterns, "\n"), strings.Join(lines, "\n"),
			strings.Join(linesOfFindings(result.Remarks), "\n"), result.Unseen)
	}
}

// isHealthy looks once.
func (p patient) isHealthy(t *testing.T) examination {
	t.Helper()
	result := p.examine(t)
	assert.Empty(t, linesOfFindings(result.Findings))
	assert.Empty(t, result.Unseen)
	t.Log(result.remarks())
	return result
}

func (e examination) remarks() string { return strings.Join(linesOfFindings(e.Remarks), "\n") }
func (e examination) unseen() string  { return fmt.Sprintf("%+v", e.Unseen) }
