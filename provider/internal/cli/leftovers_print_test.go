package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

func TestLeftoversLeadWithWhatIsKept(t *testing.T) {
	left := sweep.Leftovers{
		Deleted: []sweep.Finding{{Type: "instance", ID: "i-1", Proof: "tag"}},
		Survey: sweep.Survey{Findings: []sweep.Finding{
			{Type: "instance", ID: "i-2", Proof: "tag"},
			{Type: "volume", ID: "vol-1", Proof: "tag", KeepReason: "data", PersistentVolumeClaim: "shop/db"},
		}},
	}
	printed := func(json bool) string {
		var out strings.Builder
		sweeper := &sweep.Sweep{AWS: &awsapi.Session{}, VpcID: "vpc-1"}
		require.NoError(t, (&options{cluster: "prod", json: json}).printLeftovers(&out, sweeper, left, ""))
		return out.String()
	}
	assert.Equal(t, `Cluster prod in vpc-1: 1 kept, 1 deleted, 1 to delete.

TYPE      ID                                      VPC  PROOF  SWEEP
volume    vol-1 of PersistentVolumeClaim shop/db  -    tag    kept: data
instance  i-2                                     -    tag    to delete
instance  i-1                                     -    tag    deleted
`, printed(false))
	assert.Contains(t, printed(true), `"persistentVolumeClaim": "shop/db"`)
}
