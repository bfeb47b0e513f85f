package awsapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

type callerCache struct {
	sync.Mutex
	arn arn.ARN
}

// Caller is who the credentials stand for. It refuses an account that the settings do not allow.
func (s *Session) Caller(ctx context.Context) (arn.ARN, error) {
	s.caller.Lock()
	defer s.caller.Unlock()
	if s.caller.arn.AccountID != "" {
		return s.caller.arn, nil
	}
	identity, err := s.STS.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if explained, ok := errors.AsType[credentialsError](err); ok {
		return arn.ARN{}, explained
	}
	if err != nil {
		return arn.ARN{}, fmt.Errorf("credentials: AWS could not say who you are; check %s and the AWS_* "+
			"variables: %w", s.origin.identity(), err)
	}
	caller, err := arn.Parse(aws.ToString(identity.Arn))
	if err != nil {
		return caller, fmt.Errorf("reading the caller's ARN: %w", err)
	}
	if allowed := s.Settings.AllowedAccountIDs; len(allowed) > 0 && !slices.Contains(allowed, caller.AccountID) {
		return caller, prop.AllowedAccountIDs.Errorf("the credentials belong to account %s, which is not listed. "+
			"Switch credentials, or add the account", caller.AccountID)
	}
	s.caller.arn = caller
	return caller, nil
}

// AccessKeyID is that of the session's credentials, or empty if it has none.
func (s *Session) AccessKeyID(ctx context.Context) string {
	credentials, _ := s.STS.Options().Credentials.Retrieve(ctx)
	return credentials.AccessKeyID
}

// cachedCaller is the caller, once Caller has succeeded, which it has before any operation begins.
func (s *Session) cachedCaller() arn.ARN {
	s.caller.Lock()
	defer s.caller.Unlock()
	return s.caller.arn
}

// Partition is the session's, such as aws or aws-cn.
func (s *Session) Partition() string { return s.cachedCaller().Partition }

// Arn names something in the session's partition, account and region.
func (s *Session) Arn(service, resource string) string {
	caller := s.cachedCaller()
	named := arn.ARN{
		Partition: caller.Partition,
		Service:   service,
		Region:    s.Region,
		AccountID: caller.AccountID,
		Resource:  resource,
	}
	if service == "iam" {
		named.Region = ""
	}
	return named.String()
}

// OidcProviderArn names the IAM provider for an issuer, which is given without https://.
func (s *Session) OidcProviderArn(issuer string) string { return s.Arn("iam", "oidc-provider/"+issuer) }

// Principal is the caller as an access entry must name it: for a session, its role, with the path that a session's
// ARN leaves out.
// https://docs.aws.amazon.com/eks/latest/userguide/creating-access-entries.html
func (s *Session) Principal(ctx context.Context) (string, error) {
	caller, err := s.Caller(ctx)
	if err != nil {
		return "", err
	}
	session, assumed := strings.CutPrefix(caller.Resource, "assumed-role/")
	if !assumed {
		return caller.String(), nil
	}
	name, _, _ := strings.Cut(session, "/")
	role, err := s.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
	if err != nil {
		return "", fmt.Errorf("credentials: finding the ARN of your role %s needs iam:GetRole on it: %w", name, err)
	}
	return aws.ToString(role.Role.Arn), nil
}

// LastSegment is the name or id at the end of an ARN.
func LastSegment(text string) string { return text[strings.LastIndex(text, "/")+1:] }
