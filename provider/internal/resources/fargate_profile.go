package resources

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/teardown"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// FargateProfile runs matching pods on Fargate.
var FargateProfile = lifecycle.Custom[fargateProfileArgs, fargateProfileState](lifecycle.Info{
	Name: "FargateProfile", Timeout: time.Hour,
	Description: "A Fargate profile. Operations on one cluster's profiles take turns, as EKS demands. " +
		"Import it by `<cluster name>:<profile name>`.",
}, fargateProfile{})

type fargateProfile struct{}

type fargateProfileArgs struct {
	ClusterRef
	GeneratedName
	spec.FargateSettings
	PodExecutionRoleArn string            `json:"podExecutionRoleArn" is:"replaces" form:"role" doc:"The role that Fargate runs the pods' kubelets under."`
	DrainTimeout        string            `json:"drainTimeout,omitempty" form:"duration" default:"15m" doc:"How long the pods may take to move to the profile's replacement. A change replaces nothing."`
	ReadyTimeout        string            `json:"readyTimeout,omitempty" form:"duration" doc:"How long the profile may take to be ACTIVE. Defaults to an hour. A change replaces nothing."`
	Tags                map[string]string `json:"tags,omitempty" is:"tags" keys:"tag" form:"tagValue" max:"45" doc:"Tags for the profile. Defaults to none. They change in place."`
}

type fargateProfileState struct {
	fargateProfileArgs
	lifecycle.Record
	Arn string `json:"arn" doc:"The profile's ARN."`
}

func describeProfile(op *lifecycle.Op, cluster string) func(context.Context, string) (awsapi.Condition, error) {
	return func(ctx context.Context, name string) (awsapi.Condition, error) {
		live, err := op.AWS.Profile(ctx, cluster, name)
		return awsapi.ProfileCondition(new(orZero(live))), err
	}
}

func (s *fargateProfileState) object(op *lifecycle.Op) object {
	return object{
		op: op, record: &s.Record, what: "Fargate profile " + s.Name, id: s.ClusterName + ":" + s.Name, tag: op.AWS.TagEKS,
		patience: s.ReadyTimeout,
		describe: func(ctx context.Context) (awsapi.Condition, error) {
			return describeProfile(op, s.ClusterName)(ctx, s.Name)
		},
	}
}

func (f fargateProfile) Create(ctx context.Context, op *lifecycle.Op, s *fargateProfileState) error {
	cluster, err := s.cluster(ctx, op)
	if err != nil {
		return err
	}
	if s.SubnetIDs, err = place(ctx, op, cluster, s.SubnetIDs, nil, nil); err != nil {
		return err
	}
	turn, err := takeTurn(ctx, s.ClusterIdentifier)
	if err != nil {
		return err
	}
	defer turn.release()
	if err := clearStaleEntry(ctx, op, cluster, s.PodExecutionRoleArn); err != nil {
		return err
	}
	scope := append(slices.Sorted(slices.Values(s.SubnetIDs)), s.PodExecutionRoleArn, fmt.Sprint(s.Selectors))
	if s.Name == "" {
		earlier, err := s.siblings(ctx, op)
		if err != nil {
			return err
		}
		s.Name = chooseName(ctx, op, descendingName(s.prefix(op), computeNameLimit), earlier, scope)
	}
	var selectors []types.FargateProfileSelector
	for _, selector := range s.Selectors {
		selectors = append(selectors, types.FargateProfileSelector{Namespace: &selector.Namespace, Labels: selector.Labels})
	}
	err = s.object(op).acquire(ctx, s.Tags, func(ctx context.Context, tags map[string]string) error {
		_, err := op.AWS.EKS.CreateFargateProfile(ctx, &eks.CreateFargateProfileInput{
			ClusterName: &s.ClusterName, FargateProfileName: &s.Name, PodExecutionRoleArn: &s.PodExecutionRoleArn,
			Selectors: selectors, Subnets: s.SubnetIDs, Tags: tags,
		})
		return err
	}, scope...)
	if err != nil {
		return err
	}
	return f.Update(ctx, op, s, s.fargateProfileArgs)
}

func (s *fargateProfileState) prefix(op *lifecycle.Op) string {
	prefix := cmp.Or(s.NamePrefix, op.URN.Name())
	if strings.HasPrefix(prefix+"-", "eks-") { // AWS keeps these names for itself.
		return "profile-" + prefix
	}
	return prefix
}

func (s *fargateProfileState) siblings(ctx context.Context, op *lifecycle.Op) (map[string]awsapi.Condition, error) {
	names, err := op.AWS.ProfileNames(ctx, s.ClusterName)
	if err != nil {
		return nil, err
	}
	return siblings(ctx, s.prefix(op), names, describeProfile(op, s.ClusterName))
}

// handOver moves the pods to the profile's successor, if it has one.
func (s *fargateProfileState) handOver(ctx context.Context, op *lifecycle.Op, cluster *types.Cluster) error {
	settings, err := teardown.Resolve(spec.ClusterTeardown{Timeout: s.DrainTimeout})
	if err != nil || teardown.Marked(cluster, op.Stack()) {
		return err
	}
	// One list may be older than the successor, so several must agree that there is none.
	succeeded := false
	err = wait.For{What: "a successor of Fargate profile " + s.Name, Streak: awsapi.GoneStreak}.Until(ctx, func(ctx context.Context) (err error) {
		if !succeeded {
			succeeded, err = s.hasSuccessor(ctx, op)
		}
		return err
	})
	if err != nil || !succeeded {
		return err
	}
	return teardown.HandOver(ctx, op.AWS, cluster, s.Name, settings)
}

func (s *fargateProfileState) hasSuccessor(ctx context.Context, op *lifecycle.Op) (bool, error) {
	if own, err := s.object(op).current(ctx); err != nil || own.Status != awsapi.Active {
		return false, awsapi.IgnoreGone(err)
	}
	others, err := s.siblings(ctx, op)
	for name, other := range others {
		if name < s.Name && other.Status == awsapi.Active {
			return true, nil
		} else if name < s.Name && other.Status == awsapi.Creating {
			err = wait.NotYet("%s is CREATING", name)
		}
	}
	return false, err
}

func (fargateProfile) Import(id string, s *fargateProfileState) error {
	s.DrainTimeout = "15m"
	return s.importChild(id, "profile name", &s.Name)
}

func (fargateProfile) Read(ctx context.Context, op *lifecycle.Op, s *fargateProfileState) error {
	if _, err := s.cluster(ctx, op); err != nil {
		return err
	}
	live, err := op.AWS.Profile(ctx, s.ClusterName, s.Name)
	if err != nil {
		return err
	}
	s.Arn, s.PodExecutionRoleArn = aws.ToString(live.FargateProfileArn), aws.ToString(live.PodExecutionRoleArn)
	s.SubnetIDs, s.Selectors, s.Tags = live.Subnets, nil, observed(&s.Record, live.Tags)
	for _, selector := range live.Selectors {
		s.Selectors = append(s.Selectors, spec.FargateSelector{Namespace: aws.ToString(selector.Namespace), Labels: selector.Labels})
	}
	return nil
}

func (fargateProfile) Lost(ctx context.Context, op *lifecycle.Op, s *fargateProfileState) (bool, error) {
	return s.object(op).lost(ctx)
}

func (fargateProfile) Review(ctx context.Context, op *lifecycle.Op, s *fargateProfileState, want fargateProfileArgs, diff *lifecycle.Diff) error {
	prefix := (&fargateProfileState{fargateProfileArgs: want}).prefix(op)
	if diff.Replaces() && !diff.Changed("clusterName", "clusterIdentifier") && (want.Name != "" || stem(prefix, computeNameLimit) >= s.Name) {
		report.Warn(ctx, "the pods of %s will end all at once: only a successor whose name is generated, and sorts first, can take them over", s.Name)
	}
	return refuseCollision(s.GeneratedName, want.GeneratedName, diff)
}

func (fargateProfile) Update(ctx context.Context, op *lifecycle.Op, s *fargateProfileState, want fargateProfileArgs) (err error) {
	s.ReadyTimeout = want.ReadyTimeout
	s.Arn, err = s.object(op).ready(ctx, s.Tags, want.Tags)
	return err
}

func (fargateProfile) Delete(ctx context.Context, op *lifecycle.Op, s *fargateProfileState) error {
	return s.ifAlive(ctx, op, func(cluster *types.Cluster) error {
		if err := s.handOver(ctx, op, cluster); err != nil {
			return err
		}
		turn, err := takeTurn(ctx, s.ClusterIdentifier)
		if err != nil {
			return err
		}
		defer turn.release()
		o := s.object(op)
		request := func(ctx context.Context, live awsapi.Condition) error {
			if live.Status == awsapi.Creating {
				return wait.NotYet("it cannot be deleted while it is CREATING")
			}
			_, err := op.AWS.EKS.DeleteFargateProfile(ctx, &eks.DeleteFargateProfileInput{ClusterName: &s.ClusterName, FargateProfileName: &s.Name})
			return err
		}
		if !teardown.Marked(cluster, op.Stack()) || !s.hasFollower(ctx, op) {
			return o.remove(ctx, request)
		}
		// Deletes run in waves, and node groups are in the last profile's. The next profile waits in this one's place.
		turn.unfinished = func(ctx context.Context) error { return o.remove(ctx, request) }
		return o.startRemoval(ctx, request)
	})
}

// hasFollower reports whether the cluster has another profile, which a destroy deletes next.
func (s *fargateProfileState) hasFollower(ctx context.Context, op *lifecycle.Op) bool {
	names, _ := op.AWS.ProfileNames(ctx, s.ClusterName) // Without an answer, it waits itself.
	return len(names) > 1
}
