package preflight

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/assert"
)

func TestTheEndOfSupportIsToldNinetyDaysAhead(t *testing.T) {
	ends := time.Date(2027, time.March, 23, 0, 0, 0, 0, time.UTC)
	info := types.ClusterVersionInformation{
		ClusterVersion:           new("1.35"),
		EndOfStandardSupportDate: &ends,
		EndOfExtendedSupportDate: new(ends.AddDate(1, 0, 0)),
	}
	assert.Empty(t, SupportWarning(info, "", ends.AddDate(0, 0, -91)))
	assert.Empty(t, SupportWarning(types.ClusterVersionInformation{}, "", ends))
	assert.Regexp(t, `1.35 ends on 2027-03-23. Extended support will then cost \$0.60 .* after 2028-03-23`,
		SupportWarning(info, "", ends.AddDate(0, 0, -90)))
	assert.Contains(t, SupportWarning(info, "EXTENDED", ends), "ended on 2027-03-23. Extended support costs")

	standard := SupportWarning(info, "STANDARD", ends.AddDate(0, 0, -1))
	assert.Contains(t, standard, "AWS will upgrade the control plane")
	assert.NotContains(t, standard, "$")
}
