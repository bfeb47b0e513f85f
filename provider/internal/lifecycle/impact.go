package lifecycle

import (
	"context"
	"regexp"
	"slices"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/eksready/pulumi-eksready/provider/internal/impact"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
	"github.com/eksready/pulumi-eksready/provider/internal/shape"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// ImpactNoter notes what an update would do to a cluster's versions, nodes and pods. It is called before Preview, and
// leaves what it cannot read for the update to meet. While Op.Creating, the state is that of what is replaced, or nil.
type ImpactNoter[A, S any] interface {
	NoteImpact(ctx context.Context, op *Op, state *S, want A)
}

func (c *custom[A, S]) noteImpact(ctx context.Context, op *Op, state *S, stored property.Map) error {
	noter, ok := c.resource.(ImpactNoter[A, S])
	if !ok {
		return nil
	}
	want, err := shape.Decode[A](op.inputs)
	if err != nil {
		return err
	}
	if op.Creating {
		state, _ = op.Replacement().state.(*S)
	}
	op.run.notes.reporters.Update(op.reporter(), func(noted *reporter) {
		for _, value := range stored.All { // An old version may be secret, and the component has only the new one.
			if value.IsString() && value.Secret() {
				noted.secrets = append(noted.secrets, value.AsString())
			}
		}
	})
	noter.NoteImpact(ctx, op, state, want)
	return nil
}

// Causes are those of the inputs that the diff showed.
func (op *Op) Causes(inputs ...prop.Path) (causes []impact.Cause) {
	for _, input := range inputs {
		if op.Changes(input) {
			causes = append(causes, impact.Cause{Input: input, Unknown: !op.Known(input)})
		}
	}
	return causes
}

// reporter identifies the component whose summary speaks for the resource, or else the resource itself.
func (op *Op) reporter() string {
	if component := op.Component(); component != "" {
		return strings.TrimSuffix(string(op.URN.QualifiedType()), "$"+string(op.URN.Type())) + "::" + component
	}
	return string(op.URN)
}

// KeyOf is the program's name for a group or a profile, given that of its resource in this one's component.
func (op *Op) KeyOf(resourceName string) string {
	component := op.Component()
	if component != "" && op.ChildOf("NodeGroup") {
		return component
	}
	for _, kind := range []string{"-group-", "-profile-"} {
		if key, found := strings.CutPrefix(resourceName, component+kind); found && component != "" {
			return key
		}
	}
	return resourceName
}

// Declares reports whether the resource's component has added a child of this name.
func (op *Op) Declares(resourceName string) (declared bool) {
	op.run.locked(func() { declared = op.run.components[resourceName] != "" })
	return declared
}

// NoteImpact edits a cluster's plan, which the resource's reporter will then sum up.
func (op *Op) NoteImpact(cluster string, edit func(*impact.Plan)) {
	if cluster == "" { // It is not known yet, and so has no nodes.
		return
	}
	op.run.notes.reporters.Update(op.reporter(), func(noted *reporter) {
		if !slices.Contains(noted.clusters, cluster) {
			noted.clusters = append(noted.clusters, cluster)
		}
	})
	op.Run.Impacts.Update(cluster, edit)
}

// Own keeps what is noted of a subject for the summary of the resource's reporter.
func (op *Op) Own(cluster string, subject impact.Subject, owner impact.Owner) {
	owner.Reporter = op.reporter()
	op.NoteImpact(cluster, func(plan *impact.Plan) { plan.Own(subject, owner) })
}

// reportOwnImpact is for a resource outside a component.
func (op *Op) reportOwnImpact(ctx context.Context, secrets []string) {
	if op.Component() == "" {
		summary := impactSummary{run: op.run, reporter: op.reporter(), cluster: impact.Cluster{AWS: op.AWS}}
		summary.show(ctx, secrets)
	}
}

// reportImpact waits for the children's previews. The engine answers for every child, also for one that --target
// leaves out.
func (b *Builder) reportImpact(ctx context.Context, req p.ConstructRequest, secrets []string) {
	for _, child := range b.children {
		if _, err := internals.UnsafeAwaitOutput(ctx, child.URN()); err != nil {
			return // The preview fails, with the child's own error.
		}
	}
	evidence := b.Inputs.At(prop.Readiness.Field(prop.Evidence)).raw
	onlyAWS := evidence.IsString() && evidence.AsString() == string(spec.EvidenceAWS)
	urn, err := internals.UnsafeAwaitOutput(ctx, b.self.URN().ToStringOutput())
	if text, known := urn.Value.(string); err == nil && known {
		summary := impactSummary{
			run:      b.run,
			reporter: string(resource.URN(text).QualifiedType()) + "::" + b.Name,
			cluster:  impact.Cluster{AWS: b.AWS, OnlyAWS: onlyAWS},
			retains:  isTrue(req.RetainOnDelete),
		}
		summary.show(ctx, secrets)
	}
}

// impactSummary is the one message of a reporter.
type impactSummary struct {
	run      *run
	reporter string
	cluster  impact.Cluster
	// retains means that what the program drops is not deleted.
	retains bool
}

// minorVersion is too short for package report to take out.
var minorVersion = regexp.MustCompile(`^1\.\d\d$`)

func (s impactSummary) show(ctx context.Context, secrets []string) {
	noted := s.run.notes.reporters.Get(s.reporter)
	secrets = slices.Concat(secrets, noted.secrets)
	ctx = withMessages(ctx, secrets)
	for _, s.cluster.Name = range slices.Sorted(slices.Values(noted.clusters)) {
		var plan impact.Plan
		s.run.state.Impacts.Update(s.cluster.Name, func(all *impact.Plan) { plan = all.Take(s.reporter) })
		plan.Adoptions, noted.adoptions = noted.adoptions, impact.Adoptions{}
		if s.retains {
			plan = plan.WithoutRemovals()
		}
		summary := s.cluster.Summarize(ctx, plan)
		text := report.Redact(ctx, summary.Text)
		for _, secret := range secrets {
			if minorVersion.MatchString(secret) {
				text = strings.ReplaceAll(text, secret, "[secret]")
			}
		}
		if summary.Warns {
			report.Warn(ctx, "%s", text)
		} else if text != "" {
			report.Info(ctx, "%s", text)
		}
	}
}
