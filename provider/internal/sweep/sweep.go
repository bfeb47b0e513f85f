// Package sweep finds what a cluster leaves in AWS, proves whose it is, and deletes it. It also says beforehand what
// would keep a destroy from finishing.
package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// Finding is something in AWS that carries a cluster's tag.
type Finding struct {
	Type, ID string
	// VpcID is empty for what has no VPC.
	VpcID string
	// PersistentVolumeClaim is the namespace/name of the claim that a volume was made for, if its tags say so.
	PersistentVolumeClaim string
	// Proof is the tag or description that makes it the cluster's.
	Proof string
	// KeepReason says why it stays, and is empty for what must go.
	KeepReason string
	// Protected says that it stays because its owner has locked it, and not because the settings say so.
	Protected bool
	// Exempt says that it stays because it is not this cluster's alone, or because the user chose to keep it.
	Exempt bool
	// remove is nil for what goes by itself, or cannot go yet.
	remove removeFunc
}

// removeFunc asks AWS once to delete something.
type removeFunc = func(context.Context) error

func (f Finding) String() string { return f.Type + " " + f.Name() }

// Name is the id, and for a volume also its claim, since people know it by that.
func (f Finding) Name() string {
	if f.PersistentVolumeClaim == "" {
		return f.ID
	}
	return f.ID + " of PersistentVolumeClaim " + f.PersistentVolumeClaim
}

func (f Finding) toDelete() bool { return f.KeepReason == "" }

// Survey is one look at a VPC.
type Survey struct {
	// Findings are in the order in which they can be deleted.
	Findings []Finding
	// Blockers are not the cluster's, and would keep the VPC from being deleted.
	Blockers []string
}

// Sweep looks for what one cluster left in one VPC. With no VpcID it surveys the region, and deletes nothing.
type Sweep struct {
	AWS            *awsapi.Session
	Cluster, VpcID string
	Settings       spec.TeardownSettings
	// Stack is the one whose interrupted runs the sweep cleans up after, if any.
	Stack ownership.Stack
	// PreexistingIDs lists the ids of what carried the cluster's tags before the cluster was made.
	PreexistingIDs []string
	// SettingNames has what messages call the teardown inputs, for a caller that takes them in another way.
	SettingNames map[prop.Path]string

	// givenInstances stands in for the list of instances, and for the call that each takes, where none will be deleted.
	givenInstances func() ([]ec2types.Instance, error)
	// elbTags has the tags of load balancers and target groups by id, since they take many calls to read.
	elbTags map[string]map[string]string
	// deletedLoadBalancerENIs has the descriptions of the ENIs of the load balancers that this sweep deletes.
	// Assumed: the ENIs outlast them.
	deletedLoadBalancerENIs []string
	// summarizes says that the sweep ends with a summary, for which revocations has its lines about rules.
	summarizes  bool
	revocations []string
}

// ForCluster makes the sweep of a cluster that still exists.
func ForCluster(session *awsapi.Session, cluster *types.Cluster, settings spec.TeardownSettings) *Sweep {
	return &Sweep{AWS: session, Cluster: *cluster.Name, VpcID: vpcOfCluster(cluster), Settings: settings}
}

// finding applies the reasons for keeping that hold for every type.
func (s *Sweep) finding(kind, id, proof string, tags map[string]string, remove removeFunc) Finding {
	f := Finding{Type: kind, ID: id, Proof: proof, remove: remove}
	conflictingTag := s.tagMatcher(tags).conflictingClusterTag()
	keepTag := s.Settings.KeepTagAmong(tags)
	switch {
	case conflictingTag != "":
		f.KeepReason = "it is also tagged " + conflictingTag
	case keepTag != "":
		f.KeepReason = s.settingName(prop.KeepTags) + " has " + keepTag
	case slices.Contains(s.PreexistingIDs, id):
		f.KeepReason = "it was there before this cluster, so an earlier one of the same name left it"
	}
	f.Exempt = !f.toDelete()
	return f
}

func (s *Sweep) settingName(input prop.Path) string {
	return cmp.Or(s.SettingNames[input], prop.Teardown.Field(input).String())
}

func (s *Sweep) tagMatcher(tags map[string]string) clusterTagMatcher {
	return clusterTagMatcher{s.Cluster, tags}
}

// keepIf records the first reason for keeping.
func (f *Finding) keepIf(condition bool, format string, args ...any) {
	if condition && f.KeepReason == "" {
		f.KeepReason = fmt.Sprintf(format, args...)
	}
}

// Survey lists and judges. It changes nothing.
func (s *Sweep) Survey(ctx context.Context) (Survey, error) {
	found, err := s.takeInventory(ctx, everything)
	if err != nil {
		return Survey{}, s.listingError(err)
	}
	return s.judge(found), nil
}

func (s *Sweep) listingError(err error) error {
	return fmt.Errorf("listing what cluster %s has in %s: %w", s.Cluster, cmp.Or(s.VpcID, s.AWS.Region), err)
}

// judge decides what goes. It makes no call.
func (s *Sweep) judge(found inventory) Survey {
	loadBalancers := s.loadBalancerFindings(found)
	instances := s.instanceFindings(found)
	enis := s.eniFindings(found, loadBalancers, instances)
	findings := slices.Concat(
		loadBalancers,
		s.targetGroupFindings(found, loadBalancers),
		s.autoScalingGroupFindings(found),
		instances,
		enis,
		s.securityGroupFindings(found, loadBalancers, enis),
		s.launchTemplateFindings(found),
		s.instanceProfileFindings(found, instances),
		s.volumeFindings(found, instances),
		s.snapshotFindings(found),
	)
	vpcOf := found.vpcsByID()
	for i, finding := range findings {
		findings[i].VpcID = vpcOf[finding.ID]
	}
	if s.VpcID == "" {
		found = found.within(VpcsOf(findings))
	}
	return Survey{Findings: findings, Blockers: vpcBlockers(found, findings, s.Stack)}
}

// Run deletes what the cluster left until a pass finds nothing, and reports the rest. The cluster must be gone.
func (s *Sweep) Run(ctx context.Context) error {
	if s.VpcID == "" {
		return errNoVPC
	}
	var last Survey
	find := func(ctx context.Context) ([]Finding, error) {
		survey, err := s.Survey(ctx)
		if err == nil {
			last = survey
		}
		return survey.Findings, err
	}
	s.summarizes = true
	var deleted []Finding
	note := func(ctx context.Context, f Finding) {
		deleted = append(deleted, f)
		report.Status(ctx, "%s", f.deletedLine())
	}
	what := "the leftovers of cluster " + s.Cluster
	err := deleteUntilNoneLeft(ctx, what, s.Settings.Timeout, s.onceENIsChange(find), note)
	s.reportSummary(ctx, last, deleted)
	return err
}

// findFunc lists findings in the order in which they can be deleted.
type findFunc = func(context.Context) ([]Finding, error)

// deletedFunc is told once of each deletion that AWS has accepted.
type deletedFunc = func(context.Context, Finding)

// deleteUntilNoneLeft deletes findings in their order, and looks again until none is left.
func deleteUntilNoneLeft(
	ctx context.Context, what string, timeout time.Duration, find findFunc, deleted deletedFunc,
) error {
	noneLeft := wait.For{
		What:    what + " to be deleted",
		Timeout: timeout,
		Advice: "Remove what still uses these, or keep them by " + spec.TeardownVariablePrefix + "KEEP_TAGS, " +
			"and run the command again",
	}
	reported := map[string]bool{}
	return noneLeft.Until(ctx, func(ctx context.Context) error {
		for { // Most things go with the call, so a pass that has deleted something new is followed by another at once.
			findings, err := find(ctx)
			if err != nil {
				return err
			}
			deletedBefore := len(reported)
			err = deletePass(ctx, findings, reported, deleted)
			if len(reported) == deletedBefore || !wait.Transient(err) {
				return err
			}
		}
	})
}

// deletePass asks once for each deletion, and succeeds only if there was nothing to delete. What is still in use waits
// for a later pass. It adds to reported, so that no deletion is reported twice.
func deletePass(ctx context.Context, findings []Finding, reported map[string]bool, deleted deletedFunc) error {
	var left []string
	for _, finding := range findings {
		if !finding.toDelete() {
			continue
		}
		left = append(left, finding.String())
		if finding.remove == nil {
			continue
		}
		err := awsapi.IgnoreGone(finding.remove(ctx))
		switch {
		case awsapi.Busy(err) || wait.Transient(err):
			left[len(left)-1] += fmt.Sprintf(" (%v)", err)
		case err != nil:
			return fmt.Errorf("deleting %s: %w", finding, err)
		case !reported[finding.String()]:
			reported[finding.String()] = true
			deleted(ctx, finding)
		}
	}
	if len(left) > 0 {
		return wait.NotYet("%s", report.JoinFew(left))
	}
	return nil
}

// idsToDelete is the set of what must go.
func idsToDelete(findings []Finding) map[string]bool {
	ids := map[string]bool{}
	for _, finding := range findings {
		if finding.toDelete() {
			ids[finding.ID] = true
		}
	}
	return ids
}
