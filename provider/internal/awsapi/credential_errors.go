package awsapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"

	"github.com/eksready/pulumi-eksready/provider/internal/wait"
)

// credentialsError says why there are no credentials, and the way out. It wraps nothing, so that a refusal by the
// source of credentials is not taken for the answer to the call that needed them.
type credentialsError string

func (e credentialsError) Error() string { return "credentials: " + string(e) }

func credentialsErrorf(format string, args ...any) error {
	return credentialsError(fmt.Sprintf(format, args...))
}

// Origin is where the user gives the settings, which decides how errors name them.
type Origin int

// The origins.
const (
	FromStack Origin = iota
	FromFlags
)

func (o Origin) profile() string {
	if o == FromFlags {
		return "--profile"
	}
	return "`eksready:profile`"
}

// identity names all the settings that choose the caller.
func (o Origin) identity() string {
	if o == FromFlags {
		return o.profile()
	}
	return o.profile() + ", `eksready:assumeRole`"
}

// EffectiveProfile is the profile that the SDK reads, given the one in the settings.
func EffectiveProfile(setting string) string {
	return cmp.Or(setting, os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE"), "default")
}

func explainConfigError(err error, profile string, origin Origin) error {
	if _, needsCode := errors.AsType[config.AssumeRoleTokenProviderNotSetError](err); needsCode {
		return credentialsErrorf("the profile %[1]s has mfa_serial, and nothing here can ask for the code. "+
			"Add a profile with `credential_process = aws configure export-credentials --profile %[1]s`, and use "+
			"that one after `aws sts get-caller-identity --profile %[1]s` has asked for the code", profile)
	}
	if missing, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		return credentialsErrorf("the AWS configuration files have no profile %s. `aws configure list-profiles` "+
			"shows those that %s and AWS_PROFILE can name", missing.Profile, origin.profile())
	}
	return fmt.Errorf("reading the AWS configuration: %w", err)
}

// explainedCredentials words the failures of the SDK's credential chain.
type explainedCredentials struct {
	source  aws.CredentialsProvider
	profile string
	origin  Origin
}

func (e explainedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := e.source.Retrieve(ctx)
	if err == nil || ctx.Err() != nil {
		return credentials, err
	}
	if failure, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		cause := failure.Err.Error()
		if strings.HasPrefix(cause, "parse failed") { // The SDK quotes the output, which may hold the keys.
			cause = "its output is not the JSON that AWS asks for"
		}
		return credentials, credentialsErrorf("the credential_process of the profile %s failed (%s). "+
			"Run that command yourself to see why: it may need you to log in", e.profile, cause)
	}
	switch {
	case wait.Transient(err):
	case causedBy(err, "SSO token", "SSO session", "operation error SSO"):
		err = credentialsErrorf("the SSO session of the profile %[1]s has expired, or gives no access. "+
			"Run `aws sso login --profile %[1]s`, and try again (%[2]v)", e.profile, err)
	case causedBy(err, "login token", "please reauthenticate"):
		err = credentialsErrorf("the login of the profile %[1]s has expired. "+
			"Run `aws login --profile %[1]s`, and try again (%[2]v)", e.profile, err)
	case causedBy(err, "failed to retrieve jwt", "AssumeRoleWithWebIdentity"):
		err = credentialsErrorf("the web identity token was not exchanged for credentials. Check the token's file, "+
			"and the trust policy of its role (%v)", err)
	case causedBy(err, "no EC2 IMDS role found"):
		err = credentialsErrorf("none were found in the environment, in the profile %s or on this machine. "+
			"Log in, or set %s or the AWS_* variables", e.profile, e.origin.profile())
	}
	return credentials, err
}

// causedBy goes by the wording, since the SDK has no types for most of these failures.
func causedBy(err error, phrases ...string) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		for _, phrase := range phrases {
			if strings.Contains(err.Error(), phrase) {
				return true
			}
		}
	}
	return false
}
