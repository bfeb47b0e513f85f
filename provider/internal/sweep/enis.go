package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

const eniType = "network interface"

// eniDeleter is nil for an ENI that is attached: none is ever detached from what uses it.
func eniDeleter(session *awsapi.Session, eni eniSummary) removeFunc {
	if !eni.available {
		return nil
	}
	return func(ctx context.Context) error {
		_, err := session.EC2.DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &eni.id})
		return err
	}
}

func (eni eniSummary) inAnyOf(groups map[string]bool) bool {
	return slices.ContainsFunc(eni.groupIDs, func(id string) bool { return groups[id] })
}

// eniOwners is what the sweep knows of the things that an ENI can belong to.
type eniOwners struct {
	// clusterGroups has the security group that EKS made for this cluster, and provenGroups all with a proof.
	clusterGroups, provenGroups map[string]bool
	// ownedGroups are tagged as this cluster's alone, as other tools tag their node security groups.
	ownedGroups map[string]bool
	// stayingLoadBalancers is by the description of their ENIs.
	stayingLoadBalancers                map[string]bool
	stayingInstances, instancesToDelete map[string]bool
}

// noteENIOwners also remembers which load balancers go, for the passes in which they are no longer listed.
func (s *Sweep) noteENIOwners(found inventory, loadBalancers, instances []Finding) eniOwners {
	owners := eniOwners{
		clusterGroups:        map[string]bool{},
		provenGroups:         map[string]bool{},
		ownedGroups:          map[string]bool{},
		stayingLoadBalancers: map[string]bool{},
		stayingInstances:     map[string]bool{},
		instancesToDelete:    idsToDelete(instances),
	}
	for _, group := range found.securityGroups {
		id := *group.GroupId
		m := s.tagMatcher(awsapi.EC2Tags(group.Tags))
		owners.clusterGroups[id] = m.tagNamingCluster(createdByEKSTag) != "" && !slices.Contains(s.PreexistingIDs, id)
		owners.provenGroups[id] = m.securityGroupProof(aws.ToString(group.GroupName)) != ""
		owners.ownedGroups[id] = m.ownedTag(true) != "" && m.conflictingClusterTag() == "" &&
			!slices.Contains(s.PreexistingIDs, id)
	}
	loadBalancersToDelete := idsToDelete(loadBalancers)
	for _, b := range found.loadBalancers {
		owners.stayingLoadBalancers[b.eniDescription()] = !loadBalancersToDelete[b.id]
		if loadBalancersToDelete[b.id] {
			s.deletedLoadBalancerENIs = append(s.deletedLoadBalancerENIs, b.eniDescription())
		}
	}
	for _, instance := range found.instances {
		id := *instance.InstanceId
		shuttingDown := instance.State.Name == types.InstanceStateNameShuttingDown
		owners.stayingInstances[id] = !owners.instancesToDelete[id] && !shuttingDown
	}
	return owners
}

func (s *Sweep) eniFindings(found inventory, loadBalancers, instances []Finding) (findings []Finding) {
	owners := s.noteENIOwners(found, loadBalancers, instances)
	for _, eni := range found.enis {
		inClusterGroup := eni.inAnyOf(owners.clusterGroups)
		proof := s.tagMatcher(eni.tags).eniProof(eni.description, inClusterGroup)
		if proof = cmp.Or(proof, s.leakedInOwnedGroupProof(eni, owners)); proof != "" {
			f := s.finding(eniType, eni.id, proof, eni.tags, eniDeleter(s.AWS, eni))
			f.keepIf(!eni.available && owners.stayingInstances[eni.instanceID], "instance %s uses it", eni.instanceID)
			found.keepIfOfAnotherAccount(&f, eni.ownerID)
			findings = append(findings, f)
			continue
		}
		// Assumed: these are AWS's to remove, a little after their owner. Until then they hold security groups and
		// subnets.
		ofLoadBalancer := s.ofDepartingLoadBalancer(eni, owners)
		// https://docs.aws.amazon.com/eks/latest/userguide/network_reqs.html
		ofControlPlane := eni.description == "Amazon EKS "+s.Cluster
		if ofLoadBalancer || ofDepartingInstance(eni, owners) || ofControlPlane {
			f := s.finding(eniType, eni.id, fmt.Sprintf("description %q", eni.description), eni.tags, nil)
			if !ofLoadBalancer && inClusterGroup {
				// Assumed: EKS has detached it, and left it.
				f.remove = eniDeleter(s.AWS, eni)
			}
			found.keepIfOfAnotherAccount(&f, eni.ownerID)
			findings = append(findings, f)
		}
	}
	return findings
}

// leakedInOwnedGroupProof is for nodes that were not in EKS's security group. People set the group's tag, and may use
// the group for other nodes too, so the ENI's instance must also have ended.
func (s *Sweep) leakedInOwnedGroupProof(eni eniSummary, owners eniOwners) string {
	ofEndedInstance := !owners.stayingInstances[strings.TrimPrefix(eni.description, cniDescriptionPrefix)] &&
		!owners.stayingInstances[eni.instanceID]
	madeByCNI := s.tagMatcher(eni.tags).eniProof(eni.description, true) != ""
	if !madeByCNI || !ofEndedInstance || !eni.inAnyOf(owners.ownedGroups) {
		return ""
	}
	return "description " + eni.description + " and a security group with " + clusterTagPrefix + s.Cluster + "=owned"
}

// ofDepartingLoadBalancer reports whether the ENI is of a load balancer of the cluster that is going or gone.
func (s *Sweep) ofDepartingLoadBalancer(eni eniSummary, owners eniOwners) bool {
	if !strings.HasPrefix(eni.description, elbDescriptionPrefix) || owners.stayingLoadBalancers[eni.description] {
		return false
	}
	return eni.inAnyOf(owners.provenGroups) || slices.Contains(s.deletedLoadBalancerENIs, eni.description)
}

// ofDepartingInstance reports whether the ENI is attached to an instance of the cluster that is going or gone.
func ofDepartingInstance(eni eniSummary, owners eniOwners) bool {
	if eni.instanceID == "" || eni.available || owners.stayingInstances[eni.instanceID] {
		return false
	}
	return eni.inAnyOf(owners.provenGroups) || owners.instancesToDelete[eni.instanceID]
}

// leakedENIs lists those in a security group that the CNI made for an instance which has ended.
// Not documented; reported in https://github.com/aws/amazon-vpc-cni-k8s/issues/1223
func leakedENIs(ctx context.Context, session *awsapi.Session, vpc, group string) ([]eniSummary, error) {
	detached, err := listENIs(ctx, session, awsapi.Filter("group-id", group), awsapi.Filter("status", "available"))
	if err != nil || len(detached) == 0 {
		return nil, err
	}
	instances, err := session.Instances(ctx, awsapi.Filter("vpc-id", vpc))
	if err != nil {
		return nil, err
	}
	existing := sets.New(awsapi.InstanceIDs(instances)...)
	return slices.DeleteFunc(detached, func(eni eniSummary) bool {
		instanceID, madeByCNI := strings.CutPrefix(eni.description, cniDescriptionPrefix)
		return !madeByCNI || existing.Has(instanceID) || !eni.available || !slices.Contains(eni.groupIDs, group)
	}), nil
}

// DeleteLeakedENIsInSecurityGroup frees a security group of the stack from what a roll of nodes has left in it.
func DeleteLeakedENIsInSecurityGroup(
	ctx context.Context, session *awsapi.Session, vpc, group string, settings spec.TeardownSettings,
) error {
	leaked, err := leakedENIs(ctx, session, vpc, group)
	if err != nil {
		return err
	}
	for _, eni := range leaked {
		// A security group does not know its cluster, so whichever the ENI names will do.
		m := clusterTagMatcher{cluster: eni.tags[cniTag], tags: eni.tags}
		if m.eniProof(eni.description, true) == "" || settings.KeepTagAmong(eni.tags) != "" {
			continue
		}
		if err := eniDeleter(session, eni)(ctx); awsapi.IgnoreGone(err) != nil {
			return err
		}
		report.Info(ctx, "deleted %s %s (%s), whose instance has ended", eniType, eni.id, eni.description)
	}
	return nil
}
