package harness

import (
	"os"
	"testing"
)

// Long skips the test unless `make test-long` runs it.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv("EKSREADY_LONG") == "" {
		t.Skip("a long campaign: run make test-long")
	}
}
