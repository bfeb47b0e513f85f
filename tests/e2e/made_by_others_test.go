package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/simulation"
)

// foreignCluster is a cluster of Kubernetes 1.33 that another tool made, and that the deployer administers. It runs the
// Deployment "web", whose budget lets one of its three pods go.
type foreignCluster struct {
	kubeUser
	account *harness.Account
	name    string
}

const deployerARN = "arn:aws:iam::" + simulation.AccountID + ":user/" + sandbox.Deployer

var nodePolicies = []string{"AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"}

// putToWork waits for the nodes, and gives them a workload.
func putToWork(t *testing.T, account *harness.Account, name string, nodes int) foreignCluster {
	t.Helper()
	c := foreignCluster{newKubeUser(t, account, name), account, name}
	harness.Eventually(t, "the nodes", func() bool { return len(readyNodes(t, account, name)) == nodes })
	c.addDeployment(t, "web", 3, "")
	c.setPDB(t, "web", 2)
	c.awaitPods(t)
	return c
}

// awaitPods returns the UID of each pod, by its namespace and name, once all of them serve.
func (c foreignCluster) awaitPods(t *testing.T) (uids tags) {
	t.Helper()
	harness.Eventually(t, "every pod to serve", func() bool {
		uids = tags{}
		pods := must(c.CoreV1().Pods(corev1.NamespaceAll).List(t.Context(), metav1.ListOptions{}))(t)
		for _, pod := range pods.Items {
			if !serving(pod) {
				return false
			}
			uids[pod.Namespace+"/"+pod.Name] = string(pod.UID)
		}
		return true
	})
	return uids
}

// madeByOpenTofu applies testdata/terraform, whose module makes what terraform-aws-eks 21 does.
func madeByOpenTofu(t *testing.T, account *harness.Account, name string) (foreignCluster, *harness.Tofu) {
	t.Helper()
	network := account.Network()
	tofu := account.NewTofu(t, "testdata/terraform", object{
		"name": name, "vpc_id": network.VPCID, "admin_arn": deployerARN,
		"subnet_ids": network.Private, "control_plane_subnet_ids": network.Isolated,
	})
	tofu.Start(t, "apply", "-auto-approve", "-parallelism=30").Succeeds(t)
	return putToWork(t, account, name, 3), tofu
}

// roleByHand makes a role with managed policies as the observer, and returns its ARN.
func roleByHand(t *testing.T, account *harness.Account, name, service string, policies ...string) string {
	t.Helper()
	trust := trustPolicy(service + ".amazonaws.com")
	input := &iam.CreateRoleInput{RoleName: &name, AssumeRolePolicyDocument: &trust}
	role := must(account.IAM.CreateRole(t.Context(), input))(t).Role
	for _, policy := range policies {
		input := &iam.AttachRolePolicyInput{RoleName: &name, PolicyArn: new(managedPolicyArn(policy))}
		must(account.IAM.AttachRolePolicy(t.Context(), input))(t)
	}
	return *role.Arn
}

func awaitActive(t *testing.T, account *harness.Account, cluster, kind, name string) {
	t.Helper()
	account.Await(t, kind+" "+name, func(h harness.History) harness.History {
		return h.OfCluster(cluster).States(kind).Named(name).WithStatus("ACTIVE")
	})
}

// madeByAWSCLI has the default add-ons self-managed, the group "workers" with no launch template, and the profile
// "batch". In the mode API_AND_CONFIG_MAP it also has an access entry and one managed add-on. Its roles are named
// <name>-cluster, -nodes, -fargate and -viewer.
func madeByAWSCLI(t *testing.T, account *harness.Account, name, authenticationMode string) foreignCluster {
	t.Helper()
	run := func(command, format string, args ...any) {
		account.Script(t, t.TempDir(), nil, "aws eks "+command+" "+fmt.Sprintf(format, args...)).Succeeds(t)
	}
	subnets := account.Network().Private
	run("create-cluster", "--name %s --kubernetes-version 1.33 --role-arn %s --tags owner=ops "+
		"--access-config authenticationMode=%s --resources-vpc-config subnetIds=%s",
		name, roleByHand(t, account, name+"-cluster", "eks", "AmazonEKSClusterPolicy"),
		authenticationMode, strings.Join(subnets, ","))
	awaitActive(t, account, name, "Cluster", name)
	run("create-nodegroup", "--cluster-name %s --nodegroup-name workers --node-role %s --subnets %s --disk-size 50 "+
		"--instance-types m6i.large --scaling-config minSize=1,desiredSize=2,maxSize=4 --labels pool=workers "+
		"--taints key=old,value=true,effect=PREFER_NO_SCHEDULE",
		name, roleByHand(t, account, name+"-nodes", "ec2", nodePolicies...), strings.Join(subnets[:2], " "))
	run("create-fargate-profile", "--cluster-name %s --fargate-profile-name batch --pod-execution-role-arn %s "+
		"--selectors namespace=batch --subnets %s",
		name, roleByHand(t, account, name+"-fargate", "eks-fargate-pods", "AmazonEKSFargatePodExecutionRolePolicy"),
		strings.Join(subnets, " "))
	awaitActive(t, account, name, "Nodegroup", "workers")
	awaitActive(t, account, name, "FargateProfile", "batch")
	if authenticationMode != "CONFIG_MAP" {
		viewer := roleByHand(t, account, name+"-viewer", "ec2")
		run("create-access-entry", "--cluster-name %s --principal-arn %s --kubernetes-groups viewers", name, viewer)
		run("create-addon", "--cluster-name %s --addon-name eks-pod-identity-agent", name)
		awaitActive(t, account, name, "Addon", "eks-pod-identity-agent")
	}
	return putToWork(t, account, name, 2)
}
