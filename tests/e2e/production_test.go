package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/eksready/pulumi-eksready/tests/harness"
	"github.com/eksready/pulumi-eksready/tests/harness/program"
	"github.com/eksready/pulumi-eksready/tests/sandbox"
	"github.com/eksready/pulumi-eksready/tests/sandbox/dataplane"
	"github.com/eksready/pulumi-eksready/tests/sandbox/harm"
)

var (
	eniConfigs = schema.GroupVersionResource{
		Group:    "crd.k8s.amazonaws.com",
		Version:  "v1alpha1",
		Resource: "eniconfigs",
	}
	widgets = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
)

const (
	widget = "apiVersion: example.com/v1\r\nkind: Widget\r\n" +
		"metadata: {name: %s, namespace: shop}\r\nspec: {size: 1}\r\n---\r\n"
	widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: widgets.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [
    {name: v1, served: true, storage: true,
     schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
`
)

func viewIn(principal any, namespace string) object {
	view := object{
		"policyArn":   accessPolicy("AmazonEKSViewPolicy"),
		"accessScope": object{"type": "namespace", "namespaces": []string{namespace}},
	}
	return object{
		"principalArn":     principal,
		"kubernetesGroups": []string{namespace},
		"accessPolicies":   object{"view": view},
	}
}

// TestProductionInputs covers, on one cluster, the inputs that no example has.
func TestProductionInputs(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name, deployer = "full", "arn:aws:iam::123456789012:user/deployer"
	account := harness.Start(t, sandbox.Options{})
	image := *must(account.EC2.RegisterImage(t.Context(), &ec2.RegisterImageInput{Name: new("golden")}))(t).ImageId
	ownTemplate := must(account.EC2.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("mine"),
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{InstanceType: "m7g.large"},
	}))(t).LaunchTemplate.LaunchTemplateId
	empty := object{"minSize": 0}
	inputs := object{
		"name":                            name,
		"subnetIds":                       account.Network().Private,
		"podSubnetIds":                    account.Network().Isolated,
		"iam":                             object{"path": "/eks/"},
		"kubernetesServiceIpAddressRange": "172.21.0.0/16",
		"upgradePolicy":                   object{"supportType": "STANDARD"},
		"clusterSecurityGroupTags":        object{"a": "1"},
		"createOidcProvider":              true,
		"karpenter":                       object{"enabled": true},
		"securityGroupRules": object{
			"vpn": object{"fromPort": 443, "cidrBlocks": []string{"10.8.0.0/16"}, "description": "VPN"},
			"ssh": object{"appliesTo": "nodes", "fromPort": 22, "cidrBlocks": []string{"10.8.0.0/16"}},
		},
		"accessEntries": object{
			"one": viewIn(program.Ref("team", "arn"), "a"),
			"two": viewIn(program.Ref("team", "arn"), "b"),
			"me":  viewIn(deployer, "c"),
		},
		"nodeGroups": object{
			"golden": object{
				"amiId":        image,
				"maxPods":      40,
				"capacityType": "SPOT",
				"tags":         object{"backup": "no"},
				"updateConfig": object{"maxUnavailablePercentage": 50},
			},
			"mine":    object{"launchTemplate": object{"id": *ownTemplate}, "scalingConfig": empty},
			"windows": object{"operatingSystem": "Windows", "scalingConfig": empty},
			"rocket": object{
				"operatingSystem":      "Bottlerocket",
				"instanceTypes":        []string{"g5g.xlarge"},
				"scalingConfig":        empty,
				"maxPods":              20,
				"bottlerocketSettings": object{"settings": object{"motd": "it's\n[mine]"}},
			},
		},
		"manifests": object{
			"widgets": object{
				"phase": "beforeCompute",
				"yaml":  "\ufeff" + fmt.Sprintf(widget, "kept") + fmt.Sprintf(widget, "dropped") + widgetCRD,
			},
			"label": object{
				"objects": []object{
					{
						"apiVersion": "v1",
						"kind":       "Namespace",
						"metadata":   object{"name": "kube-public", "labels": object{"seen": "yes"}},
					},
				},
			},
		},
	}
	stack := account.NewStack(t, program.New())
	describe := func(changes object) {
		inputs = with(inputs, changes)
		workload := inCluster("ServiceAccountRole", "reader", object{
			"namespace":            "shop",
			"serviceAccount":       "reader",
			"createServiceAccount": true,
			"policyArns":           []string{"arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"},
		})
		workload.Kind = program.KindComponent
		team := program.Custom("Role", "team", object{
			"name":             "team",
			"assumeRolePolicy": trustPolicy("ec2.amazonaws.com"),
		})
		stack.SetProgram(t, program.New(team, program.Cluster("prod", inputs), workload))
	}
	describe(nil)
	stack.Up(t, "--skip-preview=false")
	c, team := newKubeUser(t, account, name), *describeRole(t, account, "team").Arn
	objects := dynamic.NewForConfigOrDie(c.config)
	cluster, golden := describeCluster(t, account, name), describeGroup(t, account, name, "golden")
	clusterGroup := *cluster.ResourcesVpcConfig.ClusterSecurityGroupId

	t.Run("the control plane and its roles", func(t *testing.T) {
		assert.Equal(t, "172.21.0.0/16", *cluster.KubernetesNetworkConfig.ServiceIpv4Cidr)
		assert.EqualValues(t, "STANDARD", cluster.UpgradePolicy.SupportType)
		assert.Contains(t, *cluster.RoleArn, ":role/eks/")
		assert.Contains(t, *golden.NodeRole, ":role/eks/")
		require.Len(t, cluster.ResourcesVpcConfig.SecurityGroupIds, 1)
		rules := rulesOf(t, account, cluster.ResourcesVpcConfig.SecurityGroupIds[0])
		assert.Equal(t, []string{"in tcp 443 10.8.0.0/16"}, rules)
	})

	t.Run("entries are merged by principal, the creator's too", func(t *testing.T) {
		assert.Equal(t, tags{"AmazonEKSViewPolicy": "a,b"}, grantsOf(t, account, name, team))
		deployerGrants := grantsOf(t, account, name, deployer)
		assert.Equal(t, tags{"AmazonEKSClusterAdminPolicy": "", "AmazonEKSViewPolicy": "c"}, deployerGrants)
		c.runPodThatNeeds(t, "shop", "reader", "s3:GetObject")
	})

	t.Run("ENIConfigs and early manifests are there before any node", func(t *testing.T) {
		history := account.History()
		groupCreates := history.Calls("CreateNodegroup")
		harness.AssertBefore(t, history.Calls(http.MethodPatch).Named("/eniconfigs/"), groupCreates)
		harness.AssertBefore(t, history.Calls(http.MethodPatch).Named("/widgets/"), groupCreates)
		assert.Equal(t, object{"subnet": account.Network().Isolated[0], "securityGroups": []any{clusterGroup}},
			must(objects.Resource(eniConfigs).Get(t.Context(), "us-west-2a", metav1.GetOptions{}))(t).Object["spec"])
		cniEnv := readyNodes(t, account, name)[0].Annotations[dataplane.CNIEnvAnnotation]
		assert.Contains(t, cniEnv, `"AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG":"true"`)
	})

	t.Run("each kind of node gets its image, disks and user data", func(t *testing.T) {
		template := templateOf(t, account, golden)
		nodeConfig := userDataParts(t, template)["application/node.eks.aws"]
		assertSays(t, nodeConfig, *cluster.Endpoint, *cluster.CertificateAuthority.Data, "cidr: 172.21.0.0/16")
		assert.EqualValues(t, "required", template.MetadataOptions.HttpTokens)
		assert.Len(t, template.TagSpecifications, 3)
		require.Len(t, template.SecurityGroupIds, 2)
		assert.Contains(t, template.SecurityGroupIds, clusterGroup)
		assert.EqualValues(t, "SPOT", golden.CapacityType)
		assert.EqualValues(t, 50, *golden.UpdateConfig.MaxUnavailablePercentage)
		assert.EqualValues(t, 40, readyNodes(t, account, name)[0].Status.Capacity.Pods().Value())
		assert.EqualValues(t, "AL2023_ARM_64_STANDARD", describeGroup(t, account, name, "mine").AmiType)

		rocket, windows := describeGroup(t, account, name, "rocket"), describeGroup(t, account, name, "windows")
		assert.EqualValues(t, "BOTTLEROCKET_ARM_64_NVIDIA", rocket.AmiType)
		const rocketSettings = "[settings]\nmotd = \"it's\\n[mine]\"\n[settings.kubernetes]\nmax-pods = 20\n"
		assert.Equal(t, rocketSettings, userData(t, templateOf(t, account, rocket)))
		rocketDisks := encryptedDisks(t, templateOf(t, account, rocket))
		assert.Equal(t, []string{"/dev/xvda 0 gp3 0", "/dev/xvdb 20 gp3 0"}, rocketDisks)
		assert.EqualValues(t, "WINDOWS_CORE_2022_x86_64", windows.AmiType)
		assert.Equal(t, []string{"/dev/sda1 50 gp3 0"}, encryptedDisks(t, templateOf(t, account, windows)))
		assert.Contains(t, attachedPolicies(t, account, *cluster.RoleArn), "AmazonEKSVPCResourceController")
		assert.Contains(t, *windows.NodeRole, "group-windows-windows")
	})

	t.Run("a refresh finds nothing but drift, and imports show no diff", func(t *testing.T) {
		account.AllowHarm(harm.ForeignChange, "Widget shop/kept spec.size") // A later up mends it.
		shopWidgets := objects.Resource(widgets).Namespace("shop")
		resize := []byte(`{"spec": {"size": 2}}`)
		must(shopWidgets.Patch(t.Context(), "kept", k8stypes.MergePatchType, resize, metav1.PatchOptions{}))(t)
		stack.Refresh(t)
		plan := stack.Preview(t)
		isBarrier := func(step string) bool { return strings.Contains(step, ":Barrier::") }
		assert.Equal(t, plan.OfType("Manifest").Changes(), slices.DeleteFunc(plan.Changes(), isBarrier))
		assert.Len(t, plan.OfType("Manifest").Changes(), 1)
		testImport(t, account, stack)
	})

	t.Run("manifests share objects", func(t *testing.T) { testManifests(t, c, account, name) })

	t.Run("leaving IRSA does not delete the service account unasked", func(t *testing.T) {
		described := func(kind string) program.Program {
			return program.New(program.Component("ServiceAccountRole", "app", object{
				"clusterName":    name,
				"namespace":      "shop",
				"serviceAccount": "app",
				"type":           kind,
			}))
		}
		app := account.NewStack(t, described("irsa"))
		app.Up(t)
		app.SetProgram(t, described("podIdentity"))
		assert.Contains(t, app.PreviewFails(t), "createServiceAccount: say whether")
		app.Destroy(t)
	})

	t.Run("edits apply in place", func(t *testing.T) {
		before := account.History()
		describe(object{
			"upgradePolicy":            object{"supportType": "EXTENDED"},
			"encryptionConfigKeyArn":   keyArn,
			"clusterSecurityGroupTags": object{"b": "2"},
			"iam": object{
				"path":                "/eks/",
				"permissionsBoundary": "arn:aws:iam::aws:policy/PowerUserAccess",
			},
			"securityGroupRules": object{
				"ssh": object{"appliesTo": "nodes", "fromPort": 2222, "cidrBlocks": []string{"10.8.0.0/16"}},
			},
			"accessEntries": object{"renamed": viewIn(team, "b")},
			"manifests": object{
				"widgets": object{"phase": "beforeCompute", "yaml": fmt.Sprintf(widget, "kept") + widgetCRD},
			},
			"addons":   object{"vpc-cni": object{"identity": object{"type": "irsa"}}},
			"autoMode": object{"enabled": true},
			"version":  *cluster.Version,
		})
		setFault(t, account, "new-releases", "")
		dns := *describeAddon(t, account, name, "coredns").AddonVersion
		stack.Up(t)
		since := account.History().Since(before)
		assert.Empty(t, since.Calls("CreateNodegroup", "UpdateNodegroupVersion", "DeleteAccessEntry"))
		dnsNow := *describeAddon(t, account, name, "coredns").AddonVersion
		assert.Equal(t, dns, dnsNow, "naming the live version is no upgrade")
		live := describeCluster(t, account, name)
		assert.EqualValues(t, "EXTENDED", live.UpgradePolicy.SupportType)
		assert.Equal(t, keyArn, *live.EncryptionConfig[0].Provider.KeyArn)
		assert.Equal(t, []string{"general-purpose", "system"}, live.ComputeConfig.NodePools)
		assert.Empty(t, live.ResourcesVpcConfig.SecurityGroupIds)
		assert.NotNil(t, describeRole(t, account, *golden.NodeRole).PermissionsBoundary)
		nodeGroups := templateOf(t, account, golden).SecurityGroupIds
		nodeRules := rulesOf(t, account, nodeGroups[1-slices.Index(nodeGroups, clusterGroup)])
		assert.Equal(t, []string{"in tcp 2222 10.8.0.0/16"}, nodeRules)
		assert.Equal(t, tags{"AmazonEKSViewPolicy": "b"}, grantsOf(t, account, name, team))
		assert.Equal(t, tags{"AmazonEKSClusterAdminPolicy": ""}, grantsOf(t, account, name, deployer))

		left := must(objects.Resource(widgets).List(t.Context(), metav1.ListOptions{}))(t).Items
		require.Len(t, left, 1, "what was dropped is pruned")
		assert.Equal(t, object{"size": int64(1)}, left[0].Object["spec"], "drift is mended")
		kubePublic := must(c.CoreV1().Namespaces().Get(t.Context(), "kube-public", metav1.GetOptions{}))(t)
		assert.Nil(t, kubePublic.DeletionTimestamp)
		// Kubernetes refuses to delete this namespace, so only the calls show an attempt.
		ofKubePublic := account.History().Named("/namespaces/kube-public")
		assert.NotEmpty(t, ofKubePublic.Calls(http.MethodPatch))
		assert.Empty(t, ofKubePublic.Calls(http.MethodDelete))
	})

	t.Run("nodes have lost the CNI's policy in the run that gave it a role", func(t *testing.T) {
		cniRole := *describeAddon(t, account, name, "vpc-cni").ServiceAccountRoleArn
		assert.Equal(t, []string{"AmazonEKS_CNI_Policy"}, attachedPolicies(t, account, cniRole))
		assert.NotContains(t, attachedPolicies(t, account, *golden.NodeRole), "AmazonEKS_CNI_Policy")
	})

	t.Run("the entry of a role that was made again is made again", func(t *testing.T) {
		before := account.History()
		must(account.IAM.DeleteRole(t.Context(), &iam.DeleteRoleInput{RoleName: new("team")}))(t)
		describe(object{"accessEntries": object{"renamed": viewIn(program.Ref("team", "arn"), "b")}})
		stack.Up(t)
		assert.Len(t, account.History().Since(before).Calls("CreateAccessEntry").WithStatus("ok"), 1)
	})

	stack.Destroy(t)
	deleteTemplate := &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: ownTemplate}
	must(account.EC2.DeleteLaunchTemplate(t.Context(), deleteTemplate))(t)
	isSnapshot := func(leak string) bool { return strings.HasPrefix(leak, "ec2:snapshot") }
	assert.Empty(t, slices.DeleteFunc(must(account.Leaks(t.Context()))(t), isSnapshot), "but for the image")
}

func TestTheCNIGetsItsOwnRoleBeforeTheFirstNode(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const name = "least"
	account := harness.Start(t, sandbox.Options{})
	described := func(serviceAccount object) program.Program {
		return program.New(program.Cluster("prod", object{
			"name": name, "subnetIds": account.Network().Private, "nodeGroups": object{"system": nodeGroup(1)},
			"addons": object{
				"vpc-cni": object{"identity": object{"serviceAccounts": object{"aws-node": serviceAccount}}},
			},
		}))
	}
	wrongPolicy := object{"policyArns": []string{"arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"}}
	stack := account.NewStack(t, described(wrongPolicy))
	assertSays(t, stack.UpFails(t), "Unhealthy nodes in the kubernetes cluster", "cni plugin not initialized")

	stack.SetProgram(t, described(object{}))
	stack.Up(t)
	assertDNSWorks(t, account, name)
	nodeRole := *describeGroup(t, account, name, "system").NodeRole
	assert.NotContains(t, attachedPolicies(t, account, nodeRole), "AmazonEKS_CNI_Policy")
	cniRole := podIdentityRole(t, account, name, "kube-system", "aws-node")
	assert.Equal(t, []string{"AmazonEKS_CNI_Policy"}, attachedPolicies(t, account, cniRole))
	stack.Destroy(t)
	account.AssertNoLeaks(t)
	harness.AssertBefore(t, account.History().States("Node"), account.History().Calls("DeleteRole"))
}
