package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

// The nodes are Karpenter's, for which a sweep would make a call each. The test registers them itself, and binds the
// pods, which spares the sandbox a kubelet for each. Pages have AWS's own sizes.
func TestDoctorExaminesFiveHundredNodes(t *testing.T) {
	harness.Long(t)
	const nodes, podsPerNode = 500, 2
	account := startForDoctor(t, map[string]string{"off.paged-lists": ""})
	p := asPatient(t, madeByAWSCLI(t, account, "legacy", "API_AND_CONFIG_MAP"))
	measure := func(label string, patterns ...string) (calls int) {
		p.finds(t, patterns...)
		before, began := len(account.Events()), time.Now()
		result := p.examine(t)
		took := time.Since(began)
		for _, event := range account.Events()[before:] {
			if event.Kind == "call" && strings.Contains(event.UserAgent, "eksready") {
				calls++
			}
		}
		t.Logf("%s: %s, %d calls to AWS", label, took.Round(10*time.Millisecond), calls)
		assert.Empty(t, result.Unseen)
		assert.Less(t, took, 10*time.Second)
		return calls
	}
	few := measure("2 nodes")

	subnet := p.aws(t, "aws ec2 create-subnet --vpc-id %s --cidr-block 10.0.128.0/17 --availability-zone us-west-2a "+
		"--output text --query Subnet.SubnetId", account.Network().VPCID)
	cutOff := routeOut(t, account, []string{subnet}, toSeededNAT(t, account))
	like := p.soundNodes(t, "")
	profile := p.aws(t, "aws iam list-instance-profiles-for-role --role-name legacy-nodes --output text "+
		"--query InstanceProfiles[0].InstanceProfileName")
	launched := must(account.EC2.RunInstances(t.Context(), &ec2.RunInstancesInput{
		MinCount: new(int32(nodes)), MaxCount: new(int32(nodes)), ImageId: &like.image, InstanceType: "m6i.large",
		SubnetId: &subnet, SecurityGroupIds: like.securityGroups,
		IamInstanceProfile: &ec2types.IamInstanceProfileSpecification{Name: &profile},
		TagSpecifications: []ec2types.TagSpecification{{ResourceType: "instance", Tags: []ec2types.Tag{
			{Key: &like.tag, Value: new("owned")}, {Key: new("karpenter.sh/nodepool"), Value: new("default")},
		}}},
	}))(t).Instances
	for i, instance := range launched {
		name := *instance.InstanceId
		must(p.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.NodeSpec{ProviderID: "aws:///us-west-2a/" + name},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "Ready", Status: "True"}}},
		}, metav1.CreateOptions{}))(t)
		for j := range podsPerNode {
			must(p.CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("app-", i, "-", j)},
				Spec:       corev1.PodSpec{NodeName: name, Containers: []corev1.Container{{Name: "app", Image: "app"}}},
			}, metav1.CreateOptions{}))(t)
		}
	}
	assert.Less(t, measure("502 nodes"), few+10)
	cutOff()
	measure("502 nodes, of which 500 have no route", `^\[route-out\] subnet `+subnet+`.*NodePool default`)
}
