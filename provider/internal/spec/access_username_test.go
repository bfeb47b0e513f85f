package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

func TestDefaultUsername(t *testing.T) {
	for name, c := range map[string]struct{ principal, username string }{
		"a user is its ARN":     {"arn:aws:iam::1:user/ann", "arn:aws:iam::1:user/ann"},
		"a role is its session": {"arn:aws:iam::1:role/ci", "arn:aws:sts::1:assumed-role/ci/{{SessionName}}"},
		"a path is left out":    {"arn:aws:iam::1:role/team/ci", "arn:aws:sts::1:assumed-role/ci/{{SessionName}}"},
		"the partition stays":   {"arn:aws-cn:iam::1:role/ci", "arn:aws-cn:sts::1:assumed-role/ci/{{SessionName}}"},
		"what is no ARN stays":  {"role/ci", "role/ci"},
	} {
		assert.Equal(t, c.username, spec.DefaultUsername(c.principal), name)
	}
}
