package shape

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
)

// form is a syntax that the tags `form` and `keys` can name. Messages never quote the value, which may be secret.
type form struct {
	description string
	accepts     func(string) bool
}

// matching compiles on first use, since a run uses few of the forms.
func matching(pattern string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(text string) bool { return compiled().MatchString(text) }
}

func fromKubernetesValidator(faults func(string) []string) func(string) bool {
	return func(text string) bool { return len(faults(text)) == 0 }
}

// IAM takes fewer characters in a tag than other services do.
// https://docs.aws.amazon.com/IAM/latest/APIReference/API_Tag.html
var iamTagText = matching(`^[\p{L}\p{Z}\p{N}_.:/=+@-]*$`)

func iamTagKey(key string) bool { return tagKey(key) && iamTagText(key) }

func iamTagValue(text string) bool { return tagValue(text) && iamTagText(text) }

// The limits of tags.
// https://docs.aws.amazon.com/eks/latest/userguide/eks-using-tags.html
func tagValue(text string) bool { return utf8.RuneCountInString(text) <= 256 }

func tagKey(key string) bool {
	reserved := strings.HasPrefix(strings.ToLower(key), "aws:") || strings.HasPrefix(key, "eksready.io/")
	return key != "" && utf8.RuneCountInString(key) <= 128 && !reserved
}

var forms = map[string]form{
	"name": {
		"letters, digits, - and _, starting with a letter or digit", matching(`^[A-Za-z0-9][A-Za-z0-9_-]*$`),
	},
	"version":       {`a Kubernetes minor version in quotes, such as "1.34"`, matching(`^1\.\d+$`)},
	"subnet":        {"a subnet id, such as subnet-0a1b2c3d", matching(`^subnet-[0-9a-z]+$`)},
	"vpc":           {"a VPC id, such as vpc-0a1b2c3d", matching(`^vpc-[0-9a-z]+$`)},
	"ami":           {"an image id, such as ami-0a1b2c3d", matching(`^ami-[0-9a-z]+$`)},
	"securityGroup": {"a security group id, such as sg-0a1b2c3d", matching(`^sg-[0-9a-z]+$`)},
	"template":      {"a launch template id, such as lt-0a1b2c3d", matching(`^lt-[0-9a-z]+$`)},
	"reservation":   {"a capacity reservation id, such as cr-0a1b2c3d", matching(`^cr-[0-9a-z]+$`)},
	"number":        {"a version number in quotes; $Latest would move by itself", matching(`^[1-9]\d*$`)},
	"authority":     {"the id of a certificate authority, or empty", matching(`^[0-9A-Za-z-]{0,64}$`)},
	"hostedZone":    {"a hosted zone id, such as Z0A1B2C3D, without /hostedzone/", matching(`^[A-Z0-9]{1,32}$`)},
	"fileSystem":    {"an EFS file system id, such as fs-0a1b2c3d", matching(`^fs-[0-9a-f]+$`)},
	"secretPrefix": {
		"the start of a name, in letters, digits and /_+=.@!-, and not an ARN; or * for all",
		matching(`^(\*|[\w/+=.@!-]{1,512}\*?)$`),
	},
	"kmsKey": {
		"the ARN of a KMS key, not of an alias", matching(`^arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}:key/.+$`),
	},
	"resourceGroup": {
		"the ARN of a resource group", matching(`^arn:[a-z-]+:resource-groups:[a-z0-9-]+:\d{12}:group/.+$`),
	},
	"instanceProfile": {
		"the ARN of an instance profile, not of a role", matching(`^arn:[a-z-]+:iam::\d{12}:instance-profile/.+$`),
	},
	"principal": {
		"the ARN of an IAM role or user",
		matching(`^arn:[a-z-]+:(iam|sts)::\d{12}:(root|(role|user|assumed-role)/.+)$`),
	},
	"accessPolicy": {
		"the ARN of an EKS access policy, not of an IAM policy",
		matching(`^arn:[a-z-]+:eks::aws:cluster-access-policy/\w+$`),
	},
	"protocol": {
		"tcp, udp, icmp, icmpv6, all, or a protocol's number",
		matching(`^(tcp|udp|icmp|icmpv6|all|-1|\d{1,3})$`),
	},
	"ruleDescription": {
		"up to 255 letters, digits, spaces and ._-:/()#,@[]+=&;{}!$*",
		matching(`^[\w .:/()#,@\[\]+=&;{}!$*-]{0,255}$`),
	},
	"namespacePattern": {
		"a Kubernetes namespace name, which may end in *",
		matching(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?|[a-z0-9-]*\*)$`),
	},
	"ackService":  {"the name of an ACK service, such as s3", matching(`^[a-z][a-z0-9]{0,62}$`)},
	"vpcEndpoint": {"a VPC endpoint id, such as vpce-0a1b2c3d", matching(`^vpce-[0-9a-z]+$`)},
	"endpointPrefix": {
		"up to 50 small letters, digits and inner hyphens", matching(`^[a-z0-9]([a-z0-9-]{0,48}[a-z0-9])?$`),
	},
	"identityCenter": {"the ARN of an IAM Identity Center instance", matching(`^arn:[a-z-]+:sso:::instance/.+$`)},
	"trustAnchor": {
		"the ARN of a trust anchor of IAM Roles Anywhere",
		matching(`^arn:[a-z-]+:rolesanywhere:[a-z0-9-]+:\d{12}:trust-anchor/[\w-]+$`),
	},
	"rolesAnywhereProfile": {
		"the ARN of a profile of IAM Roles Anywhere",
		matching(`^arn:[a-z-]+:rolesanywhere:[a-z0-9-]+:\d{12}:profile/[\w-]+$`),
	},
	"nodePool":   {"general-purpose or system", matching(`^(general-purpose|system)$`)},
	"mediaType":  {"a media type, such as text/x-shellscript", matching(`^[\w.+-]+/[\w.+-]+(;[ -~]*)?$`)},
	"objectName": {"the name of a Kubernetes object", fromKubernetesValidator(validation.IsDNS1123Subdomain)},
	"arn":        {"an ARN", matching(`^arn:[a-z-]+:[a-z0-9-]+:[^:]*:[^:]*:.+$`)},
	"cluster":    {"the ARN of an EKS cluster", matching(`^arn:[a-z-]+:eks:[a-z0-9-]+:\d{12}:cluster/[\w-]+$`)},
	"role":       {"the ARN of an IAM role", matching(`^arn:[a-z-]+:iam::\d{12}:role/.+$`)},
	"user":       {"the ARN of an IAM user", matching(`^arn:[a-z-]+:iam::\d{12}:(root|user/.+)$`)},
	"iamName":    {"up to 128 letters, digits and _+=,.@-", matching(`^[\w+=,.@-]{1,128}$`)},
	"iamPath":    {"an IAM path, which starts and ends with /", matching(`^/([!-~]+/)?$`)},
	"label": {
		"a Kubernetes label key, such as example.com/team", fromKubernetesValidator(validation.IsQualifiedName),
	},
	"labelValue": {
		"a Kubernetes label value: up to 63 letters, digits, -, _ and .",
		fromKubernetesValidator(validation.IsValidLabelValue),
	},
	// EKS takes less than Kubernetes does.
	// https://docs.aws.amazon.com/eks/latest/APIReference/API_CreateNodegroup.html
	"nodeLabel": {
		"a Kubernetes label key, such as example.com/team, of at most 63 characters with its prefix",
		func(key string) bool { return len(key) <= 63 && len(validation.IsQualifiedName(key)) == 0 },
	},
	"nodeLabelValue": {
		`a Kubernetes label value: 1 to 63 letters, digits, -, _ and . EKS takes no empty one, so write "true"`,
		func(text string) bool { return text != "" && len(validation.IsValidLabelValue(text)) == 0 },
	},
	"namespace": {"a Kubernetes namespace name", fromKubernetesValidator(validation.IsDNS1123Label)},
	"tagValue":  {"at most 256 characters long", tagValue},
	"tag":       {"a tag key of 1 to 128 characters that starts with neither aws: nor eksready.io/", tagKey},
	"iamTagValue": {
		"up to 256 letters, digits, spaces and _.:/=+-@, which is all that IAM and CloudWatch Logs take", iamTagValue,
	},
	"iamTag": {
		"a tag key of letters, digits, spaces and _.:/=+-@, which is all that IAM and CloudWatch Logs take", iamTagKey,
	},
	"cidr": {"a CIDR block with no host bits set, such as 203.0.113.0/24", func(text string) bool {
		prefix, err := netip.ParsePrefix(text)
		return err == nil && prefix == prefix.Masked()
	}},
	"duration": {`a positive duration, such as "90s" or "15m"`, func(text string) bool {
		duration, err := time.ParseDuration(text)
		return err == nil && duration > 0
	}},
	"oneUnitDuration": {
		`a whole number of one unit, such as "15s", "30m" or "1h"`, matching(`^[1-9]\d{0,5}[smh]$`),
	},
	"outpost": {
		"the ARN of an Outpost", matching(`^arn:[a-z-]+:outposts:[a-z0-9-]+:\d{12}:outpost/op-[0-9a-z]+$`),
	},
	"policy": {`an IAM policy: a JSON object with a Statement, and \u escapes for what is beyond Latin-1`, iamPolicy},
}

// iamPolicy keeps to the characters that IAM takes.
// https://docs.aws.amazon.com/IAM/latest/APIReference/API_PutRolePolicy.html
func iamPolicy(text string) bool {
	var policy struct{ Statement any }
	beyondLatin1 := strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxLatin1 })
	return !beyondLatin1 && json.Unmarshal([]byte(text), &policy) == nil && policy.Statement != nil
}
