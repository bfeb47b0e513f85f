package doctor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

type roleFacts struct {
	// roles is by ARN.
	roles map[string]*role
	// instanceProfiles has the ARN of the role in each that was read, which is empty if it holds none or is gone.
	instanceProfiles map[string]string
}

// role is an IAM role. What could not be read is empty.
type role struct {
	arn       string
	read      sync.Once
	gone      bool
	trust     string
	createdAt time.Time
	policies  *spec.RolePolicies
	// decisions are those of IAM's simulator, by action.
	decisions map[string]awsapi.Decision
	// entry is its access entry, and lacksEntry says that it is known to have none.
	entry      *ekstypes.AccessEntry
	lacksEntry bool
}

func (r *role) object() string { return "role " + awsapi.LastSegment(r.arn) }

// readRole reads a role once, however many ask for it.
func (o *observer) readRole(ctx context.Context, arn string) (r *role) {
	o.locked(func() {
		if o.roles[arn] == nil {
			o.roles[arn] = &role{arn: arn}
		}
		r = o.roles[arn]
	})
	if arn == "" {
		return r
	}
	r.read.Do(func() {
		name := awsapi.LastSegment(arn)
		together(func() {
			live, err := awsapi.RetryNotFound(ctx, func(ctx context.Context) (iamtypes.Role, error) {
				return o.aws.Role(ctx, name, "")
			})
			if r.gone = awsapi.Gone(err); !r.gone && o.saw(ctx, "roles", "iam:GetRole", err) {
				r.trust, r.createdAt = awsapi.PolicyText(live.AssumeRolePolicyDocument), aws.ToTime(live.CreateDate)
			}
		}, func() {
			policies, err := o.aws.RolePolicies(ctx, name)
			if !awsapi.Gone(err) && o.saw(ctx, "the policies of roles", "iam:ListAttachedRolePolicies", err) {
				r.policies = &policies
			}
		}, func() { o.simulate(ctx, r) })
	})
	return r
}

func (o *observer) simulate(ctx context.Context, r *role) {
	var actions []string
	for _, p := range permissions {
		actions = append(actions, p.action)
	}
	simulation := awsapi.Simulation{Principal: r.arn, Context: map[string]string{"aws:RequestedRegion": o.aws.Region}}
	decisions, err := o.aws.Simulate(ctx, simulation, actions, nil)
	if !awsapi.Gone(err) && o.saw(ctx, "what roles may do beyond AWS's policies", "iam:SimulatePrincipalPolicy", err) {
		r.decisions = map[string]awsapi.Decision{}
		for access, decision := range decisions {
			r.decisions[access.Action] = decision
		}
	}
}

func (o *observer) readNodeRoles(ctx context.Context) {
	var profiles, arns []string
	for _, p := range o.pools {
		profiles = withNew(profiles, p.instanceProfileNames()...)
	}
	forEach(profiles, func(name string) {
		roles, err := awsapi.RetryNotFound(ctx, func(ctx context.Context) ([]iamtypes.Role, error) {
			return o.aws.InstanceProfileRoles(ctx, name)
		})
		if o.saw(ctx, "instance profiles", "iam:GetInstanceProfile", awsapi.IgnoreGone(err)) {
			o.locked(func() { o.instanceProfiles[name] = aws.ToString(append(roles, iamtypes.Role{})[0].Arn) })
		}
	})
	for _, p := range o.pools {
		arns = withNew(arns, o.roleArnsOf(p)...)
	}
	forEach(arns, func(arn string) {
		r := o.readRole(ctx, arn)
		if awsapi.AuthenticationMode(o.cluster) == spec.ConfigMapOnly {
			r.lacksEntry = true
			return
		}
		entry, err := awsapi.RetryNotFound(ctx, func(ctx context.Context) (ekstypes.AccessEntry, error) {
			return o.aws.AccessEntry(ctx, o.name(), arn)
		})
		r.lacksEntry = awsapi.Gone(err)
		if !r.lacksEntry && o.saw(ctx, "access entries", "eks:DescribeAccessEntry", err) {
			r.entry = &entry
		}
	})
}

// roleArnsOf prefers the spelling of an instance profile, which has the role's path.
func (f *facts) roleArnsOf(p *pool) (arns []string) {
	for _, name := range p.instanceProfileNames() {
		arns = withNew(arns, f.instanceProfiles[name])
	}
	given := aws.ToString(awsapi.OrZero(p.managed).NodeRole)
	if builtIn := awsapi.AutoMode(f.cluster); p.autoMode && len(builtIn.NodePools) > 0 {
		given = builtIn.NodeRoleArn
	}
	if !slices.ContainsFunc(arns, func(arn string) bool { return spec.WithoutPath(arn) == spec.WithoutPath(given) }) {
		arns = withNew(arns, given)
	}
	return withNew(arns, aws.ToString(awsapi.OrZero(p.profile).PodExecutionRoleArn))
}
