package doctor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
)

func (w *world) loseOwnNode() { w.Remove("nodes", "", "node-i-own") }

func (w *world) useDNSServer(address string) {
	w.answerWith(&ec2.DescribeDhcpOptionsOutput{DhcpOptions: []ec2types.DhcpOptions{{
		DhcpOptionsId: new("dopt-1"), DhcpConfigurations: []ec2types.DhcpConfiguration{
			{Key: new("domain-name-servers"), Values: []ec2types.AttributeValue{{Value: &address}}},
		},
	}}})
}

func (w *world) allowByACL(cidr string) {
	var entries []ec2types.NetworkAclEntry
	for _, egress := range []bool{true, false} {
		entries = append(entries,
			ec2types.NetworkAclEntry{RuleNumber: new(int32(32767)), Egress: &egress, Protocol: new("-1"),
				CidrBlock: new("0.0.0.0/0"), RuleAction: "deny"},
			ec2types.NetworkAclEntry{RuleNumber: new(int32(1)), Egress: &egress, Protocol: new("6"), CidrBlock: &cidr,
				RuleAction: "allow", PortRange: &ec2types.PortRange{From: new(int32(443)), To: new(int32(443))}})
	}
	w.answerWith(&ec2.DescribeNetworkAclsOutput{NetworkAcls: []ec2types.NetworkAcl{{
		NetworkAclId: new("acl-1"), Entries: entries,
		Associations: []ec2types.NetworkAclAssociation{{SubnetId: new("subnet-1")}},
	}}})
}

// useEndpoints takes the route out away. The arguments are for EC2's endpoint.
func (w *world) useEndpoints(privateDNS bool, group string) {
	*w.route, w.cluster.ResourcesVpcConfig.EndpointPrivateAccess = ec2types.Route{GatewayId: new("local")}, true
	var endpoints []ec2types.VpcEndpoint
	for _, service := range []string{"ec2", "ecr.api", "ecr.dkr", "s3"} {
		endpoints = append(endpoints, ec2types.VpcEndpoint{
			VpcEndpointId: new("vpce-" + service), ServiceName: new("com.amazonaws.eu-west-1." + service),
			State: "available", PrivateDnsEnabled: new(true),
		})
	}
	endpoints[0].PrivateDnsEnabled = &privateDNS
	endpoints[0].Groups = []ec2types.SecurityGroupIdentifier{{GroupId: &group}}
	w.answerWith(&ec2.DescribeVpcEndpointsOutput{VpcEndpoints: endpoints})
}

func TestTheNetworkOfNodes(t *testing.T) {
	tryEach(t, []breakage{
		{name: "nothing wrong", apply: func(*world) {}},
		{name: "a blackhole", apply: func(w *world) { w.route.State = "blackhole"; w.loseOwnNode() },
			finding: `route-out\] subnet subnet-1: .*nat-1 is a blackhole. node group web, .*own: 1 instance not`},
		{name: "a deleted NAT gateway", apply: func(w *world) { w.nat.State = "deleted" },
			finding: "nat-1: it is deleted"},
		{name: "a NAT gateway in a private subnet",
			apply:   func(w *world) { w.nat.SubnetId = new("subnet-1"); w.loseOwnNode() },
			finding: "its own subnet subnet-1 has no route to an internet gateway"},
		{name: "a transit gateway", unseen: "routes to tgw-1",
			apply: func(w *world) { w.route.NatGatewayId, w.route.TransitGatewayId = nil, new("tgw-1") }},
		{name: "public nodes outside the allowlist", apply: func(w *world) {
			w.route.NatGatewayId, w.route.GatewayId, w.subnet.MapPublicIpOnLaunch = nil, new("igw-1"), new(true)
			w.cluster.ResourcesVpcConfig.PublicAccessCidrs = []string{"198.51.100.0/24"}
			w.instances[0].PublicIpAddress = new("192.0.2.9")
		}, finding: `node-egress-address\].*addresses of their own`, unseen: "publicAccessCidrs"},
		{name: "VPC endpoints", apply: func(w *world) { w.useEndpoints(true, "sg-cluster") }},
		{name: "endpoints with no DNS", apply: func(w *world) { w.useEndpoints(false, "sg-cluster"); w.loseOwnNode() },
			finding: `VPC endpoint vpce-ec2 .*private DNS is off`},
		{name: "a closed endpoint", finding: "do not let the nodes in", apply: func(w *world) {
			w.groups = append(w.groups, ec2types.SecurityGroup{GroupId: new("sg-closed")})
			w.useEndpoints(true, "sg-closed")
			w.loseOwnNode()
		}},
		{name: "DNS off", finding: `vpc-dns\] VPC vpc-1: enableDnsSupport is off.*Switch it on`, apply: func(w *world) {
			w.answers["DescribeVpcAttribute"] = func(input any) any {
				off := input.(*ec2.DescribeVpcAttributeInput).Attribute == "enableDnsSupport"
				value := &ec2types.AttributeBooleanValue{Value: new(!off)}
				return &ec2.DescribeVpcAttributeOutput{EnableDnsSupport: value}
			}
		}},
		{name: "a DNS server that works", apply: func(w *world) { w.useDNSServer("10.0.0.9") }, remark: "dhcp-options"},
		{name: "a DNS server that may not", apply: func(w *world) { w.useDNSServer("10.0.0.9"); w.loseOwnNode() },
			finding: `dhcp-options\].*10.0.0.9`},
		{name: "a DNS server, and a first instance that boots", remark: "dhcp-options", apply: func(w *world) {
			w.useDNSServer("10.0.0.9")
			w.loseOwnNode()
			w.instances[1].LaunchTime = new(now.Add(-20 * time.Second))
		}},
		{name: "a blackhole, and a first instance that boots", finding: `route-out\].*1 instance not joined`,
			apply: func(w *world) { w.route.State, w.instances[1].LaunchTime = "blackhole", &now; w.loseOwnNode() }},
		{name: "an ACL that lets no answer in", apply: func(w *world) { w.allowByACL("0.0.0.0/0") },
			finding: `network-acl\].*answers in`},
		{name: "a full subnet", finding: `free-addresses\] subnet subnet-1: it has 2 free`, apply: func(w *world) {
			w.subnet.AvailableIpAddressCount, w.cluster.ResourcesVpcConfig.SubnetIds = new(int32(2)), nil
		}},
		{name: "a deleted subnet", apply: func(w *world) { w.web.Subnets = []string{"subnet-2"} },
			finding: "subnet subnet-2: it does not exist. node group web"},
		{name: "no egress", apply: func(w *world) { w.groups[0].IpPermissionsEgress = nil },
			finding: "no egress rule lets nodes reach the API server",
			remark:  "control plane reach the nodes on port 10250"},
		{name: "no ingress to a public endpoint", apply: func(w *world) { w.groups[0].IpPermissions = nil },
			remark: "10250"},
		{name: "no ingress to a private endpoint", finding: "private endpoint on port 443.*--source-group sg-cluster",
			apply: func(w *world) {
				w.groups[0].IpPermissions, w.cluster.ResourcesVpcConfig.EndpointPrivateAccess = nil, true
			}},
		{name: "ingress by range", apply: func(w *world) {
			w.cluster.ResourcesVpcConfig.EndpointPrivateAccess = true
			w.groups[0].IpPermissions = []ec2types.IpPermission{{IpProtocol: new("tcp"), FromPort: new(int32(443)),
				ToPort: new(int32(443)), IpRanges: []ec2types.IpRange{{CidrIp: new("10.0.0.0/8")}}}}
		}},
	})
}

func (w *world) mapRoles(text string) {
	w.entry, w.cluster.AccessConfig.AuthenticationMode = nil, "CONFIG_MAP"
	w.Put(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "aws-auth"},
		Data:       map[string]string{"mapRoles": text},
	})
}

func TestTheRolesOfNodes(t *testing.T) {
	const asNode = `[{rolearn: "%s", username: "system:node:{{EC2PrivateDNSName}}", groups: ["system:nodes"]}]`
	plain := strings.Replace(nodeRoleArn, "team/", "", 1)
	tryEach(t, []breakage{
		{name: "no worker policy", apply: func(w *world) { w.policies = w.policies[1:] },
			finding: "role nodes: it may not ec2:DescribeInstances or eks:DescribeCluster.*Attach " + workerPolicy},
		{name: "no CNI policy, and its pods crash", finding: `cni\] role nodes.*add-on vpc-cni: pod .*CrashLoopBackOff`,
			apply: func(w *world) {
				w.policies = w.policies[:2]
				w.Put(cniDaemonSet(1), pod("kube-system", awsNode, "i-web", "CrashLoopBackOff"))
			}},
		{name: "a Deny", apply: func(w *world) { w.denied = "ecr:BatchGetImage" },
			finding: "role nodes: it may not ecr:BatchGetImage.*look for a Deny"},
		{name: "no simulator", finding: "Attach " + workerPolicy, unseen: "iam:SimulatePrincipalPolicy",
			apply: func(w *world) { w.policies, w.answers["SimulatePrincipalPolicy"] = w.policies[1:], errDenied }},
		{name: "no simulator, and a policy of the user's", remark: "Attach " + workerPolicy, unseen: "Simulate",
			apply: func(w *world) {
				w.policies, w.answers["SimulatePrincipalPolicy"] = w.policies[1:], errDenied
				w.answerWith(&iam.ListRolePoliciesOutput{PolicyNames: []string{"own"}}, &iam.GetRolePolicyOutput{})
			}},
		{name: "an empty instance profile", finding: "instance profile nodes: it is gone or holds no role",
			apply: func(w *world) {
				w.answerWith(&iam.GetInstanceProfileOutput{InstanceProfile: &iamtypes.InstanceProfile{}})
			}},
		{name: "no entry", apply: func(w *world) { w.entry = nil },
			finding: "no access entry.*role/team/nodes --type EC2_LINUX"},
		{name: "an entry for people", apply: func(w *world) { w.entry.Type = new("STANDARD") },
			finding: "type STANDARD"},
		{name: "an entry for Linux", apply: func(w *world) { w.web.AmiType = "WINDOWS_CORE_2022_x86_64" },
			finding: "need EC2_WINDOWS"},
		{name: "an entry that is older than its role", finding: "an earlier role",
			apply: func(w *world) { w.entry.CreatedAt = new(w.entry.CreatedAt.Add(-time.Minute)) }},
		{name: "mapped", apply: func(w *world) { w.mapRoles(fmt.Sprintf(asNode, plain)) }},
		{name: "not mapped", apply: func(w *world) { w.mapRoles("[]") }, finding: "aws-auth does not map it"},
		{name: "mapped with its path", apply: func(w *world) { w.mapRoles(fmt.Sprintf(asNode, nodeRoleArn)) },
			finding: "its path"},
		{name: "mapped as a user", apply: func(w *world) { w.mapRoles(`[{rolearn: "` + plain + `", username: a}]`) },
			finding: "not with the username and the groups of a node"},
		{name: "no YAML", apply: func(w *world) { w.mapRoles("[") },
			finding: "aws-auth: mapRoles .* cannot be read.*kubectl edit"},
		{name: "a profile whose role is for EC2",
			finding: "does not let eks-fargate-pods.amazonaws.com assume it. Fargate profile a",
			apply: func(w *world) {
				w.mapRoles(fmt.Sprintf(asNode, plain))
				w.answerWith(&eks.ListFargateProfilesOutput{FargateProfileNames: []string{"a"}},
					&eks.DescribeFargateProfileOutput{FargateProfile: &ekstypes.FargateProfile{
						Status: "ACTIVE", PodExecutionRoleArn: new(nodeRoleArn),
					}})
			}},
	})
}

func TestWhatInstancesAreLaunchedWith(t *testing.T) {
	edit := func(old, to string) func(*world) {
		return func(w *world) { w.setUserData(strings.Replace(w.nodeConfig(), old, to, 1)) }
	}
	custom := &ec2.DescribeImagesOutput{Images: []ec2types.Image{{Name: new("golden")}}}
	tryEach(t, []breakage{
		{name: "another cluster's name", apply: edit("name: prod", "name: test"),
			finding: "the cluster name.*Set it to prod"},
		{name: "no range", apply: edit("    cidr: 172.20.0.0/16\n", ""), finding: "a NodeConfig without cidr"},
		{name: "another authority", apply: edit("Authority: ", "Authority: AAAA"), finding: `certificate-authority\]`},
		{name: "AL2's script on AL2023",
			apply:   func(w *world) { w.setUserData("#!/bin/sh\n/etc/eks/bootstrap.sh prod") },
			finding: "image ami-1 joins by a NodeConfig"},
		{name: "an image that needs no user data", apply: func(w *world) { w.setUserData(""); w.answerWith(custom) }},
		{name: "an image from which none has joined", finding: `node-image\] image ami-2`, apply: func(w *world) {
			w.answerWith(custom)
			w.loseOwnNode()
			w.instances[1].ImageId = new("ami-2")
		}},
		{name: "an image whose first instance boots", remark: `node-image\] image ami-2`, apply: func(w *world) {
			w.answerWith(custom)
			w.loseOwnNode()
			w.instances[1].ImageId, w.instances[1].LaunchTime = new("ami-2"), &now
		}},
		{name: "a deleted template", finding: "lt-1, version 1: it does not exist",
			apply: func(w *world) { w.answers["DescribeLaunchTemplateVersions"] = awsapi.ErrGone }},
		{name: "a reserved label", finding: "node-role.kubernetes.io/a: a kubelet does not start",
			apply: func(w *world) { w.web.Labels = map[string]string{"node-role.kubernetes.io/a": ""} }},
		{name: "no tag, but user data that names the cluster", finding: `cluster-tag\] self-managed node group own`,
			apply: func(w *world) { w.own.Tags, w.instances[1].Tags = nil, w.instances[1].Tags[:1]; w.loseOwnNode() }},
		{name: "a failed launch", finding: `launch\].*1 of 2 instances.*no capacity.*more zones`,
			apply: func(w *world) {
				w.own.DesiredCapacity = new(int32(2))
				w.answerWith(&autoscaling.DescribeScalingActivitiesOutput{Activities: []scalingtypes.Activity{
					{Description: new("Launching"), StatusCode: "Failed", StatusMessage: new("no capacity")},
				}})
			}},
		{name: "suspended launches", finding: "resume-processes", apply: func(w *world) {
			w.own.DesiredCapacity = new(int32(2))
			w.own.SuspendedProcesses = []scalingtypes.SuspendedProcess{{ProcessName: new("Launch")}}
		}},
		{name: "a failed group", finding: `compute-health\].*DELETE_FAILED.*Then delete it again`,
			apply: func(w *world) { w.web.Status = "DELETE_FAILED" }},
		{name: "a group that is updated", apply: func(w *world) { w.web.Status = "UPDATING" },
			remark: "web: it is UPDATING"},
		{name: "missing for no known cause", apply: (*world).loseOwnNode, finding: `not-joined\].*1h0m`},
		{name: "booting", remark: `not-joined\]`,
			apply: func(w *world) {
				w.launch("i-new", awsapi.AutoScalingGroupTag,
					"own").LaunchTime = new(now)
			}},
		{name: "a bastion with the tag", apply: func(w *world) {
			w.launch("i-b", "Name", "b").IamInstanceProfile = nil
			w.answerWith(&ec2.DescribeInstanceAttributeOutput{})
		}},
		{name: "a loose instance", finding: "the user data of instance i-l.*instances of no group.*i-l",
			apply: func(w *world) {
				w.launch("i-l", "Name",
					"l")
				w.answerWith(&ec2.DescribeInstanceAttributeOutput{})
			}},
	})
}

func silentNode(instance string, since time.Duration) *corev1.Node {
	silent := node(instance, "Unknown", "")
	silent.Status.Conditions[0].LastTransitionTime = ago(since)
	return silent
}

func fargateNode(ready corev1.ConditionStatus, since time.Duration) *corev1.Node {
	fargate := silentNode("fargate", since)
	fargate.Labels, fargate.Status.Conditions[0].Status = map[string]string{computeTypeLabel: "fargate"}, ready
	return fargate
}

func TestNodesThatAreNotReady(t *testing.T) {
	const noNetwork = "NetworkPluginNotReady"
	tryEach(t, []breakage{
		{name: "silent", apply: func(w *world) { w.Put(node("i-own", "Unknown", "")) }, finding: "stopped reporting"},
		{name: "silent for want of an entry", apply: func(w *world) {
			w.entry = nil
			w.Put(node("i-own", "Unknown",
				""))
		},
			finding: `node-access\].*1 node not reporting`},
		{name: "stopped", finding: "node node-i-own: the instance is stopped",
			apply: func(w *world) { w.instances[1].State.Name = "stopped"; w.Put(node("i-own", "Unknown", "")) }},
		{name: "just terminated", apply: func(w *world) { w.Put(silentNode("i-gone", time.Minute)) },
			remark: "the instance is shutting down or gone"},
		{name: "long terminated", apply: func(w *world) { w.Put(silentNode("i-gone", time.Hour)) },
			finding: "the instance is gone.*kubectl delete node"},
		{name: "instances cannot be listed", finding: "stopped reporting", unseen: "instances", apply: func(w *world) {
			w.answers["DescribeInstances"] = errDenied
			w.Put(silentNode("i-own", time.Minute))
		}},
		{name: "a Fargate pod has just ended", apply: func(w *world) { w.Put(fargateNode("Unknown", time.Minute)) },
			remark: "its pod has ended"},
		{name: "a Fargate pod ended long ago", apply: func(w *world) { w.Put(fargateNode("Unknown", time.Hour)) },
			finding: "its pod has ended.*kubectl delete node"},
		{name: "silent under a Fargate pod", finding: "stopped reporting.*Delete its pod",
			apply: func(w *world) { w.Put(fargateNode("Unknown", time.Minute), pod("shop", "web", "fargate", "")) }},
		{name: "warm", apply: func(w *world) { w.own.Instances = nil; w.Put(node("i-own", "Unknown", "")) }},
		{name: "a full disk", apply: func(w *world) { w.Put(node("i-own", "False", "disk")) },
			finding: "the kubelet says: disk"},
		{name: "the CNI is gone", finding: `cni\] add-on vpc-cni: .*aws-node is gone. 1 node not Ready`,
			apply: func(w *world) {
				w.Remove("daemonsets", "kube-system", awsNode)
				w.Put(node("i-own", "False", noNetwork))
			}},
		{name: "the CNI is starting", remark: "has not set up", apply: func(w *world) {
			young := node("i-own", "False", noNetwork)
			young.CreationTimestamp = ago(0)
			w.Put(young)
		}},
	})
}

// prepareForHybridNodes gives the nodes' role a second entry, and leaves out the route and the rule.
func (w *world) prepareForHybridNodes(entryType string) {
	w.cluster.RemoteNetworkConfig = &ekstypes.RemoteNetworkConfigResponse{
		RemoteNodeNetworks: []ekstypes.RemoteNodeNetwork{{Cidrs: []string{"192.168.0.0/24"}}},
	}
	const arn = "arn:aws:iam::1:role/site"
	w.answerWith(&eks.ListAccessEntriesOutput{AccessEntries: []string{arn}})
	w.answers["DescribeAccessEntry"] = func(input any) any {
		if *input.(*eks.DescribeAccessEntryInput).PrincipalArn == arn {
			return &eks.DescribeAccessEntryOutput{AccessEntry: &ekstypes.AccessEntry{Type: &entryType}}
		}
		return &eks.DescribeAccessEntryOutput{AccessEntry: w.entry}
	}
}

func TestHybridNodesAndAutoMode(t *testing.T) {
	w := newWorld(t)
	w.prepareForHybridNodes("HYBRID_LINUX")
	found := lines(w.examine(t).Findings)
	if assert.Len(t, found, 3) {
		assert.Regexp(t, `hybrid-route\].*192.168.0.0/24 has no route from subnet-1`, found[0])
		assert.Regexp(t, `role site: its trust policy lets neither`, found[1])
		assert.Regexp(t, `sg-cluster: no ingress rule lets 192.168.0.0/24 in`, found[2])
	}
	w.prepareForHybridNodes("STANDARD")
	assert.Regexp(t, "no access entry has the type HYBRID_LINUX", lines(w.examine(t).Remarks))

	tryEach(t, []breakage{{name: "Auto Mode with an entry for Linux", finding: "need EC2. Auto Mode",
		apply: func(w *world) {
			w.cluster.ComputeConfig = &ekstypes.ComputeConfigResponse{
				Enabled: new(true), NodePools: []string{"system"}, NodeRoleArn: new(nodeRoleArn),
			}
		}}})
}

func TestFiveHundredNodesCostNoMoreCallsAndMakeOneFinding(t *testing.T) {
	examine := func(instances int) (Report, int) {
		w := newWorld(t)
		w.entry = nil
		for i := range instances {
			w.launch(fmt.Sprint("i-", i), "karpenter.sh/nodepool", "default")
		}
		return w.examine(t), len(w.calls)
	}
	_, few := examine(1)
	result, many := examine(500)
	assert.Equal(t, few, many)
	if assert.Len(t, result.Findings, 1) {
		assert.Regexp(t, `NodePool default: 500 instances not joined \(i-0, .* and 495 more\)`,
			lines(result.Findings)[0])
	}
}
