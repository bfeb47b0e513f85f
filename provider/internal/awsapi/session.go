// Package awsapi is the boundary to AWS: credentials, clients, paging and the meaning of errors.
package awsapi

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// Session holds the clients of one identity in one region.
type Session struct {
	Settings    spec.Settings
	Region      string
	EKS         *eks.Client
	EC2         *ec2.Client
	IAM         *iam.Client
	STS         *sts.Client
	ELB         *elb.Client
	ELBv2       *elbv2.Client
	Logs        *cloudwatchlogs.Client
	Quotas      *servicequotas.Client
	SQS         *sqs.Client
	SSM         *ssm.Client
	Events      *eventbridge.Client
	AutoScaling *autoscaling.Client
	// Answers is what Newest shares with other processes. It may be nil.
	Answers AnswerRecord

	origin Origin
	caller callerCache
	newest sync.Map
}

// ErrNoRegion is Connect's error when neither the settings nor the SDK's chain name a region.
var ErrNoRegion = errors.New("region: no AWS region is set. " +
	"Run `pulumi config set eksready:region <region>`, or set AWS_REGION")

// Connect reads the settings, and the SDK's usual chain behind them. It makes no call.
func Connect(ctx context.Context, settings spec.Settings) (*Session, error) {
	return ConnectFrom(ctx, settings, FromStack)
}

// ConnectFrom is Connect for settings of any origin.
func ConnectFrom(ctx context.Context, settings spec.Settings, origin Origin) (*Session, error) {
	cfg, err := loadConfig(ctx, settings, origin)
	if err != nil {
		return nil, err
	}
	credentials := &reloadingCredentials{source: cfg.Credentials, settings: settings, origin: origin}
	cfg.Credentials = credentials
	cfg.Retryer = func() aws.Retryer { return newRetryer(credentials.retryOnExpiry) }
	identity := sts.NewFromConfig(cfg)
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), shareReads)
	return &Session{
		Settings:    settings,
		Region:      cfg.Region,
		EKS:         newEKSClient(cfg),
		EC2:         ec2.NewFromConfig(cfg),
		IAM:         iam.NewFromConfig(cfg),
		STS:         identity,
		ELB:         elb.NewFromConfig(cfg),
		ELBv2:       elbv2.NewFromConfig(cfg),
		Logs:        cloudwatchlogs.NewFromConfig(cfg),
		Quotas:      servicequotas.NewFromConfig(cfg),
		SQS:         sqs.NewFromConfig(cfg),
		SSM:         ssm.NewFromConfig(cfg),
		Events:      eventbridge.NewFromConfig(cfg),
		AutoScaling: autoscaling.NewFromConfig(cfg),
		origin:      origin,
	}, nil
}

func loadConfig(ctx context.Context, settings spec.Settings, origin Origin) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(settings.Region),
		config.WithSharedConfigProfile(settings.Profile),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(time.Minute)),
		config.WithAPIOptions([]func(*middleware.Stack) error{classifyErrors, newLimiters()}),
		config.WithRetryer(func() aws.Retryer { return newRetryer() }),
		config.WithAppID("eksready"), // So that CloudTrail shows whose calls these are.
		config.WithLogger(logging.Nop{}),
	)
	if err != nil {
		return cfg, explainConfigError(err, EffectiveProfile(settings.Profile), origin)
	}
	if cfg.Region == "" {
		return cfg, ErrNoRegion
	}
	cfg.Credentials = explainedCredentials{cfg.Credentials, EffectiveProfile(settings.Profile), origin}
	if settings.AssumeRole.RoleArn != "" {
		cfg.Credentials = assumeRole(cfg, settings.AssumeRole)
	}
	return cfg, nil
}

// newRetryer tries more often than the SDK's, and has no shared retry quota that much throttling could use up.
func newRetryer(more ...retry.IsErrorRetryableFunc) aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = 12
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			ceiling := min(100*time.Millisecond<<attempt, 5*time.Second)
			return ceiling/2 + rand.N(ceiling/2), nil
		})
		o.Retryables = append(o.Retryables, retry.IsErrorRetryableFunc(replyCutShort))
		for _, retryable := range more {
			o.Retryables = append([]retry.IsErrorRetryable{retryable}, o.Retryables...)
		}
	})
}

// replyCutShort is for a connection that ends within a reply's body, which the SDK takes for a malformed reply.
func replyCutShort(err error) aws.Ternary {
	if _, malformed := errors.AsType[*smithy.DeserializationError](err); malformed {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}
