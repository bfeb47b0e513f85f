package component

import (
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// withOutpostDefaults switches off the public endpoint of a cluster that can have none.
func withOutpostDefaults(inputs lifecycle.Value, args spec.Cluster) lifecycle.Value {
	if !args.Outpost.UsesEBS() || inputs.At(prop.EndpointPublicAccess).Given() {
		return inputs
	}
	private := map[string]property.Value{prop.EndpointPublicAccess.String(): property.New(false)}
	return inputs.Overlay(lifecycle.ValueOf(property.NewMap(private)))
}

// subnetIDs are the program's, or those that Preflight holds in their place. They are nil for an adopted cluster that
// is left as it is.
func (c *cluster) subnetIDs() pulumi.Input {
	given := c.Inputs.At(prop.SubnetIDs)
	if c.adopted() && !c.Inputs.At(prop.ControlPlaneSubnetIDs).Given() {
		return given.Input()
	}
	return given.Or(c.preflight.SubnetIDs)
}

// defaultComputeSubnetIDs is nil while compute can take the control plane's.
func (c *cluster) defaultComputeSubnetIDs() pulumi.Input {
	if c.defaultSubnetIDs != nil || !c.Inputs.At(prop.ControlPlaneSubnetIDs).Given() {
		return c.defaultSubnetIDs
	}
	return c.subnetIDs()
}

// localClusterID makes no read for a cluster that cannot have one, whatever its state lacks.
func (c *cluster) localClusterID() pulumi.Input {
	if c.args.Outpost == nil && !c.adopted() {
		return pulumi.String("")
	}
	return c.recordedOrLive(c.controlPlane.LocalClusterID, awsapi.LocalClusterID)
}
