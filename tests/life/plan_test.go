package life

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/tests/harness"
)

func TestAChildMadeAgainUnderANewNameHasLostItsAlias(t *testing.T) {
	const urn = "urn:pulumi:dev::e2e::eksready:index:Addon::"
	plan := harness.Plan{
		{Op: "create", URN: urn + "live-addon-coredns"}, {Op: "delete", URN: urn + "prod-addon-coredns"},
		{Op: "delete", URN: urn + "prod-addon-dropped"},
	}
	assert.Equal(t, []string{"prod-addon-coredns"}, LostAliases(plan, Draft{Names: []string{"prod", "live"}}))
	assert.Empty(t, LostAliases(plan, Draft{Names: []string{"live"}}))
}
