package awsapi

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// DefaultSessionName names the session of an assumed role, unless the settings do.
const DefaultSessionName = "eksready"

func assumeRole(cfg aws.Config, role spec.AssumeRole) aws.CredentialsProvider {
	options := func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = cmp.Or(role.SessionName, DefaultSessionName)
		o.ExternalID = NilIfZero(role.ExternalID)
		// The longest that every role allows.
		// https://docs.aws.amazon.com/STS/latest/APIReference/API_AssumeRole.html
		o.Duration = time.Hour
	}
	provider := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), role.RoleArn, options)
	return aws.NewCredentialsCache(provider, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute })
}

// reloadingCredentials reads the whole credential chain again when AWS says that the credentials have expired. The SDK
// renews only those that came with an expiry, and not, for instance, a credentials file that a login tool has
// rewritten.
type reloadingCredentials struct {
	settings spec.Settings
	origin   Origin

	mu      sync.Mutex
	source  aws.CredentialsProvider
	renewed time.Time
}

func (r *reloadingCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	r.mu.Lock()
	source := r.source
	r.mu.Unlock()
	if source == nil {
		return aws.Credentials{}, errors.New("no AWS credentials were found")
	}
	return source.Retrieve(ctx)
}

func (r *reloadingCredentials) retryOnExpiry(err error) aws.Ternary {
	if !Expired(err) {
		return aws.UnknownTernary
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.renewed) < 5*time.Second {
		return aws.TrueTernary // Another call has just renewed them.
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	before, _ := r.source.Retrieve(ctx) // If this fails, whatever comes next counts as new.
	cfg, err := loadConfig(ctx, r.settings, r.origin)
	if err != nil {
		return aws.FalseTernary
	}
	after, err := cfg.Credentials.Retrieve(ctx)
	if err != nil || after.AccessKeyID == before.AccessKeyID {
		return aws.FalseTernary
	}
	r.source = cfg.Credentials
	r.renewed = time.Now()
	return aws.TrueTernary
}
