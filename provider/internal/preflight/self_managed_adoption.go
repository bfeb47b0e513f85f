package preflight

import (
	"context"
	"errors"
	"slices"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
	"github.com/eksready/pulumi-eksready/provider/internal/spec"
)

// selfManagedAdoption is an Auto Scaling group that this run is to adopt, or the reason why it cannot.
type selfManagedAdoption struct {
	live    LiveSelfManagedGroup
	refusal error
}

func (c *factCollector) startSelfManagedAdoptionLookups(ctx context.Context) {
	c.selfManagedAdoptions = map[string]selfManagedAdoption{}
	for key, group := range c.Want.NodeGroups {
		if group.IsSelfManaged() && group.Adopt != nil && group.Adopt.Name != "" && c.live != nil {
			c.goOrWarn(ctx, "the Auto Scaling group of "+key, func(ctx context.Context) error {
				return c.fetchSelfManagedAdoption(ctx, key, group)
			})
		}
	}
}

// fetchSelfManagedAdoption passes over an adoption that has been made, also where the group has been replaced since.
func (c *factCollector) fetchSelfManagedAdoption(ctx context.Context, key string, group spec.ClusterNodeGroup) error {
	name := group.Adopt.Name
	tagged, err := c.AWS.AutoScalingGroupsTagged(ctx, ownership.AdoptedTag, name)
	isOurs := func(live awsapi.AutoScalingGroup) bool { return c.Stack.Owns(live.TagMap()) }
	if err != nil || slices.ContainsFunc(tagged, isOurs) {
		return err
	}
	if old := c.formerGroup(key); old.Adopt != nil && old.Adopt.Name == name {
		// It has been deleted by hand, or was a managed group. The resource knows whether it has something to replace.
		if _, err := c.AWS.AutoScalingGroup(ctx, name); err != nil {
			return awsapi.IgnoreGone(err)
		}
	}
	live, err := ReadSelfManagedGroup(ctx, c.AWS, c.live, name)
	if _, refused := errors.AsType[NotAdoptableError](err); err != nil && !refused {
		return err
	}
	if err != nil || !isOurs(live.Group) {
		c.locked(func() { c.selfManagedAdoptions[key] = selfManagedAdoption{live, err} })
	}
	return nil
}

// formerGroup is what last passed under a group's key, or under its former key. It is empty for a new group.
func (r Request) formerGroup(key string) spec.ClusterNodeGroup {
	groups := awsapi.OrZero(r.Old).NodeGroups
	if old, found := groups[key]; found {
		return old
	}
	return groups[r.Want.NodeGroups[key].RenamedFrom]
}

// checkSelfManagedAdoptions refuses here what the group's resource would refuse only after other writes.
func checkSelfManagedAdoptions(r *ruleContext) {
	for _, key := range sortedKeys(r.selfManagedAdoptions) {
		found, path := r.selfManagedAdoptions[key], prop.NodeGroups.Key(key)
		name, tags := path.Field(prop.Adopt).Field(prop.Name), found.live.Group.TagMap()
		switch {
		case found.refusal != nil:
			r.refuse(ruleAdoption, name, "%v", found.refusal)
		case ownership.StackIDOf(tags) != "":
			r.refuse(ruleAdoption, name, "%v", r.Stack.OwnedByOtherStackError(found.live.Group.Name(), tags))
		default:
			known := func(input prop.Path) bool { return r.Known(path.Field(input)) }
			r.refusePart(ruleAdoption, path, found.live.Differences(r.Want.NodeGroups[key].NodeGroup, known))
		}
	}
}
