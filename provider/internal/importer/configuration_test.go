package importer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestWhatKeepsAConfigurationFromBeingPrinted(t *testing.T) {
	for configuration, obstacle := range map[string]string{
		`{env: {WARM_IP_TARGET: "2"}, tolerations: [{key: a}]}`:                "",
		`{secretName: db, existingSecret: db, imagePullSecrets: [a]}`:          "",
		`{env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: a, key: b}}}]}`: "",
		`{syncSecret: {enabled: true}, tokenExpiry: 3600, password: ""}`:       "",
		`{corefile: ".:53 {\n  forward . tls://1.1.1.1:853\n}"}`:               "",
		`{bypass: a, passthrough: a, author: a, auth: {enabled: true}}`:        "",
		`{headers: {}, url: "https://example.com/hooks/a?design=b"}`:           "",

		`{db: {pass: hunter2}}`:                              `"db.pass" looks like a secret`,
		`{DB_PWD: 1234}`:                                     `"DB_PWD" looks like a secret`,
		`{basicAuth: hunter2}`:                               `"basicAuth" looks like a secret`,
		`{auth: hunter2}`:                                    `"auth" looks like a secret`,
		`{db: "Server=a;Pwd=hunter2"}`:                       `"db" looks like a secret`,
		`{otlp: {headers: {x-team-name: hunter2}}}`:          `"otlp.headers" looks like a secret`,
		`{config: "otlp:\n  headers:\n    x-team: hunter2"}`: `"config" looks like a secret`,
		`{url: "https://hooks.slack.com/services/T0/B0/x"}`:  `"url" looks like a secret`,
		`{url: "https://discord.com/api/webhooks/1/x"}`:      `"url" looks like a secret`,
		`{url: "https://a.example/b?sv=1&sig=hunter2"}`:      `"url" looks like a secret`,
		`{url: "https://a.example/b?token_id=hunter2"}`:      `"url" looks like a secret`,
		`{url: "https://a.example/b?key=hunter2"}`:           `"url" looks like a secret`,

		`{agent: {api_key: hunter2}}`:                    `"agent.api_key" looks like a secret`,
		`{credentials: {user: hunter2}}`:                 `"credentials.user" looks like a secret`,
		`{password: 1234}`:                               `"password" looks like a secret`,
		`{env: [{name: DD_API_KEY, value: hunter2}]}`:    `"env[0].value" looks like a secret`,
		`{args: [--token=hunter2]}`:                      `"args[0]" looks like a secret`,
		`{args: [--token, hunter2]}`:                     `"args[1]" looks like a secret`,
		`{proxy: "http://me:hunter2@proxy"}`:             `"proxy" looks like a secret`,
		`{output: "[OUTPUT]\n  HTTP_Passwd hunter2\n"}`:  `"output" looks like a secret`,
		`{config: "exporter:\n  password: hunter2"}`:     `"config" looks like a secret`,
		`{id: AKIAIOSFODNN7EXAMPLE}`:                     `"id" looks like a secret`,
		`{tls: {key: "-----BEGIN EC PRIVATE KEY-----"}}`: `"tls.key" looks like a secret`,
		`{affinity: null}`:                               `Pulumi would drop the null at "affinity"`,
		`{labels: {__proto__: a}}`:                       `Pulumi keeps the key "__proto__" for itself`,
	} {
		var values map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(configuration), &values), configuration)
		assert.Equal(t, obstacle, obstacleToPrinting(values), configuration)
	}
}
