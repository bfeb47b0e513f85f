package resources

import (
	"cmp"
	"crypto/rand"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
)

const suffixLength = 8

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// stem makes a prefix fit a name of at most limit characters, with room for a suffix. One that must be cut ends in
// its digest, so that long prefixes stay distinct.
func stem(prefix string, limit int) string {
	clean := cmp.Or(strings.TrimLeft(unsafeInName.ReplaceAllString(prefix, "-"), "-_"), "eksready")
	if room := limit - suffixLength - 1; len(clean) > room {
		clean = clean[:room-7] + "-" + lifecycle.Digest(prefix)[:6]
	}
	return clean + "-"
}

// randomName is for objects whose replacement must exist beside them.
func randomName(prefix string, limit int) string {
	return stem(prefix, limit) + strings.ToLower(rand.Text()[:suffixLength])
}

// descendingName sorts before every earlier name with its prefix. Of two Fargate profiles that select a pod, the first
// by name gets it, so a successor takes over while its predecessor still runs.
func descendingName(prefix string, limit int) string {
	const largest = 36*36*36*36*36*36*36*36 - 1
	return stem(prefix, limit) + strconv.FormatInt(largest-time.Now().UnixMilli()/100, 36)
}

// hasStem reports whether randomName could have made the name.
func hasStem(name, prefix string, limit int) bool {
	suffix, ok := strings.CutPrefix(name, stem(prefix, limit))
	return ok && len(suffix) == suffixLength
}

// steadyName is for objects that must come back under the same ARN if they are deleted by hand. IAM is global, so the
// region is part of it.
func steadyName(op *lifecycle.Op, prefix string, limit int, scope ...string) string {
	digest := lifecycle.Digest(append(scope, op.AWS.Region, cmp.Or(prefix, string(op.URN)))...)
	if prefix == "" {
		prefix = op.URN.Name()
	}
	return stem(prefix, limit) + digest[:suffixLength]
}

// SteadyName is for supporting objects.
type SteadyName struct {
	Name       string `json:"name,omitempty" is:"replaces,computed,identity" form:"name" min:"3" max:"128" doc:"The name in AWS. Defaults to namePrefix and a suffix that stays the same if the object is made again."`
	NamePrefix string `json:"namePrefix,omitempty" is:"initial,identity" doc:"The start of the generated name, unique in the account and region. Defaults to the resource's name."`
}

func (n *SteadyName) settle(op *lifecycle.Op, limit int) {
	n.Name = cmp.Or(n.Name, steadyName(op, n.NamePrefix, limit))
}
