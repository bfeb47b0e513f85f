package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/eksready/pulumi-eksready/provider/internal/stub"
)

func TestErrorsAboutCredentialsNameTheFlag(t *testing.T) {
	stub.AWS(t, nil)
	errorOf := func(line string) string {
		var out strings.Builder
		Run(t.Context(), "0", strings.Fields(line), &out, &out)
		return out.String()
	}
	assert.Contains(t, errorOf("doctor --cluster prod --profile x"), "those that --profile and AWS_PROFILE can name")
	assert.Contains(t, errorOf("token --cluster-name prod --profile x"), "`eksready:profile`")

	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>", http.StatusForbidden)
	}))
	defer refusing.Close()
	t.Setenv("AWS_ENDPOINT_URL", refusing.URL)
	assert.Contains(t, errorOf("doctor --cluster prod"), "check --profile and the AWS_* variables")

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	assert.Contains(t, errorOf("doctor --cluster prod"), "Log in, or set --profile or the AWS_* variables")
}
