package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
	"github.com/eksready/pulumi-eksready/provider/internal/sweep"
)

// teardownFlag stands for a teardown input. Its value goes in place of the input's environment variable.
type teardownFlag struct {
	input       prop.Path
	name, usage string
}

func (f teardownFlag) variable() string {
	return spec.TeardownVariablePrefix + strings.ToUpper(strings.ReplaceAll(f.name, "-", "_"))
}

func teardownFlags() []teardownFlag {
	return []teardownFlag{
		{prop.KeepTags, "keep-tags", "keep what has one of these `tags`, as key=value,key=*"},
		{prop.LoadBalancers, "load-balancers", "the `choice` for load balancers: delete (default), keep or refuse"},
		{prop.Instances, "instances", "the `choice` for Karpenter's instances: delete (default) or refuse"},
		{prop.Volumes, "volumes", "the `choice` for volumes that pulumi destroy released: keep (default) or delete"},
		{prop.LogGroup, "log-group", "the `choice` for the control plane's log group: keep (default) or delete"},
		{prop.Timeout, "timeout", "the `duration` after which a sweep gives up (default 15m)"},
	}
}

// sweepFlags are those of leftovers and sweep.
type sweepFlags struct {
	vpc string
	// given has each teardown flag's values, by its variable.
	given map[string]*[]string
}

func (f *sweepFlags) declare(command *cobra.Command, vpcUsage string) {
	command.Flags().StringVar(&f.vpc, "vpc", "", vpcUsage)
	f.given = map[string]*[]string{}
	for _, flag := range teardownFlags() {
		f.given[flag.variable()] = command.Flags().StringArray(flag.name, nil, flag.usage)
	}
}

// getenv adds up the tags to keep. Of any other setting it takes the last.
func (f *sweepFlags) getenv(variable string) string {
	values := append([]string{os.Getenv(variable)}, awsapi.OrZero(f.given[variable])...)
	if variable == spec.TeardownVariablePrefix+"KEEP_TAGS" {
		return strings.Join(values, ",")
	}
	return values[len(values)-1]
}

// A filter of EC2 would take * and ? for wildcards.
var vpcID = regexp.MustCompile(`^vpc-[0-9a-z]+$`)

func (f *sweepFlags) newSweep(session *awsapi.Session, cluster string) (*sweep.Sweep, error) {
	if f.vpc != "" && !vpcID.MatchString(f.vpc) {
		return nil, fmt.Errorf("--vpc: %q is not a VPC id, such as vpc-0a1b2c3d", f.vpc)
	}
	names := map[prop.Path]string{}
	var variablesToFlags []string
	for _, flag := range teardownFlags() {
		names[flag.input] = "--" + flag.name
		if len(*f.given[flag.variable()]) > 0 {
			variablesToFlags = append(variablesToFlags, flag.variable(), "--"+flag.name)
		}
	}
	settings, err := spec.ResolveTeardown(spec.ClusterTeardown{}, f.getenv)
	if err != nil {
		return nil, errors.New(strings.NewReplacer(variablesToFlags...).Replace(err.Error()))
	}
	return &sweep.Sweep{AWS: session, Cluster: cluster, VpcID: f.vpc, Settings: settings, SettingNames: names}, nil
}
