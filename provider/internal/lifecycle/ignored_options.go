package lifecycle

import (
	"context"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"

	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// warnOfIgnoredOptions names the resource options that the engine takes for a component and then applies to nothing.
// The engine says so only in its verbose log, while a user may be relying on one to keep an edit from a cluster.
// They cannot be passed on: Construct gets no old inputs, and a child's properties are not the component's.
// See https://github.com/pulumi/pulumi/issues/9704.
func warnOfIgnoredOptions(ctx context.Context, req p.ConstructRequest) {
	warn := func(option string, paths []string, consequence string) {
		if len(paths) > 0 {
			report.Warn(ctx, "the option %s (%s) has no effect on a component, %s. Remove it, or set it on "+
				"the child that has the property, with the option transforms",
				option, strings.Join(paths, ", "), consequence)
		}
	}
	warn("ignoreChanges", req.IgnoreChanges, "and keeps no edit from the cluster")
	warn("replaceOnChanges", req.ReplaceOnChanges, "and replaces none of its children")
	warn("additionalSecretOutputs", req.AdditionalSecretOutputs, "and hides nothing in its children's state")
}
