package readiness

import (
	"context"
	"errors"
	"fmt"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// InitialProbeStreak and RecheckProbeStreak are how many calls in a row must succeed. A new endpoint flaps, so the
// first check asks for the most. Not documented; reported in
// https://github.com/aws/containers-roadmap/issues/654
const (
	InitialProbeStreak = 10
	RecheckProbeStreak = 3
)

// How long a private endpoint gets to show that this machine can reach it.
const privateEndpointTimeout = 8 * time.Second

// How long a new access entry gets to work, before AWS is asked whether there is one. It takes some seconds.
// https://docs.aws.amazon.com/eks/latest/userguide/creating-access-entries.html
const accessEntryPropagationTime = 8 * time.Second

// Assumed: a new endpoint refuses a caller who has an access entry for no longer than this.
const initialAuthTimeout = 2 * time.Minute

var errPrivateEndpointUnreachable = errors.New("the endpoint is private, and this machine cannot reach it")

// PrivateOnly reports whether the API server can be reached from inside the VPC alone.
func PrivateOnly(cluster *ekstypes.Cluster) bool {
	return cluster.ResourcesVpcConfig != nil && !cluster.ResourcesVpcConfig.EndpointPublicAccess
}

// probeFunc makes one authenticated call to the API server.
type probeFunc func(context.Context) error

// AwaitAPI waits for a streak of authenticated calls. skipped names the checks that are left out if it must fall
// back to AWS's evidence.
func (c *Checker) AwaitAPI(ctx context.Context, streak int, skipped string) error {
	if c.Evidence == spec.EvidenceAWS {
		return nil
	}
	client, err := kube.Connect(c.AWS, c.Cluster)
	if err != nil {
		return err
	}
	err = c.waitThroughProfileCreation(ctx, client.Probe, streak)
	if errors.Is(err, errPrivateEndpointUnreachable) {
		report.Warn(ctx, "%v, so readiness rests on AWS's statuses alone. Not checked: %s. "+
			"Set readiness.evidence to `aws` to accept that, or to `kubernetes` to make it an error", err, skipped)
		return nil
	}
	if err == nil {
		c.Kube = client
	}
	return err
}

// waitThroughProfileCreation starts the wait again for each Fargate profile that is being created. Profiles are made
// one after another, and the API server may refuse calls throughout. Not documented; reported in
// https://github.com/aws/aws-cdk/issues/8854
func (c *Checker) waitThroughProfileCreation(ctx context.Context, probe probeFunc, streak int) error {
	var waitedFor string
	for {
		err := c.waitForStreak(ctx, probe, streak)
		if !wait.TimedOut(err) || ctx.Err() != nil {
			return err
		}
		creating := c.profileBeingCreated(ctx)
		if creating == waitedFor {
			return err
		}
		waitedFor = creating
	}
}

func (c *Checker) profileBeingCreated(ctx context.Context) string {
	profiles, _ := c.AWS.FargateProfiles(ctx, c.clusterName()) // Without an answer, the timeout stands.
	for _, profile := range profiles {
		if profile.Status == awsapi.Creating {
			return *profile.FargateProfileName
		}
	}
	return ""
}

func (c *Checker) waitForStreak(ctx context.Context, probe probeFunc, streak int) error {
	answers := wait.For{
		What:    "the API server of cluster " + c.clusterName(),
		Timeout: c.Timeout,
		Streak:  streak,
		SpaceOutStreak: func(ctx context.Context) bool {
			return streak < InitialProbeStreak || c.needsSpacedProbes(ctx)
		},
		SkipStreakPause: func() bool { return c.hasFargateProfiles },
	}
	if streak == InitialProbeStreak {
		answers.MinErrorRetryLimit = initialAuthTimeout
	}
	prober := &apiProber{
		checker:       c,
		probe:         probe,
		start:         time.Now(),
		lastEntrySign: time.Now(),
		mayFallBack:   c.Evidence != spec.EvidenceKubernetes && PrivateOnly(c.Cluster),
		allowlist:     newAllowlistWatch(c.Cluster, streak == InitialProbeStreak),
	}
	err := answers.Until(ctx, prober.probeOnce)
	timeout, timedOut := errors.AsType[*wait.Timeout](err)
	if !timedOut {
		return err
	}
	if prober.mayFallBack && ctx.Err() == nil {
		return errPrivateEndpointUnreachable
	}
	timeout.Advice = c.apiAdvice(ctx, kube.FailureKindOf(timeout.Last))
	return err
}

// apiProber ends a wait early when more probes cannot help: the caller has no access entry, a private endpoint is
// out of reach, or publicAccessCidrs shuts this machine out.
type apiProber struct {
	checker *Checker
	probe   probeFunc
	start   time.Time
	// lastEntrySign is when a probe last ended in anything but a 401, or AWS was last asked for the access entry.
	lastEntrySign time.Time
	// mayFallBack turns false for good once the endpoint has been reached.
	mayFallBack bool
	allowlist   *allowlistWatch
}

func (p *apiProber) probeOnce(ctx context.Context) error {
	err := p.probe(ctx)
	if kube.FailureKindOf(err) != kube.Unauthorized {
		p.lastEntrySign = time.Now()
	} else if time.Since(p.lastEntrySign) > accessEntryPropagationTime {
		p.lastEntrySign = time.Now()
		return p.checker.finalIfNoAccessEntry(ctx, err)
	}
	p.mayFallBack = p.mayFallBack && kube.Unreachable(err)
	if p.mayFallBack && time.Since(p.start) > privateEndpointTimeout {
		return errPrivateEndpointUnreachable
	}
	return p.allowlist.judge(ctx, err)
}

// finalIfNoAccessEntry turns a 401 that cannot heal into an error that is not transient.
func (c *Checker) finalIfNoAccessEntry(ctx context.Context, unauthorized error) error {
	if c.AWS.CallerLacksEntry(ctx, c.clusterName()) {
		return errors.New(unauthorized.Error() + ". " + c.apiAdvice(ctx, kube.Unauthorized))
	}
	return unauthorized
}

// needsSpacedProbes reports whether a streak must span some time to be trusted. Once there is a Fargate profile it need
// not: the endpoint is probed again when that is ACTIVE. Assumed: by then, minutes later, it has stopped flapping.
func (c *Checker) needsSpacedProbes(ctx context.Context) bool {
	if !c.hasFargateProfiles {
		names, _ := c.AWS.FargateProfileNames(ctx, c.clusterName()) // Without an answer, probes stay spaced.
		c.hasFargateProfiles = len(names) > 0
	}
	return !c.hasFargateProfiles
}

func (c *Checker) apiAdvice(ctx context.Context, failure kube.FailureKind) string {
	switch {
	case failure == kube.Unauthorized || failure == kube.Forbidden:
		caller, _ := c.AWS.Caller(ctx) // Known since the operation began.
		return fmt.Sprintf(
			"Give %s an access entry with AmazonEKSClusterAdminPolicy, or set readiness.evidence to `aws`", caller)
	case failure == kube.TLS:
		return "Exempt the endpoint from TLS inspection, with NO_PROXY for instance"
	case PrivateOnly(c.Cluster):
		return "The endpoint is private: run Pulumi inside the VPC, or set readiness.evidence to `auto` or `aws`"
	}
	return fmt.Sprintf("Check that this machine's address is within publicAccessCidrs (%s), then run `pulumi up` again",
		report.JoinFew(c.Cluster.ResourcesVpcConfig.PublicAccessCidrs))
}
