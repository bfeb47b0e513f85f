package importer

import (
	"encoding/base64"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestWithoutANodeOnlyUserDataShowsThatAGroupIsOfTheCluster(t *testing.T) {
	const endpoint = "https://a.eks.example"
	for situation, edit := range map[string]func(*Observed){
		"no instances": func(o *Observed) { o.SelfManaged[0].Group.Instances = nil },
		"unread nodes": func(o *Observed) { o.Nodes, o.Unread = nil, map[Subject]string{nodes: "it was denied"} },
	} {
		for userData, adopted := range map[string]bool{
			"":                             false,
			"yum install -y tmux # prod":   false,
			"/etc/eks/bootstrap.sh prod-2": false,
			"/etc/eks/bootstrap.sh prod":   true,
			"/etc/eks/bootstrap.sh $(name) --apiserver-endpoint " + endpoint: true,
			"[settings.kubernetes]\ncluster-name = 'prod'":                   true,
		} {
			live := fixture(t, "usual")
			live.Cluster.Endpoint = new(endpoint)
			live.SelfManaged[0].Template.UserData = new(base64.StdEncoding.EncodeToString([]byte(userData)))
			edit(&live)
			program := Adopt(live)
			_, has := program.cluster.NodeGroups["batch-nodes"]
			assert.Equal(t, adopted, has, "%s, %q", situation, userData)
			if !adopted {
				assert.Contains(t, notesOf(program), `adopt.name "Batch_Nodes"`)
				assert.NotContains(t, strings.Join(program.handover, "\n"), "Batch_Nodes")
			}
		}
	}
}

func notesOf(program Program) (text string) {
	for _, n := range program.notes {
		text += n.text + "\n"
	}
	return text
}

func TestOnlyKnownLabelsAndTaintsAreDroppedInSilence(t *testing.T) {
	own := map[string]string{
		"k8s.amazonaws.com/eniConfig": "a", "k8s.amazonaws.com/accelerator": "t4", "node.kubernetes.io/pool": "a",
	}
	live := fixture(t, "usual")
	live.Nodes = live.Nodes[:1]
	node := &live.Nodes[0]
	node.Labels = map[string]string{
		"alpha.eksctl.io/instance-id": "i-1", "topology.ebs.csi.aws.com/zone": "a", "kubernetes.io/hostname": "a",
		"node-role.kubernetes.io/worker": "yes", corev1.LabelNodeExcludeBalancers: "true",
	}
	maps.Copy(node.Labels, own)
	node.Spec.Unschedulable, node.Spec.Taints = true, []corev1.Taint{
		{Key: "aws-node-termination-handler/spot-itn", Effect: "NoSchedule"},
		{Key: "node.kubernetes.io/unschedulable", Effect: "NoSchedule"},
		{Key: "aws.amazon.com/neuron", Effect: "NoSchedule"},
		{Key: "node.kubernetes.io/pool", Effect: "NoSchedule"},
	}
	program := Adopt(live)
	group := program.cluster.NodeGroups["batch-nodes"]
	assert.Equal(t, own, group.Labels)
	var taints []string
	for _, taint := range group.Taints {
		taints = append(taints, taint.Key)
	}
	assert.Equal(t, []string{"aws.amazon.com/neuron", "node.kubernetes.io/pool"}, taints)
	assert.Contains(t, notesOf(program), "node-role.kubernetes.io/worker=yes")
	assert.Contains(t, notesOf(program), corev1.LabelNodeExcludeBalancers)
	assert.NotRegexp(t, "instance-id|spot-itn|hostname", notesOf(program))
}

func TestWhatOnlySomeNodesHaveIsNamed(t *testing.T) {
	live := fixture(t, "usual")
	live.Nodes[1].Spec.Taints = append(live.Nodes[1].Spec.Taints, corev1.Taint{Key: "sick", Effect: "NoSchedule"})
	assert.Contains(t, notesOf(Adopt(live)), "the label only; the taint sick")
}
