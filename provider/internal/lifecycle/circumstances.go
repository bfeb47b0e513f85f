package lifecycle

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/fate"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// Circumstances are what the engine would have told a run of a resource that the program has.
type Circumstances struct {
	// Args are those of the pulumi command, with its name.
	Args      []string
	Component string
	InState   bool
	// Unknown are top-level inputs.
	Unknown []prop.Path
}

// NewOp is the package's NewOp in these circumstances. The stack's id is "id".
func (c Circumstances) NewOp(session *awsapi.Session, urn resource.URN) *Op {
	op := NewOp(session, urn)
	op.run.command = func() fate.Command { return fate.ParseCommand(c.Args, nil) }
	op.run.stackID, op.run.stackIDs = "id", []string{"id"}
	op.run.checked[urn], op.run.components[urn.Name()] = true, c.Component
	if c.InState {
		op.run.diffed[urn] = true
	}
	for _, input := range c.Unknown {
		op.inputs = op.inputs.Set(input.String(), property.New(property.Computed))
	}
	return op
}
