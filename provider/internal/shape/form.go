package shape

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
)

// form is a syntax that the tags `form` and `keys` can name. Messages never quote the value, which may be secret.
type form struct {
	description string
	accepts     func(string) bool
}

func matching(pattern string) func(string) bool { return regexp.MustCompile(pattern).MatchString }

func faultless(faults func(string) []string) func(string) bool {
	return func(text string) bool { return len(faults(text)) == 0 }
}

var forms = map[string]form{
	"name":       {"letters, digits, - and _, starting with a letter or digit", matching(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)},
	"version":    {`a Kubernetes minor version in quotes, such as "1.34"`, matching(`^1\.\d+$`)},
	"subnet":     {"a subnet id, such as subnet-0a1b2c3d", matching(`^subnet-[0-9a-z]+$`)},
	"vpc":        {"a VPC id, such as vpc-0a1b2c3d", matching(`^vpc-[0-9a-z]+$`)},
	"arn":        {"an ARN", matching(`^arn:[a-z-]+:[a-z0-9-]+:[^:]*:[^:]*:.+$`)},
	"cluster":    {"the ARN of an EKS cluster", matching(`^arn:[a-z-]+:eks:[a-z0-9-]+:\d{12}:cluster/[\w-]+$`)},
	"role":       {"the ARN of an IAM role", matching(`^arn:[a-z-]+:iam::\d{12}:role/.+$`)},
	"iamName":    {"letters, digits and _+=,.@-", matching(`^[\w+=,.@-]+$`)},
	"iamPath":    {"an IAM path, which starts and ends with /", matching(`^/([!-~]+/)?$`)},
	"label":      {"a Kubernetes label key, such as example.com/team", faultless(validation.IsQualifiedName)},
	"labelValue": {"a Kubernetes label value: up to 63 letters, digits, -, _ and .", faultless(validation.IsValidLabelValue)},
	"namespace":  {"a Kubernetes namespace name", faultless(validation.IsDNS1123Label)},
	"tagValue":   {"at most 256 characters long", func(text string) bool { return utf8.RuneCountInString(text) <= 256 }},
	"tag": {"a tag key of 1 to 128 characters that starts with neither aws: nor eksready.io/", func(key string) bool {
		reserved := strings.HasPrefix(strings.ToLower(key), "aws:") || strings.HasPrefix(key, "eksready.io/")
		return key != "" && utf8.RuneCountInString(key) <= 128 && !reserved
	}},
	"cidr": {"a CIDR block with no host bits set, such as 203.0.113.0/24", func(text string) bool {
		prefix, err := netip.ParsePrefix(text)
		return err == nil && prefix == prefix.Masked()
	}},
	"duration": {`a positive duration, such as "90s" or "15m"`, func(text string) bool {
		duration, err := time.ParseDuration(text)
		return err == nil && duration > 0
	}},
	"policy": {"an IAM policy: a JSON object with a Statement", func(text string) bool {
		var policy struct{ Statement any }
		return json.Unmarshal([]byte(text), &policy) == nil && policy.Statement != nil
	}},
}
