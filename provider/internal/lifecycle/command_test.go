package lifecycle

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyADestroyOfTheWholeStackCounts(t *testing.T) {
	for command, want := range map[string]bool{
		"pulumi destroy":                            true,
		"pulumi -C infra dn -yf -s prod":            true,
		"pulumi destroy --yes --exec-kind=auto.cli": true,
		"pulumi up":                          false,
		"pulumi -s destroy up":               false,
		"pulumi refresh":                     false,
		"pulumi destroy --target=urn":        false,
		"pulumi destroy -yt urn":             false,
		"pulumi destroy -x urn":              false,
		"pulumi destroy --exclude-protected": false,
		"":                                   false,
	} {
		assert.Equal(t, want, wholeDestroy(strings.Fields(command), []string{"PULUMI_OPTION_YES=1"}), command)
	}
	assert.False(t, wholeDestroy([]string{"pulumi", "destroy"}, []string{"PULUMI_OPTION_EXCLUDE_PROTECTED=1"}))
}
