package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/eksready/pulumi-eksready/provider/internal/stub"
)

func TestIsCommand(t *testing.T) {
	for line, want := range map[string]bool{
		"pulumi-resource-eksready":                                     false,
		"pulumi-resource-eksready 127.0.0.1:4711":                      false,
		"pulumi-resource-eksready --logtostderr -v=9 localhost:4711":   false,
		"pulumi-resource-eksready --tracing file:trace 127.0.0.1:4711": false,
		"pulumi-resource-eksready --version":                           true,
		"pulumi-resource-eksready doctr":                               true,
		"pulumi-resource-eksready token --external-id team:1":          true,
		"/usr/bin/eksready":                                            true,
		"eksready.exe 127.0.0.1:4711":                                  true,
	} {
		assert.Equal(t, want, IsCommand(strings.Fields(line)), line)
	}
}

// The stub fails the test on any call, so each of these is refused before one.
func TestBadInputNamesItsFlag(t *testing.T) {
	stub.AWS(t, nil)
	const sweep = "sweep --yes --cluster prod --vpc vpc-1 "
	for line, want := range map[string]string{
		"doctr":                                "Did you mean this?\n\tdoctor",
		"leftovers":                            "--cluster is required",
		"leftovers prod":                       `"prod"`,
		"leftovers --cluster prod*":            `--cluster: "prod*" is not a cluster's name`,
		"leftovers --cluster prod --yes":       "unknown flag: --yes. See `eksready leftovers --help`",
		"leftovers --cluster prod --profile x": "profile",
		"import --cluster prod":                "--language is required",
		"import --cluster prod --language ts":  `--language: "ts" is not typescript, python, go or yaml`,
		"sweep --cluster prod --yes":           "--vpc is required",
		"sweep --cluster prod --vpc vpc-*":     `--vpc: "vpc-*" is not a VPC id`,
		sweep + "--log-group yes":              "--log-group: must be one of",
		sweep + "--timeout 10":                 "--timeout: must be a positive duration",
		sweep + "--keep-tags keep":             "--keep-tags: must be key=value pairs",
	} {
		var stdout, stderr bytes.Buffer
		assert.Equal(t, exitError, Run(t.Context(), "0", strings.Fields(line), &stdout, &stderr), line)
		assert.Contains(t, stderr.String(), want, line)
		assert.Empty(t, stdout.String(), line)
	}

	t.Setenv("AWS_REGION", "")
	var stderr bytes.Buffer
	assert.Equal(t, exitError, Run(t.Context(), "0", strings.Fields(sweep), &stderr, &stderr))
	assert.Contains(t, stderr.String(), "Give --region")
}

func TestAFlagOverridesItsVariableButAddsToTheTagsToKeep(t *testing.T) {
	t.Setenv("EKSREADY_TEARDOWN_KEEP_TAGS", "a=1")
	t.Setenv("EKSREADY_TEARDOWN_LOG_GROUP", "delete")
	t.Setenv("EKSREADY_TEARDOWN_LOAD_BALANCERS", "keep")
	var flags sweepFlags
	command := &cobra.Command{}
	flags.declare(command, "")
	require.NoError(t, command.ParseFlags(strings.Fields("--keep-tags b=*,c=3 --keep-tags d=4 --log-group keep")))
	sweeper, err := flags.newSweep(nil, "prod")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a": "1", "b": "*", "c": "3", "d": "4"}, sweeper.Settings.KeepTags)
	assert.Equal(t, "keep", sweeper.Settings.LogGroup)
	assert.Equal(t, "keep", sweeper.Settings.LoadBalancers)
}
