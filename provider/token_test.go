package provider_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"github.com/eksready/pulumi-eksready/provider"
	"github.com/eksready/pulumi-eksready/provider/internal/stub"
)

func TestTokenAnswersInTheVersionThatWasAskedFor(t *testing.T) {
	stub.AWS(t, nil)
	for asked, want := range map[string]string{
		"": "client.authentication.k8s.io/v1beta1",
		`{"apiVersion":"client.authentication.k8s.io/v1"}`: "client.authentication.k8s.io/v1",
	} {
		t.Setenv("KUBERNETES_EXEC_INFO", asked)
		var stdout bytes.Buffer
		args := []string{"token", "-cluster-name", "prod", "--region", "us-east-2"}
		require.Zero(t, provider.RunCommand(t.Context(), args, &stdout, t.Output()))
		var credential authentication.ExecCredential
		require.NoError(t, json.Unmarshal(stdout.Bytes(), &credential))
		assert.Equal(t, want, credential.APIVersion)
		assert.Equal(t, "ExecCredential", credential.Kind)
		assert.Regexp(t, `^k8s-aws-v1\.[\w-]+$`, credential.Status.Token)
		assert.WithinRange(t, credential.Status.ExpirationTimestamp.Time, time.Now(), time.Now().Add(15*time.Minute))
	}
}

func TestTokenPrintsNothingWhenItFails(t *testing.T) {
	stub.AWS(t, nil)
	for args, want := range map[string]string{
		"":                                     "--cluster-name is required",
		"prod":                                 `unexpected argument "prod"`,
		"--cluster-name prod --profile absent": "absent",
	} {
		var stdout, stderr bytes.Buffer
		assert.Equal(t, 1, provider.RunCommand(t.Context(), strings.Fields("token "+args), &stdout, &stderr))
		assert.Contains(t, stderr.String(), want)
		assert.Empty(t, stdout.String())
	}
}
