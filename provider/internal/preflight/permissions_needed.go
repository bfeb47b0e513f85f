package preflight

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

const (
	anyResource             = "*"
	createServiceLinkedRole = "iam:CreateServiceLinkedRole"
)

// need is an action that a program takes on a resource. A * stands for each part of the ARN that AWS or a later step
// chooses.
type need struct {
	action, resource string
	toDestroy        bool
}

func (n need) on(resource string) awsapi.Access {
	return awsapi.Access{Action: n.action, Resource: resource}
}

// actions are those on one resource, as lists of words. A word without a service has that of the word before it.
type actions struct {
	// create is for a part that the old inputs lack, and update for one that differs from them.
	create, update, always, destroy string
}

// change is how a part of the inputs differs from the old ones.
type change struct{ added, edited bool }

// changeOf compares the entries of a map of the inputs.
func changeOf[V any](old, want map[string]V) (c change) {
	for key, entry := range want {
		before, existed := old[key]
		c.added = c.added || !existed
		c.edited = c.edited || existed && !reflect.DeepEqual(before, entry)
	}
	return c
}

// needList gathers what a request needs. It leaves out the reads that only preflight makes, which warn by themselves,
// and the calls that only repair or remove a setting.
type needList struct {
	Request
	// old is empty for a new cluster.
	old     spec.Cluster
	cluster string
	needs   []need
}

func (l *needList) require(resource string, c change, a actions) {
	addAll := func(words string, needed, toDestroy bool) {
		service := ""
		for word := range strings.FieldsSeq(words) {
			if prefix, name, found := strings.Cut(word, ":"); found {
				service, word = prefix, name
			}
			if n := (need{service + ":" + word, resource, toDestroy}); needed && !slices.Contains(l.needs, n) {
				l.needs = append(l.needs, n)
			}
		}
	}
	addAll(a.create, c.added, false)
	addAll(a.update, c.edited, false)
	addAll(a.always, true, false)
	addAll(a.destroy, true, true)
}

// addEKSPart adds a kind of object that is created on the cluster, and has an ARN of its own from then on.
func (l *needList) addEKSPart(kind string, c change, create string, a actions) {
	l.require(l.AWS.Arn("eks", "cluster/"+l.cluster), c, actions{create: create})
	a.create += " eks:TagResource UntagResource"
	l.require(l.AWS.Arn("eks", kind+"/"+l.cluster+"/*/*"), c, a)
}

func (l *needList) addServiceLinkedRole(c change, service, name string) {
	role := l.AWS.Arn("iam", "role/aws-service-role/"+service+".amazonaws.com/"+name)
	l.require(role, c, actions{create: createServiceLinkedRole})
}

// addRole adds a role that is passed to EKS: the one given at the path, or else one that the component makes.
func (l *needList) addRole(c change, path prop.Path, given string, policies spec.RolePolicies) {
	if given != "" {
		l.require(given, c, actions{create: "iam:PassRole"})
	} else if l.Known(path) {
		l.addOwnRole(c, len(policies.InlinePolicies) > 0)
	}
}

func (l *needList) addOwnRole(c change, hasInlinePolicies bool) {
	role := l.AWS.Arn("iam", "role"+cmp.Or(l.Want.Iam.Path, "/")+l.cluster+"-*")
	l.require(role, c, actions{
		create:  "iam:CreateRole TagRole UntagRole AttachRolePolicy PassRole",
		always:  "iam:GetRole ListAttachedRolePolicies ListRolePolicies",
		destroy: "iam:DeleteRole DetachRolePolicy ListInstanceProfilesForRole",
	})
	if hasInlinePolicies {
		l.require(role, c, actions{create: "iam:PutRolePolicy GetRolePolicy", destroy: "iam:DeleteRolePolicy"})
	}
	if boundary := l.Want.Iam.PermissionsBoundary; l.Old != nil && boundary != "" {
		edited := change{edited: boundary != l.old.Iam.PermissionsBoundary}
		l.require(role, edited, actions{update: "iam:PutRolePermissionsBoundary"})
	}
}

// neededPermissions are those for deploying the request, and for destroying it later.
func neededPermissions(request Request, live *ekstypes.Cluster) []need {
	l := &needList{Request: request, cluster: cmp.Or(request.Want.Name, request.NamePrefix+"*")}
	if live != nil {
		l.old, l.cluster = request.Adopted.asIfRunning(awsapi.OrZero(request.Old), request.Want), *live.Name
	}
	l.addNodeGroups()
	if !l.NodeGroupsOnly {
		l.addControlPlane(change{added: live == nil})
		l.addSweep()
		l.addAccessEntries(live == nil)
		l.addIdentityProvider()
		l.addAddons(live == nil)
		l.addFargateProfiles()
		l.addKarpenter()
		l.addHybridNodes()
		l.addCapabilities()
	}
	return l.needs
}

func (l *needList) addControlPlane(c change) {
	want, cluster := l.Want, l.AWS.Arn("eks", "cluster/"+l.cluster)
	hasOld := l.Old != nil && !c.added
	l.require(anyResource, c, actions{create: "eks:CreateCluster", always: "ec2:DescribeSubnets"})
	if want.Name == "" { // To find the name that an earlier run chose.
		l.require(anyResource, c, actions{create: "eks:ListClusters"})
	}
	config := func(of spec.Cluster) []any {
		return []any{
			of.Endpoint, of.SubnetIDs, of.SecurityGroupIDs, of.AutoMode, of.AuthenticationMode,
			of.ControlPlaneSubnetIDs, of.ControlPlaneTuning, of.EgressMode,
		}
	}
	c.edited = hasOld && want.Adopt == nil && !reflect.DeepEqual(config(want), config(l.old))
	l.require(cluster, c, actions{
		update:  "eks:UpdateClusterConfig DescribeUpdate",
		always:  "eks:DescribeCluster TagResource UntagResource",
		destroy: "eks:DeleteCluster ListAddons ListFargateProfiles ListNodegroups",
	})
	upgrade := change{edited: hasOld && want.Version != "" && want.Version != l.old.Version}
	l.require(cluster, upgrade, actions{update: "eks:UpdateClusterVersion DescribeUpdate"})
	l.addRotation(cluster, hasOld)
	if want.AllowRollback && awsapi.OrZero(want.AutoMode).Enabled {
		l.require(cluster, upgrade, actions{update: "eks:CancelUpdate"})
	}
	l.addServiceLinkedRole(c, "eks", "AWSServiceRoleForAmazonEKS")
	if want.Adopt == nil {
		l.addRole(c, prop.ServiceRoleArn, want.ServiceRoleArn, want.ServiceRole)
		l.addOutpost(c)
	}
	if auto := want.AutoMode; auto != nil {
		added := change{added: l.old.AutoMode == nil}
		l.addRole(added, prop.AutoMode.Field(prop.NodeRoleArn), auto.NodeRoleArn, spec.RolePolicies{})
	}
	if key := want.EncryptionConfigKeyArn; key != "" && key != l.old.EncryptionConfigKeyArn && want.Adopt == nil {
		// A key's own policy can grant kms:CreateGrant and kms:DescribeKey, and the simulator does not read it.
		l.require(cluster, change{edited: hasOld}, actions{update: "eks:AssociateEncryptionConfig"})
	}
	if len(want.SecurityGroupRules) > 0 {
		l.addSecurityGroup(changeOf(l.old.SecurityGroupRules, want.SecurityGroupRules))
	}
	if want.NeedsOidcProvider() {
		provider := l.AWS.OidcProviderArn("oidc.eks." + l.AWS.Region + ".amazonaws.com/id/*")
		l.require(provider, change{added: c.added || !l.old.NeedsOidcProvider()}, actions{
			create:  "iam:CreateOpenIDConnectProvider TagOpenIDConnectProvider UntagOpenIDConnectProvider",
			always:  "iam:GetOpenIDConnectProvider",
			destroy: "iam:DeleteOpenIDConnectProvider",
		})
	}
	l.addLogGroup()
}

func (l *needList) addLogGroup() {
	group := l.Want.LogGroup
	if group == nil && len(l.Want.EnabledClusterLogTypes) == 0 {
		return
	}
	c := change{added: l.old.LogGroup == nil && len(l.old.EnabledClusterLogTypes) == 0}
	name := l.AWS.Arn("logs", "log-group:/aws/eks/"+l.cluster+"/cluster")
	l.require(anyResource, c, actions{always: "logs:DescribeLogGroups"})
	l.require(name, c, actions{create: "logs:TagResource UntagResource", always: "logs:ListTagsForResource"})
	// The older actions know a log group by an ARN that ends in :*.
	l.require(name+":*", c, actions{create: "logs:CreateLogGroup", destroy: "logs:DeleteLogGroup"})
	set := change{edited: !reflect.DeepEqual(group, l.old.LogGroup)}
	if group != nil && awsapi.OrZero(group.RetentionInDays) > 0 {
		l.require(name+":*", set, actions{update: "logs:PutRetentionPolicy"})
	}
	if group != nil && group.KmsKeyArn != "" && !c.added {
		l.require(name+":*", set, actions{update: "logs:AssociateKmsKey"})
	}
}

func (l *needList) ec2Arn(resourceType string) string { return l.AWS.Arn("ec2", resourceType+"/*") }

func (l *needList) addSecurityGroup(c change) {
	l.require(l.ec2Arn("security-group"), c, actions{
		create:  "ec2:CreateSecurityGroup CreateTags DeleteTags AuthorizeSecurityGroupIngress",
		destroy: "ec2:DeleteSecurityGroup",
	})
}

func (l *needList) addSweep() {
	l.require(anyResource, change{}, actions{destroy: `
		ec2:DescribeInstances DescribeLaunchTemplates DescribeNetworkInterfaces DescribeSecurityGroups DescribeSnapshots
		DescribeVolumes elasticloadbalancing:DescribeLoadBalancers DescribeTags DescribeTargetGroups
		iam:ListInstanceProfiles`})
	l.require(l.ec2Arn("network-interface"), change{}, actions{destroy: "ec2:DeleteNetworkInterface"})
	l.require(l.ec2Arn("security-group"), change{}, actions{destroy: "ec2:DeleteSecurityGroup"})
	l.require(l.AWS.Arn("elasticloadbalancing", "loadbalancer/net/k8s-*/*"), change{},
		actions{destroy: "elasticloadbalancing:DeleteLoadBalancer"})
	l.require(l.AWS.Arn("elasticloadbalancing", "targetgroup/k8s-*/*"), change{},
		actions{destroy: "elasticloadbalancing:DeleteTargetGroup"})
}

func (l *needList) addAccessEntries(newCluster bool) {
	if !needsAccessEntries(l.Want) {
		return
	}
	c := changeOf(l.old.AccessEntries, l.Want.AccessEntries)
	c.added = c.added || newCluster
	l.require(l.AWS.Arn("eks", "cluster/"+l.cluster), c, actions{create: "eks:CreateAccessEntry"})
	l.require(l.AWS.Arn("eks", "access-entry/"+l.cluster+"/*/*/*/*"), c, actions{
		create:  "eks:TagResource UntagResource AssociateAccessPolicy",
		update:  "eks:UpdateAccessEntry AssociateAccessPolicy DisassociateAccessPolicy",
		always:  "eks:DescribeAccessEntry ListAssociatedAccessPolicies",
		destroy: "eks:DeleteAccessEntry",
	})
}

func (l *needList) addAddons(newCluster bool) {
	old := l.old.EnabledAddons()
	if newCluster {
		old = nil
	}
	want := l.Want.EnabledAddons()
	if len(want) == 0 {
		return
	}
	l.addEKSPart("addon", changeOf(old, want), "eks:CreateAddon",
		actions{update: "eks:UpdateAddon", always: "eks:DescribeAddon", destroy: "eks:DeleteAddon"})
	for name := range want {
		_, existed := old[name]
		identity := l.Want.IdentityOf(name)
		c := change{added: !existed || !reflect.DeepEqual(identity, l.old.IdentityOf(name))}
		path := prop.Addons.Key(name).Field(prop.Identity).Field(prop.ServiceAccounts)
		for account, given := range identity.ServiceAccounts {
			l.addRole(c, path.Key(account).Field(prop.RoleArn), given.RoleArn, given.RolePolicies)
		}
		if identity.Type == spec.PodIdentity {
			l.addAssociation(c)
		}
	}
}

func (l *needList) addAssociation(c change) {
	l.require(l.AWS.Arn("eks", "cluster/"+l.cluster), c, actions{create: "eks:CreatePodIdentityAssociation"})
	l.require(l.AWS.Arn("eks", "podidentityassociation/"+l.cluster+"/*"), c,
		actions{always: "eks:DescribePodIdentityAssociation", destroy: "eks:DeletePodIdentityAssociation"})
}

func (l *needList) addNodeGroups() {
	for key, group := range l.Want.NodeGroups {
		c := changeOf(l.old.NodeGroups, map[string]spec.ClusterNodeGroup{key: group})
		c.added = c.added || l.old.NodeGroups[key].IsSelfManaged() != group.IsSelfManaged()
		if group.IsSelfManaged() {
			l.addSelfManagedGroup(c, group.NodeGroup)
		} else {
			l.addEKSPart("nodegroup", c, "eks:CreateNodegroup", actions{
				update:  "eks:UpdateNodegroupConfig UpdateNodegroupVersion DescribeUpdate",
				always:  "eks:DescribeNodegroup",
				destroy: "eks:DeleteNodegroup",
			})
			l.addServiceLinkedRole(c, "eks-nodegroup", "AWSServiceRoleForAmazonEKSNodegroup")
		}
		l.addRole(c, prop.NodeGroups.Key(key).Field(prop.NodeRoleArn), group.NodeRoleArn, group.Role)
		if group.NodeRoleArn == "" && l.Want.IPFamily == spec.IPv6 && l.Want.CNI != spec.NoCNI {
			l.addOwnRole(c, true) // The CNI's policy is inline.
		}
		l.require(anyResource, c, actions{
			always:  "ec2:DescribeInstances DescribeLaunchTemplateVersions DescribeSubnets",
			destroy: "ec2:DescribeNetworkInterfaces",
		})
		l.require(l.ec2Arn("instance"), c, actions{create: "ec2:RunInstances"})
		if group.LaunchTemplate == nil && !l.Adopted.Records.AdoptedNodeGroups[key].KeepsTemplate {
			l.require(l.ec2Arn("launch-template"), c, actions{
				create:  "ec2:CreateLaunchTemplate CreateTags DeleteTags",
				update:  "ec2:CreateLaunchTemplateVersion",
				destroy: "ec2:DeleteLaunchTemplate",
			})
		}
		l.addAutoscalingGroupTags(l.old.NodeGroups[key].NodeGroup, group.NodeGroup)
		if group.EFA {
			l.addSecurityGroup(c)
			l.require(l.ec2Arn("security-group"), c, actions{create: "ec2:AuthorizeSecurityGroupEgress"})
		}
		if group.MakesPlacementGroup() {
			l.require(anyResource, c, actions{always: "ec2:DescribePlacementGroups"})
			l.require(l.ec2Arn("placement-group"), c,
				actions{create: "ec2:CreatePlacementGroup", destroy: "ec2:DeletePlacementGroup"})
		}
	}
}

func (l *needList) addFargateProfiles() {
	for key, profile := range l.Want.FargateProfiles {
		c := changeOf(l.old.FargateProfiles, map[string]spec.ClusterFargateProfile{key: profile})
		c.added = c.added || c.edited // Most edits replace it.
		l.addEKSPart("fargateprofile", c, "eks:CreateFargateProfile",
			actions{always: "eks:DescribeFargateProfile", destroy: "eks:DeleteFargateProfile"})
		l.addServiceLinkedRole(c, "eks-fargate", "AWSServiceRoleForAmazonEKSForFargate")
		path := prop.FargateProfiles.Key(key).Field(prop.PodExecutionRoleArn)
		l.addRole(c, path, profile.PodExecutionRoleArn, profile.Role)
	}
}

func (l *needList) addKarpenter() {
	if !l.Want.Karpenter.Enabled {
		return
	}
	c := change{added: !l.old.Karpenter.Enabled}
	l.addOwnRole(c, true)
	if l.Want.KarpenterIdentityType() == spec.PodIdentity {
		l.addAssociation(c)
	}
	name := l.cluster + "-karpenter-*"
	l.require(l.AWS.Arn("sqs", name), c, actions{
		create:  "sqs:CreateQueue SetQueueAttributes TagQueue UntagQueue",
		always:  "sqs:GetQueueUrl ListQueueTags",
		destroy: "sqs:DeleteQueue",
	})
	l.require(l.AWS.Arn("events", "rule/"+name), c,
		actions{create: "events:PutRule PutTargets TagResource", destroy: "events:DeleteRule RemoveTargets"})
	l.require(l.ec2Arn("instance"), c, actions{destroy: "ec2:TerminateInstances"})
	l.require(l.ec2Arn("launch-template"), c, actions{destroy: "ec2:DeleteLaunchTemplate"})
	l.require(l.AWS.Arn("iam", "instance-profile/karpenter/*"), c,
		actions{destroy: "iam:DeleteInstanceProfile ListInstanceProfileTags RemoveRoleFromInstanceProfile"})
}
