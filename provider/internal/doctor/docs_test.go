package doctor

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualHasEveryCheck(t *testing.T) {
	source, err := os.ReadFile("report.go")
	require.NoError(t, err)
	manual, err := os.ReadFile("../../../docs/doctor.md")
	require.NoError(t, err)
	checks := regexp.MustCompile(`Check = "(.*)"`).FindAllSubmatch(source, -1)
	require.NotEmpty(t, checks)
	for _, check := range checks {
		assert.Contains(t, string(manual), "`"+string(check[1])+"`")
	}
}
