package importer

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// fixture reads testdata/NAME.json, which is an Observed.
func fixture(t *testing.T, name string) (live Observed) {
	t.Helper()
	file, err := os.Open("testdata/" + name + ".json")
	require.NoError(t, err)
	defer file.Close()
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&live))
	return live
}

func printed(t *testing.T, live Observed, language Language) string {
	t.Helper()
	text, err := Adopt(live).Print(language)
	require.NoError(t, err)
	return text
}
