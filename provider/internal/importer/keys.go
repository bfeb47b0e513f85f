package importer

import (
	"regexp"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

var (
	notInKey = regexp.MustCompile(`[^a-z0-9]+`)
	// Terraform ends a generated name with the time and a counter.
	// https://github.com/hashicorp/terraform-plugin-sdk/blob/main/helper/id/id.go
	terraformSuffix = regexp.MustCompile(`-?20\d{16}[0-9a-f]{8}$`)
)

// longestKey leaves room in the names that are made from a key, such as a role's.
const longestKey = 40

// keysFor gives each name in AWS a key of its own. A name that is a key stays as it is. Any other is cleaned, and gets
// a digest if it was too long or would meet another. label is the part of a name that its key is made from.
func keysFor(names []string, label func(string) string) map[string]string {
	keys, uses := map[string]string{}, map[string]int{}
	for _, name := range names {
		cleaned := terraformSuffix.ReplaceAllString(strings.ToLower(label(name)), "")
		keys[name] = strings.Trim(notInKey.ReplaceAllString(cleaned, "-"), "-")
		uses[keys[name]]++
	}
	for _, name := range sorted(names) {
		key := keys[name]
		if key != "" && len(key) <= longestKey && (uses[key] == 1 || key == name) {
			continue
		}
		stem := strings.TrimRight(key[:min(len(key), longestKey-7)], "-")
		for digest := name; uses[key] > 0; {
			digest = ownership.Digest(digest)
			key = strings.TrimLeft(stem+"-"+digest[:6], "-")
		}
		keys[name], uses[key] = key, 1
	}
	return keys
}

func wholeName(name string) string { return name }
