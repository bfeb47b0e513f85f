package sweep

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// clusterTagPrefix and a cluster's name make the key of a tag whose value is `owned` or `shared`.
const clusterTagPrefix = "kubernetes.io/cluster/"

// The tags whose value is a cluster's name.
const (
	createdByEKSTag           = "aws:eks:cluster-name"
	autoModeTag               = "eks:eks-cluster-name" // Karpenter's too.
	loadBalancerControllerTag = "elbv2.k8s.aws/cluster"
	albIngressControllerTag   = "ingress.k8s.aws/cluster"
	cniTag                    = "cluster.k8s.amazonaws.com/name"
	csiTag                    = "ebs.csi.aws.com/cluster-name"
	karpenterTag              = "karpenter.k8s.aws/cluster"
	karpenterClassTag         = "karpenter.k8s.aws/ec2nodeclass"
)

// clusterNameTags adds two that prove nothing to a sweep, but can show that something is another cluster's.
var clusterNameTags = []string{
	createdByEKSTag, autoModeTag, loadBalancerControllerTag, albIngressControllerTag,
	cniTag, csiTag, karpenterTag, "eks:cluster-name", "KubernetesCluster",
}

// clusterTagMatcher reads tags for one cluster. Every match is exact: no prefixes, and never `shared`.
type clusterTagMatcher struct {
	cluster string
	tags    map[string]string
}

// tagNamingCluster is the first of the tags that names the cluster, as a proof, or nothing.
func (m clusterTagMatcher) tagNamingCluster(keys ...string) string {
	for _, key := range keys {
		if m.tags[key] == m.cluster {
			return key + "=" + m.cluster
		}
	}
	return ""
}

// ownedTag proves nothing alone, since people put it on what they made. The caller says whether something else shows
// that a controller made the object.
func (m clusterTagMatcher) ownedTag(madeByController bool) string {
	if madeByController && m.tags[clusterTagPrefix+m.cluster] == "owned" {
		return clusterTagPrefix + m.cluster + "=owned"
	}
	return ""
}

func (m clusterTagMatcher) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		_, ok := m.tags[key]
		return ok
	})
}

// conflictingClusterTag is a tag that gives the object to another cluster or declares it shared, or nothing.
func (m clusterTagMatcher) conflictingClusterTag() string {
	for _, key := range slices.Sorted(maps.Keys(m.tags)) {
		value := m.tags[key]
		name, isClusterTag := strings.CutPrefix(key, clusterTagPrefix)
		notOursAlone := isClusterTag && (name != m.cluster || value != "owned")
		namesAnother := slices.Contains(clusterNameTags, key) && value != m.cluster
		if notOursAlone || namesAnother {
			return key + "=" + value
		}
	}
	return ""
}

// loadBalancerProof holds for load balancers and target groups.
func (m clusterTagMatcher) loadBalancerProof() string {
	return cmp.Or(
		m.tagNamingCluster(loadBalancerControllerTag, albIngressControllerTag, autoModeTag),
		m.ownedTag(m.has("kubernetes.io/service-name")),
	)
}

func (m clusterTagMatcher) securityGroupProof(name string) string {
	autoMode := ""
	if m.has("ingress.eks.amazonaws.com/stack", "service.eks.amazonaws.com/stack") || strings.HasPrefix(name, "k8s-") {
		autoMode = m.tagNamingCluster(autoModeTag)
	}
	return cmp.Or(
		m.tagNamingCluster(createdByEKSTag, loadBalancerControllerTag, albIngressControllerTag),
		autoMode,
		m.ownedTag(strings.HasPrefix(name, "k8s-elb-")),
	)
}

// karpenterProof holds for instances, their ENIs, launch templates and instance profiles.
func (m clusterTagMatcher) karpenterProof() string {
	if !m.has(karpenterTags()...) {
		return ""
	}
	return cmp.Or(m.ownedTag(true), m.tagNamingCluster(autoModeTag, karpenterTag))
}

// cniDescriptionPrefix and an instance's id make the description of an ENI that the VPC CNI made.
// Not documented; reported in
// https://github.com/aws/amazon-vpc-cni-k8s/pull/2856
const cniDescriptionPrefix = "aws-K8S-"

// eniProof accepts the cluster's own security group in place of a tag, since the CNI does not always know the cluster's
// name. Not documented; reported in
// https://github.com/aws/amazon-vpc-cni-k8s/pull/2854
func (m clusterTagMatcher) eniProof(description string, inClusterGroup bool) string {
	madeByCNI := strings.HasPrefix(description, cniDescriptionPrefix+"i-")
	switch {
	case m.has("node.k8s.amazonaws.com/no_manage"):
		return ""
	case madeByCNI && m.tagNamingCluster(cniTag) == "" && inClusterGroup:
		return "description " + description + " and the cluster's security group"
	case madeByCNI:
		return m.tagNamingCluster(cniTag)
	case description == "aws-k8s-trunk-eni" || description == "aws-k8s-branch-eni":
		return cmp.Or(m.ownedTag(true), m.tagNamingCluster(cniTag))
	}
	return m.karpenterProof()
}

func (m clusterTagMatcher) volumeProof() string {
	return cmp.Or(m.ownedTag(true), m.tagNamingCluster(csiTag, autoModeTag))
}

// IsNodeOf reports whether an instance's tags say that it is a node of the cluster.
func IsNodeOf(tags map[string]string, cluster string) bool {
	m := clusterTagMatcher{cluster, tags}
	return cmp.Or(m.ownedTag(true), m.tagNamingCluster(clusterNameTags...)) != ""
}

// IsNodeOfAnother reports whether an instance's tags name another cluster, and not this one.
func IsNodeOfAnother(tags map[string]string, cluster string) bool {
	m := clusterTagMatcher{cluster, tags}
	return m.conflictingClusterTag() != "" && !m.has(clusterTagPrefix+cluster) && !IsNodeOf(tags, cluster)
}

// karpenterTags are the keys of which whatever Karpenter makes has one.
func karpenterTags() []string {
	return []string{"karpenter.sh/nodepool", "karpenter.sh/provisioner-name", karpenterClassTag, karpenterTag}
}
