package component

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// takeOutputsFromState keeps the outputs known after a failure under --continue-on-error. The cluster's name and the
// ARNs of roles were copied from their children.
func (c *cluster) takeOutputsFromState() {
	// Nothing waits for the children in a preview, so the SDK may still be reading the maps that are written here.
	if c.Pulumi.DryRun() {
		return
	}
	copies := []*pulumi.Input{&c.clusterName, &c.autoNodeRoleArn, &c.hybridRoleArn}
	for _, g := range c.groups {
		copies = append(copies, &g.roleArn)
	}
	for _, made := range c.capabilities {
		copies = append(copies, &made.roleArn)
	}
	arnsByKey := append(valuesByKey(c.addonRoleArns), c.podRoleArns)
	for _, arns := range arnsByKey {
		for key, arn := range arns {
			copies = append(copies, &arn)
			defer func() { arns[key] = arn }() // An entry of a map has no address.
		}
	}
	c.TakeOutputsFromState(c.ctx, copies...)
}
