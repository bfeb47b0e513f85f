package handover

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type tags = map[string]string

func script(lines []string) string {
	var commands strings.Builder
	for _, line := range lines {
		if strings.HasPrefix(line, Indent) {
			commands.WriteString(line + "\n")
		}
	}
	return commands.String()
}

// paste runs a script as a terminal would: a command that fails does not stop the next.
func paste(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "bash", "-c", script+"\ntrue")
	command.Dir = dir
	output, err := command.Output()
	require.NoError(t, err)
	return string(output)
}

func TestTagsChooseTheTool(t *testing.T) {
	const terraform, pulumi = "terraform state rm", "pulumi state delete"
	const release, lookup = "release ", "describe-stack-resources"
	legacyGroup := Object{Kind: AutoScalingGroup, Name: "nodes", Tags: tags{stackTag: "prod-1a2b"}}
	for name, c := range map[string]struct {
		tags tags
		more []Object
		want []string
	}{
		"none":       {want: []string{terraform, pulumi, lookup}},
		"module":     {tags: tags{"terraform-aws-modules": "eks"}, want: []string{terraform}},
		"pulumi-eks": {tags: tags{"Name": "prod-eksCluster"}, want: []string{pulumi}},
		"stack":      {tags: tags{stackTag: "infra"}, want: []string{release}},
		"eksctl":     {tags: tags{eksctlClusterTag: "prod"}, want: []string{release}},
		"pulumi-eks with a group in a stack": {
			tags: tags{"Name": "prod-eksCluster"}, more: []Object{legacyGroup}, want: []string{pulumi, release},
		},
		"the module's role": {
			more: []Object{{Kind: Role, Name: "prod-cluster-2026010209112489170000000a"}}, want: []string{terraform},
		},
		"a role's stack is left alone": {
			tags: tags{"terraform-aws-modules": "eks"}, want: []string{terraform},
			more: []Object{{Kind: Role, Name: "nodes", Tags: tags{stackTag: "roles"}}},
		},
	} {
		commands := script(Lines("us-west-2", append(c.more, Object{Kind: Cluster, Name: "prod", Tags: c.tags})))
		var found []string
		for _, tool := range []string{terraform, pulumi, release, lookup} {
			if strings.Contains(commands, tool) {
				found = append(found, tool)
			}
		}
		assert.Equal(t, c.want, found, name)
	}
	assert.Empty(t, Lines("us-west-2", []Object{legacyGroup}))
}

func TestAStackThatHoldsNoClusterOrGroupIsKept(t *testing.T) {
	lines := Lines("us-west-2", []Object{
		{Kind: Cluster, Name: "prod", Tags: tags{stackTag: "infra"}},
		{Kind: Addon, Name: "coredns", Tags: tags{stackTag: "infra"}},
		{Kind: NodeGroup, Name: "web", Tags: tags{stackTag: "nodes"}},
		{Kind: AccessEntry, Name: "arn:ci", Tags: tags{stackTag: "eksctl-prod-accessentry-1"}},
		{Kind: PodIdentityAssociation, Name: "a-1", Tags: tags{stackTag: "shop"}},
	})
	assert.Contains(t, script(lines), "release eksctl-prod-accessentry-1 &&\n    release nodes &&\n    release infra\n")
	assert.NotContains(t, script(lines), "shop")
	assert.Contains(t, lines, "- stack shop: Pod Identity association a-1")
	assert.NotContains(t, strings.Join(lines, "\n"), "- stack infra")
}

func TestIDsAreThoseOfTheAWSProvider(t *testing.T) {
	objects := []Object{
		{Kind: Cluster, Name: "prod"},
		{Kind: NodeGroup, Name: "web"},
		{Kind: AutoScalingGroup, Name: "spot"},
		{Kind: AccessEntry, Name: "arn:admin", Policies: []string{"arn:view"}},
		{Kind: PodIdentityAssociation, Name: "a-1"},
		{Kind: Role, Name: "nodes"},
		{Kind: Role, Name: "cluster"},
		{Kind: Role, Name: "nodes"},
	}
	assert.Equal(t, []string{"a-1", "prod", "prod#arn:admin#arn:view", "prod:arn:admin", "prod:web", "spot"},
		stateIDs("prod", objects))
	assert.Contains(t, Lines("us-west-2", objects), "- role: cluster, nodes")
}

func TestNamesStayOneWordOnOneLine(t *testing.T) {
	names := []string{
		"a b", "it's", "$(touch x)", "`id`", "*", "~", "#x", "=x", `back\`, "two\nlines", "a\u2028b", "é",
	}
	objects := []Object{{Kind: Cluster, Name: "prod", Tags: tags{"terraform-aws-modules": "eks"}}}
	for _, name := range append(names, strings.Repeat("long", 25)) {
		objects = append(objects, Object{Kind: AutoScalingGroup, Name: name}, Object{Kind: Role, Name: name})
	}
	lines := Lines("us-west-2", objects)
	for _, line := range lines {
		assert.False(t, strings.ContainsAny(line, "\n\r\u2028"), line)
		assert.LessOrEqual(t, len(line), width+1, line)
	}
	output := paste(t, t.TempDir(), "terraform() { :; }\n"+script(lines)+`printf '%s\0' "${ids[@]}"`)
	assert.Equal(t, stateIDs("prod", objects), strings.Split(strings.TrimSuffix(output, "\x00"), "\x00"))
}

// fakeCloudFormation keeps each stack's template in a file, and records a deletion with the template of that moment.
const fakeCloudFormation = `
aws() {
  local call=$2 all=("$@") name
  [ "$call" = wait ] && call=$3
  [ "$call" = "$fails" ] && return 255
  for i in "${!all[@]}"; do
    [ "${all[i]}" = --stack-name ] && name=${all[i+1]}
    [ "${all[i]}" = --template-body ] && printf %s "${all[i+1]}" > proposed
    [ "${all[i]}" = --parameters ] && printf %s "${all[i+1]}" > parameters
  done
  case $call in
    describe-stacks) echo '{"Stacks": [{"StackStatus": "'$status'"'"$parent"'}]}' ;;
    get-template) cat "$name" ;;
    describe-change-set) echo '{"Changes": [{"ResourceChange": {"Action": "Modify", "Scope": '"$scope"'}}]}' ;;
    execute-change-set) echo "updated $name"; [ -n "$rollsBack" ] || cp proposed "$name" ;;
    delete-stack) echo "deleted $name $(jq -c '[.Resources[].DeletionPolicy]' "$name")" ;;
  esac
}
scope='["DeletionPolicy"]' status=UPDATE_COMPLETE
`

func TestAStackIsDeletedOnlyOnceItRetainsEverything(t *testing.T) {
	const (
		group, cluster = "eksctl-my-prod-nodegroup-web", "eksctl-my-prod-cluster"
		partly         = `{"Parameters": {"Image": {}}, "Resources": {"A": {"DeletionPolicy": "Retain"}, "B": {}}}`
		wholly         = `{"Resources": {"A": {"DeletionPolicy": "Retain"}, "B": {"DeletionPolicy": "Retain"}}}`
		retained       = ` ["Retain","Retain"]` + "\n"
	)
	commands := script(Lines("us-west-2", []Object{
		{Kind: Cluster, Name: "my_prod", Tags: tags{eksctlClusterTag: "my_prod"}},
		{Kind: NodeGroup, Name: "web", Tags: tags{eksctlGroupTag: "web"}},
		{Kind: Addon, Name: "vpc-cni", Tags: tags{eksctlClusterTag: "my_prod"}},
	}))
	for name, c := range map[string]struct{ template, setting, want string }{
		"all goes well": {template: partly, want: "updated " + group + "\ndeleted " + group + retained +
			"updated " + cluster + "\ndeleted " + cluster + retained},
		"retained already": {
			template: wholly, want: "deleted " + group + retained + "deleted " + cluster + retained,
		},
		"nested":                 {template: partly, setting: `parent=', "ParentId": "arn:root"'`},
		"nested and retained":    {template: wholly, setting: `parent=', "ParentId": "arn:root"'`},
		"YAML":                   {template: `"Resources:\n  A: {}"`},
		"a newer image":          {template: partly, setting: `scope='["DeletionPolicy", "Properties"]'`},
		"a rollback that failed": {template: wholly, setting: "status=UPDATE_ROLLBACK_FAILED fails=create-change-set"},
		"no template":            {template: partly, setting: "fails=get-template"},
		"no change set":          {template: partly, setting: "fails=change-set-create-complete"},
		"an unread change set":   {template: partly, setting: "fails=describe-change-set"},
		"an update that fails": {
			template: partly, setting: "fails=stack-update-complete", want: "updated " + group + "\n",
		},
		"an update with no trace": {template: partly, setting: "rollsBack=1", want: "updated " + group + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for _, stack := range []string{group, cluster} {
				require.NoError(t, os.WriteFile(filepath.Join(dir, stack), []byte(c.template), 0o600))
			}
			assert.Equal(t, c.want, paste(t, dir, fakeCloudFormation+c.setting+"\n"+commands))
			if parameters, err := os.ReadFile(filepath.Join(dir, "parameters")); err == nil {
				assert.JSONEq(t, `[{"ParameterKey": "Image", "UsePreviousValue": true}]`, string(parameters))
			}
		})
	}
}
