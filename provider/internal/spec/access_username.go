package spec

import (
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// DefaultUsername is the one that EKS gives a new entry. An update has no way to ask for it.
// https://docs.aws.amazon.com/eks/latest/userguide/set-custom-username.html
func DefaultUsername(principal string) string {
	parsed, err := arn.Parse(principal)
	if err != nil || !strings.HasPrefix(parsed.Resource, "role/") {
		return principal
	}
	parsed.Service, parsed.Resource = "sts", "assumed-role/"+path.Base(principal)+"/{{SessionName}}"
	return parsed.String()
}
