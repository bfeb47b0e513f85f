package preflight

import (
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
)

const (
	// supportNotice is how far ahead a preview warns that support ends.
	supportNotice = 90 * 24 * time.Hour
	// https://aws.amazon.com/eks/pricing/
	extendedSupportPrice = "$0.60 an hour for the cluster instead of $0.10, about $365 more a month"
)

// SupportWarning is empty while the end of standard support is far off.
func SupportWarning(info types.ClusterVersionInformation, policy types.SupportType, now time.Time) string {
	ends := info.EndOfStandardSupportDate
	if ends == nil || ends.Sub(now) > supportNotice {
		return ""
	}
	tense, costs := "ends", "will then cost"
	if !ends.After(now) {
		tense, costs = "ended", "costs"
	}
	outcome := fmt.Sprintf("Extended support %s %s", costs, extendedSupportPrice)
	if policy == types.SupportTypeStandard {
		outcome = "Since upgradePolicy is STANDARD, AWS will upgrade the control plane at a time of its own after that"
	} else if last := info.EndOfExtendedSupportDate; last != nil {
		outcome += ", until AWS upgrades it after " + last.UTC().Format(time.DateOnly)
	}
	return fmt.Sprintf("standard support for Kubernetes %s %s on %s. %s. Raise the version to avoid that",
		*info.ClusterVersion, tense, ends.UTC().Format(time.DateOnly), outcome)
}
