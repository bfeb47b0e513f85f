package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fleet"
	"github.com/eksready/pulumi-eksready/tests/sandbox/world"
)

const (
	poolLabel      = "karpenter.sh/nodepool"
	classTag       = "karpenter.k8s.aws/ec2nodeclass"
	nodeFinalizer  = "karpenter.sh/termination"
	classFinalizer = "karpenter.k8s.aws/termination"
)

// Karpenter's kinds.
var (
	NodePools   = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}
	NodeClaims  = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}
	NodeClasses = schema.GroupVersionResource{Group: "karpenter.k8s.aws", Version: "v1", Resource: "ec2nodeclasses"}
)

type objects = map[ref]*unstructured.Unstructured

// nodePool is the part of a NodePool that matters here.
type nodePool struct {
	Spec struct {
		Template struct {
			Metadata struct {
				Labels map[string]string `json:"labels"`
			} `json:"metadata"`
			Spec struct {
				Taints       []corev1.Taint `json:"taints"`
				NodeClassRef struct {
					Name string `json:"name"`
				} `json:"nodeClassRef"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// nodeClaim is one of Karpenter's nodes.
type nodeClaim struct {
	machine            *fleet.Machine
	claim, pool, class ref
}

// classResources is what Karpenter has made in AWS for a node class.
type classResources struct{ profile, templateID string }

type karpenter struct {
	demand
	claims  []nodeClaim
	classes map[ref]*classResources
}

func newKarpenter(s *Set) *karpenter {
	return &karpenter{demand: newDemand(s), classes: map[ref]*classResources{}}
}

func (k *karpenter) step(ctx context.Context) {
	if !k.runs(Karpenter) {
		return
	}
	all := objects{}
	for _, resource := range []schema.GroupVersionResource{NodePools, NodeClaims, NodeClasses} {
		listed, err := k.list(ctx, resource)
		if err != nil {
			return
		}
		maps.Copy(all, listed)
	}
	k.claims = slices.DeleteFunc(k.claims, func(c nodeClaim) bool {
		gone, err := k.retireIfUnwanted(ctx, c, all)
		k.report(ctx, "retiring a Karpenter node", err)
		return gone
	})
	for name, object := range all {
		if name.resource == NodeClasses {
			k.report(ctx, "node class "+name.name, k.settleClass(ctx, name, object))
		}
	}
	k.report(ctx, "launching a Karpenter node", k.provision(ctx, all))
}

func living(object *unstructured.Unstructured) bool {
	return object != nil && object.GetDeletionTimestamp() == nil
}

// retireIfUnwanted takes one step with a node whose pool, claim or Node is going: it drains, and then terminates.
func (k *karpenter) retireIfUnwanted(ctx context.Context, c nodeClaim, all objects) (gone bool, err error) {
	node := k.Fleet.Nodes.Get("", c.machine.NodeName)
	claimDeleted := all[c.claim] != nil && !living(all[c.claim])
	if living(all[c.pool]) && !claimDeleted && (node == nil || node.DeletionTimestamp == nil) && k.Fleet.Health(c.machine) != fleet.Gone {
		return false, nil
	}
	if node != nil && !node.Spec.Unschedulable {
		k.Fleet.Cordon(ctx, c.machine, true)
	}
	if k.Fleet.Evict(ctx, c.machine) > 0 {
		return false, nil
	}
	if err := k.Fleet.Terminate(ctx, c.machine, false); err != nil {
		return false, err
	}
	err = errors.Join(k.setFinalizer(ctx, ref{corev1.SchemeGroupVersion.WithResource("nodes"), "", c.machine.NodeName}, nodeFinalizer, false), k.remove(ctx, c.claim, nodeFinalizer))
	return err == nil, err
}

// settleClass holds a node class until its nodes are gone, and then removes its profile and template.
func (k *karpenter) settleClass(ctx context.Context, class ref, object *unstructured.Unstructured) error {
	if living(object) {
		if slices.Contains(object.GetFinalizers(), classFinalizer) {
			return nil
		}
		return k.setFinalizer(ctx, class, classFinalizer, true)
	}
	if slices.ContainsFunc(k.claims, func(c nodeClaim) bool { return c.class == class }) {
		return nil
	}
	if made := k.classes[class]; made != nil {
		_, err := k.Account.EC2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: &made.templateID})
		if err := cmp.Or(account.IgnoreNotFound(err), k.Account.DeleteProfile(ctx, made.profile)); err != nil {
			return err
		}
		delete(k.classes, class)
	}
	return k.setFinalizer(ctx, class, classFinalizer, false)
}

// provision launches one node from the first pool, by name, whose class exists.
func (k *karpenter) provision(ctx context.Context, all objects) error {
	pods := k.unmet()
	if len(pods) == 0 {
		return nil
	}
	for _, name := range slices.SortedFunc(maps.Keys(all), func(a, b ref) int { return cmp.Compare(a.name, b.name) }) {
		var pool nodePool
		if name.resource != NodePools || !living(all[name]) || runtime.DefaultUnstructuredConverter.FromUnstructured(all[name].Object, &pool) != nil {
			continue
		}
		if class := (ref{NodeClasses, "", pool.Spec.Template.Spec.NodeClassRef.Name}); living(all[class]) {
			return k.launchFrom(ctx, nodeClaim{claim: ref{NodeClaims, "", name.name + "-" + world.Hex(5)}, pool: name, class: class}, pool, all[class], pods)
		}
	}
	return nil
}

func (k *karpenter) launchFrom(ctx context.Context, c nodeClaim, pool nodePool, class *unstructured.Unstructured, pods []*corev1.Pod) error {
	roleName, _, _ := unstructured.NestedString(class.Object, "spec", "role")
	role, err := k.Account.Role(ctx, "arn:aws:iam::"+world.AccountID+":role/"+roleName)
	if role == nil {
		return err // As in Karpenter, a class without its role is just not ready.
	}
	tags := map[string]string{account.OwnedTag(k.Cluster.Name): "owned", autoClusterTag: k.Cluster.Name, classTag: c.class.name, poolLabel: c.pool.name}
	made, err := k.prepareClass(ctx, c.class, string(class.GetUID()), role.Name, tags)
	if err != nil {
		return err
	}
	labels, instanceTags := map[string]string{poolLabel: c.pool.name, "karpenter.sh/capacity-type": "on-demand"}, maps.Clone(tags)
	maps.Copy(labels, pool.Spec.Template.Metadata.Labels)
	instanceTags["karpenter.sh/nodeclaim"] = c.claim.name
	if c.machine, err = k.launch(ctx, fleet.Spec{
		RoleARN: role.ARN, InstanceProfile: made.profile, InstanceTags: instanceTags, VolumeTags: tags, InterfaceTags: tags,
		Labels: labels, Taints: pool.Spec.Template.Spec.Taints, Finalizers: []string{nodeFinalizer}, HostOnlyMetadata: true,
	}, pods); err != nil {
		return err
	}
	k.claims = append(k.claims, c)
	return k.create(ctx, c.claim, "NodeClaim", nodeFinalizer, map[string]any{"nodeClassRef": map[string]any{"name": c.class.name}})
}

func (k *karpenter) prepareClass(ctx context.Context, class ref, uid, roleName string, tags map[string]string) (*classResources, error) {
	if made := k.classes[class]; made != nil {
		return made, nil
	}
	made := &classResources{profile: fmt.Sprintf("%s_%d", k.Cluster.Name, rand.Uint64())}
	profileTags := maps.Clone(tags)
	delete(profileTags, poolLabel)
	profileTags[corev1.LabelTopologyRegion] = world.Region
	if err := k.Account.CreateProfile(ctx, made.profile, "/karpenter/"+world.Region+"/"+k.Cluster.Name+"/"+uid+"/", roleName, profileTags); err != nil {
		return nil, err
	}
	template, err := k.Account.EC2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new(fmt.Sprintf("karpenter.k8s.aws/%d", rand.Uint64())),
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{SecurityGroupIds: []string{k.Cluster.SecurityGroupID}},
		TagSpecifications:  account.TagsFor(tags, ec2types.ResourceTypeLaunchTemplate),
	})
	if err != nil {
		return nil, err
	}
	made.templateID, k.classes[class] = *template.LaunchTemplate.LaunchTemplateId, made
	return made, nil
}
