// Package spec declares the inputs that components, resources and preflight share. Its tags are the public API; package
// shape explains them.
package spec

// Settings configure the provider.
type Settings struct {
	Region            string            `json:"region,omitempty" doc:"The AWS region. Defaults to that of the environment or the profile. A change is refused by the resources that exist."`
	Profile           string            `json:"profile,omitempty" doc:"The profile of the AWS configuration files to use. Defaults to the SDK's usual credential chain. A change replaces nothing."`
	AssumeRole        AssumeRole        `json:"assumeRole,omitzero" doc:"A role to assume for all AWS and Kubernetes calls. Defaults to none. A change replaces nothing."`
	DefaultTags       map[string]string `json:"defaultTags,omitempty" keys:"tag" form:"tagValue" max:"45" doc:"Tags for everything that the provider makes; a resource's own tags win. Defaults to none. A change updates tags in place and rolls no node."`
	AllowedAccountIDs []string          `json:"allowedAccountIds,omitempty" is:"set" doc:"The only accounts to work in. Defaults to any. A change replaces nothing."`
}

// Description is for the schema.
func (Settings) Description() string {
	return "Settings of the eksready provider. Changing them never replaces anything: a resource refuses another account or region."
}

// AssumeRole is a role for the provider to assume.
type AssumeRole struct {
	RoleArn     string `json:"roleArn" form:"role" doc:"The role's ARN. A change replaces nothing."`
	SessionName string `json:"sessionName,omitempty" default:"eksready" doc:"The session's name. A change replaces nothing."`
	ExternalID  string `json:"externalId,omitempty" doc:"The external id that the role's trust policy asks for. Defaults to none. A change replaces nothing."`
}

// Description is for the schema.
func (AssumeRole) Description() string { return "A role for the provider to assume." }
