package importer

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

func TestTheOrderOfReadingDoesNotShow(t *testing.T) {
	for _, name := range []string{"usual", "rare"} {
		live := fixture(t, name)
		want := printed(t, live, Python)
		slices.Reverse(live.NodeGroups)
		slices.Reverse(live.SelfManaged)
		slices.Reverse(live.Addons)
		slices.Reverse(live.AccessEntries)
		slices.Reverse(live.Associations)
		slices.Reverse(live.Capabilities)
		slices.Reverse(live.Instances)
		slices.Reverse(live.Nodes)
		slices.Reverse(live.Workloads)
		assert.Equal(t, want, printed(t, live, Python))
	}
}

func TestNoSecretIsPrinted(t *testing.T) {
	assert.NotContains(t, printed(t, fixture(t, "rare"), Go), "hunter2")
	assert.NotContains(t, printed(t, fixture(t, "usual"), Go), "c2VjcmV0")
}

func TestTheHandoverHasWhatIsAdoptedOrMustOutlastTheOtherTool(t *testing.T) {
	handover := strings.Join(Adopt(fixture(t, "usual")).handover, "\n")
	for _, name := range []string{
		"web-20260101120000000000000001", "Batch_Nodes", "jobs", "vpc-cni", "a-2", "role/batch", "oidc-provider/",
		"lt-1", "lt-2", "sg-node", "sg-c", "key/1", "/aws/eks/prod/cluster", "AmazonEKSEditPolicy",
	} {
		assert.Contains(t, handover, name)
	}
	assert.NotContains(t, handover, "aws-service-role")
}

func TestVariationsOfACluster(t *testing.T) {
	unread := func(subject Subject) map[Subject]string { return map[Subject]string{subject: "AWS denied the call"} }
	for name, c := range map[string]struct {
		fixture     string
		edit        func(*Observed)
		says, lacks string
		warnsOf     string
	}{
		"a stack of ours holds it": {"usual",
			func(o *Observed) { o.Cluster.Tags[ownership.StackTag] = "infra/prod" },
			`WARNING: The stack "infra/prod" already holds`, "is left out", "already holds"},
		"without its groups, no entry of nodes is adopted": {"usual",
			func(o *Observed) { o.NodeGroups, o.Unread = nil, unread(nodeGroups) },
			"Any managed node groups are missing here", "EC2_LINUX", "managed node groups"},
		"without its nodes, a tag does not adopt a group": {"usual",
			func(o *Observed) { o.Nodes, o.Unread = nil, unread(nodes) },
			`"Batch_Nodes" is left out`, `name: "Batch_Nodes"`, "Kubernetes nodes"},
		"without its associations, an add-on keeps its roles": {"usual",
			func(o *Observed) { o.Associations, o.Unread = nil, unread(associations) },
			"those of its Pod Identity associations", "ebs-csi-controller-sa", "Pod Identity associations"},
		"IRSA makes no OIDC provider": {"usual",
			func(o *Observed) { o.OIDCProviderArn = "" }, "role/cni by IRSA", `"irsa"`, ""},
		"compute in the control plane's subnets needs no list": {"usual",
			func(o *Observed) {
				o.Cluster.ResourcesVpcConfig.SubnetIds = []string{"subnet-1", "subnet-2", "subnet-3"}
			},
			"", "controlPlaneSubnetIds", ""},
		"Auto Mode makes no role": {"rare",
			func(o *Observed) { o.Cluster.ComputeConfig.NodePools, o.Cluster.ComputeConfig.NodeRoleArn = nil, nil },
			"// autoMode: { enabled: true, nodePools: []", "\n    autoMode", "DEGRADED"},
	} {
		t.Run(name, func(t *testing.T) {
			live := fixture(t, c.fixture)
			c.edit(&live)
			assert.Contains(t, printed(t, live, TypeScript), c.says)
			assert.NotContains(t, printed(t, live, TypeScript), c.lacks)
			warnings := strings.Join(Adopt(live).Warnings, "\n")
			assert.Contains(t, warnings, c.warnsOf)
			assert.Equal(t, c.warnsOf == "", warnings == "", warnings)
		})
	}
}
