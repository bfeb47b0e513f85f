package component

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// takeOutputsFromState keeps the outputs known after a failure under --continue-on-error. The ARNs of roles were copied
// from their children, since the program may also give them.
func (c *cluster) takeOutputsFromState() {
	copies := []*pulumi.Input{&c.autoNodeRoleArn, &c.hybridRoleArn}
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
