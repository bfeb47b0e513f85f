package doctor

import (
	"context"
	"regexp"
	"sync"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"golang.org/x/sync/errgroup"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/kube"
	"github.com/eksready/pulumi-eksready/provider/internal/preflight"
)

// observer runs lookups side by side. Each field of the facts has one writer, or else mu guards it.
type observer struct {
	facts
	aws *awsapi.Session
	mu  sync.Mutex
	// report has only what could not be seen.
	report  Report
	expired error
	// listInstances asks once for those of the VPC.
	listInstances func() ([]ec2types.Instance, error)
}

func newObserver(session *awsapi.Session, cluster *ekstypes.Cluster) *observer {
	if cluster.ResourcesVpcConfig == nil {
		cluster.ResourcesVpcConfig = &ekstypes.VpcConfigResponse{}
	}
	o := &observer{aws: session}
	o.cluster, o.network = cluster, preflight.NetworkOf(session, cluster)
	o.roles, o.instanceProfiles = map[string]*role{}, map[string]string{}
	return o
}

// observe gives the API server, and the lookups that can only lead to remarks, a shorter time.
func (o *observer) observe(ctx context.Context, shortTimeout time.Duration) {
	o.listInstances = sync.OnceValues(func() ([]ec2types.Instance, error) {
		return o.aws.NonTerminatingInstances(ctx, awsapi.Filter("vpc-id", o.vpc()))
	})
	together(
		func() { o.readKubernetes(ctx, shortTimeout) },
		func() { o.readEKS(ctx) },
		func() { o.readObstacles(ctx, shortTimeout) },
		func() { o.readHybridRoles(ctx) },
		func() {
			together(func() { o.readCompute(ctx) }, func() { o.readVPC(ctx) })
			together(func() { o.readSubnets(ctx) }, func() { o.readNodeRoles(ctx) })
		},
	)
}

func together(lookups ...func()) {
	var all sync.WaitGroup
	for _, lookup := range lookups {
		all.Go(lookup)
	}
	all.Wait()
}

// callsAtOnce spares the rate limits, which the account's other clients share.
const callsAtOnce = 8

func forEach[T any](items []T, lookup func(T)) {
	var all errgroup.Group
	all.SetLimit(callsAtOnce)
	for _, item := range items {
		all.Go(func() error { lookup(item); return nil })
	}
	_ = all.Wait() // None fails.
}

func (o *observer) locked(record func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	record()
}

// Assumed: AWS words its denials so.
var (
	deniedAction   = regexp.MustCompile(`not authorized to perform: ([\w-]+:\w+)`)
	byOrganization = regexp.MustCompile(`(?i)service control policy`)
)

// saw reports whether a lookup succeeded, and else notes what was missed. needs is the permission that it takes.
func (o *observer) saw(ctx context.Context, what, needs string, err error) bool {
	if err == nil {
		return true
	}
	reason := err.Error()
	switch {
	case awsapi.Expired(err):
		o.locked(func() { o.expired = err })
	case awsapi.Denied(err):
		if match := deniedAction.FindStringSubmatch(reason); match != nil {
			needs = match[1]
		}
		if reason = "AWS denies the call"; byOrganization.MatchString(err.Error()) {
			reason = "a service control policy denies the call"
		}
	case kube.FailureKindOf(err) == kube.Forbidden:
		reason, needs = "the cluster does not allow the call", kubernetesAccess
	case ctx.Err() != nil:
		reason, needs = "the answer did not come in time", "a longer --timeout"
	default:
		needs = ""
	}
	o.locked(func() { o.report.miss(what, reason, needs) })
	return false
}

// firstFew bounds the lookups of a kind that a very large or very broken cluster would multiply.
func firstFew[T any](o *observer, what string, items []T) []T {
	const most = 40
	if len(items) <= most {
		return items
	}
	o.locked(func() { o.report.miss(what, "there are too many, so only some were read", "") })
	return items[:most]
}
