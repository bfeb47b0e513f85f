package authority

import (
	"encoding/base64"
	"encoding/pem"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhetherABundleHasTheSigner(t *testing.T) {
	bundle := func(contents ...string) string {
		var text []byte
		for _, content := range contents {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(content)})...)
		}
		return base64.StdEncoding.EncodeToString(text)
	}
	live := Authorities{Phase: Appended, Outgoing: CA{Data: bundle("old")}, Newest: CA{Data: bundle("new")}}
	assert.False(t, live.LacksSigner(bundle("old")))
	live.Phase = Activated
	assert.True(t, live.LacksSigner(bundle("old")))
	assert.False(t, live.LacksSigner(bundle("old", "new")))
	assert.False(t, Authorities{}.LacksSigner(bundle("old")))
	assert.True(t, Overlap(bundle("old"), bundle("new", "old")))
	assert.False(t, Overlap(bundle("other"), bundle("new", "old")))
}
