// Package autoscaling is Amazon EC2 Auto Scaling: groups, their instances and their warm pools. It never drains a node.
//
// One lock guards all state. Operations run with it held. Each group's worker takes it through locked, and never holds
// it while calling EKS, which calls back in.
package autoscaling

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/awsproto"
	"github.com/eksready/pulumi-eksready/tests/sandbox/dataplane"
	"github.com/eksready/pulumi-eksready/tests/sandbox/simulation"
)

// Launched is an instance that enters service.
type Launched struct {
	Instance ec2types.Instance
	// Spec has what follows from the group and its launch template.
	Spec     dataplane.MachineSpec
	UserData string
}

// Node is the part that an instance plays in a cluster.
type Node interface {
	// Stop takes the node away. With mustLeak, its CNI leaves at least one ENI behind.
	Stop(mustLeak bool) error
}

// Boot runs an instance's user data. It returns nil if that makes it no node of any cluster.
type Boot func(Launched) Node

// Service is Auto Scaling in the seeded account and region. Elsewhere it has no groups.
type Service struct {
	sim     *simulation.Simulation
	account *account.Account
	boot    Boot
	// ctx is the sandbox's lifetime. A call is finished even if its caller has left.
	ctx context.Context

	mu     sync.Mutex
	groups map[string]*group
	// activities are those of all groups, also of deleted ones, oldest first.
	activities []*activity
	// roleAssumableAt is when IAM has spread the service-linked role.
	roleAssumableAt time.Duration
}

// New returns a service with no groups.
func New(sim *simulation.Simulation, acct *account.Account, boot Boot) *Service {
	return &Service{sim: sim, account: acct, boot: boot, ctx: sim.Context(), groups: map[string]*group{}}
}

// call is one request. Outside the seeded account and region, its Service is an empty one.
type call struct {
	*Service
	*awsproto.Request
}

type operation func(call) (any, error)

func serve[In, Out any](run func(call, *In) (*Out, error)) operation {
	return func(c call) (any, error) {
		input := new(In)
		c.DecodeQuery(input)
		return run(c, input)
	}
}

// none is the output of an operation that has none.
type none struct{}

var operations = map[string]operation{
	"CreateAutoScalingGroup":              serve(call.createGroup),
	"UpdateAutoScalingGroup":              serve(call.updateGroup),
	"DeleteAutoScalingGroup":              serve(call.deleteGroup),
	"SetDesiredCapacity":                  serve(call.setDesiredCapacity),
	"SuspendProcesses":                    serve(call.suspendProcesses),
	"ResumeProcesses":                     serve(call.resumeProcesses),
	"DescribeAutoScalingGroups":           serve(call.describeGroups),
	"DescribeAutoScalingInstances":        serve(call.describeInstances),
	"DescribeScalingActivities":           serve(call.describeActivities),
	"TerminateInstanceInAutoScalingGroup": serve(call.terminateInstance),
	"DetachInstances":                     serve(call.detachInstances),
	"SetInstanceProtection":               serve(call.setInstanceProtection),
	"SetInstanceHealth":                   serve(call.setInstanceHealth),
	"CreateOrUpdateTags":                  serve(call.createOrUpdateTags),
	"DeleteTags":                          serve(call.deleteTags),
	"DescribeTags":                        serve(call.describeTags),
	"PutWarmPool":                         serve(call.putWarmPool),
	"DescribeWarmPool":                    serve(call.describeWarmPool),
	"DeleteWarmPool":                      serve(call.deleteWarmPool),
	"PutLifecycleHook":                    serve(call.putLifecycleHook),
	"DescribeLifecycleHooks":              serve(call.describeLifecycleHooks),
	"DeleteLifecycleHook":                 serve(call.deleteLifecycleHook),
	"CompleteLifecycleAction":             serve(call.completeLifecycleAction),
	"AttachLoadBalancerTargetGroups":      serve(call.attachTargetGroups),
	"DetachLoadBalancerTargetGroups":      serve(call.detachTargetGroups),
}

// Handle answers a call.
func (s *Service) Handle(r *awsproto.Request) *awsproto.Response {
	response, err := s.handle(r)
	if refusal, refused := errors.AsType[*awsproto.Error](err); refused {
		return r.Refuse(refusal)
	} else if err != nil {
		return r.Refuse(awsproto.Errorf(http.StatusInternalServerError, "InternalFailure", "%v", err))
	}
	return response
}

func (s *Service) handle(r *awsproto.Request) (*awsproto.Response, error) {
	run := operations[r.Action]
	if run == nil {
		return nil, refusal("InvalidAction", "The sandbox's Auto Scaling has no operation %s", r.Action)
	}
	if !r.InSeededRegion() {
		s = New(s.sim, s.account, s.boot)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	output, err := run(call{s, r})
	if err != nil {
		return nil, err
	}
	return r.AnswerQuery(output)
}

func (s *Service) locked(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work()
}

// Leaks lists the groups, but for those of managed node groups.
func (s *Service) Leaks() (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.sortedGroups() {
		if !g.managed {
			lines = append(lines, "autoscaling:group "+g.name)
		}
	}
	return lines
}

func (s *Service) sortedGroups() (groups []*group) {
	for _, name := range slices.Sorted(maps.Keys(s.groups)) {
		groups = append(groups, s.groups[name])
	}
	return groups
}

func refusal(code, format string, args ...any) error {
	return awsproto.Errorf(http.StatusBadRequest, code, format, args...)
}

func invalid(format string, args ...any) error { return refusal("ValidationError", format, args...) }
