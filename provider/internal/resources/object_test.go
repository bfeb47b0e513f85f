package resources

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
)

func TestWhatWasJustTakenOverIsNotDeletedOnAStaleRead(t *testing.T) {
	op := lifecycle.NewOp(nil, "urn:pulumi:stack::project::eksready:index:AccessEntry::admin")
	holder := func(claim string) object {
		return object{
			op: op, record: &lifecycle.Record{Claim: claim},
			describe: func(context.Context) (awsapi.Condition, error) {
				return awsapi.Condition{Ref: "entry", Status: awsapi.Active, Tags: map[string]string{ownership.ClaimMark: "old"}}, nil
			},
			tag: func(context.Context, string, map[string]string, []string) error { return nil },
		}
	}
	_, err := holder("new").takeOver(t.Context())
	require.NoError(t, err)
	_, err = holder("old").current(t.Context())
	assert.True(t, awsapi.Gone(err))
	_, err = holder("new").current(t.Context())
	assert.NoError(t, err)
}
