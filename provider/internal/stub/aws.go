// Package stub holds the loopback stand-ins that unit tests share. The provider itself never imports it.
package stub

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The identity that AWS gives a test.
const (
	Account   = "111122223333"
	Region    = "eu-west-1"
	AccessKey = "AKIDUNITTEST"
	SecretKey = "unit-test-secret-key"
)

// AWS points the SDK at a loopback server with static credentials, and hides the machine's own configuration. The
// server says who the caller is, and hands every other call to others, which may be nil.
func AWS(t *testing.T, others http.HandlerFunc) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("Action") == "GetCallerIdentity":
			fmt.Fprintf(w, "<GetCallerIdentityResponse><GetCallerIdentityResult><Arn>arn:%s:iam::%s:user/tester</Arn>"+
				"</GetCallerIdentityResult></GetCallerIdentityResponse>", partitionOf(r), Account)
		case others != nil:
			others(w, r)
		default:
			t.Errorf("unexpected AWS call: %s %s %s", r.Method, r.URL.Path, r.FormValue("Action"))
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "") // Has it put back after the test.
			_ = os.Unsetenv(name)
		}
	}
	absent := filepath.Join(t.TempDir(), "absent")
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": server.URL, "AWS_REGION": Region,
		"AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey,
		"AWS_CONFIG_FILE": absent, "AWS_SHARED_CREDENTIALS_FILE": absent,
	} {
		t.Setenv(name, value)
	}
}

func partitionOf(r *http.Request) string {
	if strings.Contains(r.Header.Get("Authorization"), "/cn-") {
		return "aws-cn"
	}
	return "aws"
}
