package handover

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const fakePulumi = `exec 2>&1
pulumi() { if [ "$2" = export ]; then cp state "$4"; else echo "forgot ${5##*::}"; [ -z "$fails" ]; fi; }
`

func TestPulumiForgetsNoDependentUnasked(t *testing.T) {
	type resource = map[string]any
	const (
		component = "urn:pulumi:s::p::eks:index:Cluster::prod"
		plane     = "urn:pulumi:s::p::eks:index:Cluster$aws:eks/cluster:Cluster::plane"
		provider  = "urn:pulumi:s::p::pulumi:providers:kubernetes::k8s"
		both      = "forgot web\nforgot prod\n"
	)
	custom := func(kind, urn, edge string, to any) resource {
		return resource{"urn": urn, "type": kind, "custom": true, "id": "x", edge: to}
	}
	usual := []resource{
		{"urn": "vpc", "type": "aws:ec2/vpc:Vpc", "custom": true},
		{"urn": component, "type": "eks:index:Cluster"},
		custom("aws:iam/role:Role", "role", "parent", component),
		{"urn": plane, "type": "aws:eks/cluster:Cluster", "custom": true, "id": "prod", "parent": component},
		{"urn": "web", "type": "aws:eks/nodeGroup:NodeGroup", "custom": true, "id": "prod:web"},
		custom("pulumi:providers:kubernetes", provider, "dependencies", []string{plane}),
		custom("kubernetes:core/v1:Service", "front", "provider", provider+"::1"),
		custom("aws:s3/bucket:Bucket", "bucket", "dependencies", []string{"vpc"}),
	}
	const database = "aws:rds/instance:Instance"
	behindAGroup := []resource{
		custom("aws:ec2/securityGroup:SecurityGroup", "clients", "dependencies", []string{plane}),
		custom(database, "db", "propertyDependencies", resource{"groups": []string{"clients"}}),
	}
	commands := script(Lines("us-west-2", []Object{
		{Kind: Cluster, Name: "prod", Tags: tags{"Name": "prod-eksCluster"}}, {Kind: NodeGroup, Name: "web"},
	}))
	for name, c := range map[string]struct {
		more          []resource
		setting, want string
	}{
		"only Kubernetes objects": {want: both},
		"an error":                {setting: "fails=1", want: "forgot web\n"},
		"behind another":          {more: behindAGroup, want: "clients\ndb\n"},
		"with consent":            {more: behindAGroup, setting: "FORGET_DEPENDENTS=yes", want: both},
		"the user's own child":    {more: []resource{custom(database, "db", "parent", component)}, want: "db\n"},
		"a child of a group":      {more: []resource{custom("aws:iam/role:Role", "r", "parent", "web")}, want: "r\n"},
		"deleted with it":         {more: []resource{custom(database, "db", "deletedWith", plane)}, want: "db\n"},
		"behind a Service": {
			more: []resource{custom("aws:route53/record:Record", "www", "dependencies", []string{"front"})},
			want: "www\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			state, err := json.Marshal(resource{"deployment": resource{"resources": append(usual, c.more...)}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, "state"), state, 0o600))
			if c.more != nil && c.setting == "" {
				c.want = "Nothing was removed. These would leave the state too:\n" + c.want +
					"End their dependency on the cluster, or set FORGET_DEPENDENTS=yes, and run this again.\n"
			}
			assert.Equal(t, c.want, paste(t, dir, fakePulumi+c.setting+"\n"+commands))
		})
	}
}

func TestTerraformStopsAtTheFirstError(t *testing.T) {
	const fake = `terraform() {
  case $2 in list) echo "aws_eks_x.${3#-id=}" ;; rm) echo "${@:3}" ;; esac
  [ "$2 $3" != "$fails" ]
}
`
	commands := script(Lines("us-west-2", []Object{
		{Kind: Cluster, Name: "a", Tags: tags{"terraform-aws-modules": "eks"}}, {Kind: AutoScalingGroup, Name: "b"},
	}))
	for fails, want := range map[string]string{
		"": "aws_eks_x.a aws_eks_x.b\n", "list -id=b": "", "list -id=a": "", "pull ": "",
	} {
		output := paste(t, t.TempDir(), fake+"fails="+quote(fails)+"\n"+commands+"echo the shell lives")
		assert.Equal(t, want+"the shell lives\n", output, fails)
	}
}
