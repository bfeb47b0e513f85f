package resources

import (
	"context"
	"fmt"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/report"
)

// computeNameLimit holds for node groups and Fargate profiles.
const computeNameLimit = 63

// GeneratedName is for compute, whose replacement must be running before the old one goes.
type GeneratedName struct {
	Name       string `json:"name,omitempty" is:"replaces,computed,identity" form:"name" max:"63" doc:"The name in AWS. Defaults to namePrefix and a generated suffix, which lets a replacement exist beside the old one; a fixed name cannot be replaced."`
	NamePrefix string `json:"namePrefix,omitempty" is:"initial,identity" doc:"The start of the generated name. Defaults to the resource's name."`
}

// siblings are the earlier objects of one resource: its predecessor, or what a killed run left.
func siblings(ctx context.Context, prefix string, names []string, describe func(context.Context, string) (awsapi.Condition, error)) (map[string]awsapi.Condition, error) {
	found := map[string]awsapi.Condition{}
	for _, name := range names {
		if !hasStem(name, prefix, computeNameLimit) {
			continue
		}
		if live, err := describe(ctx, name); err == nil {
			found[name] = live
		} else if !awsapi.Gone(err) {
			return nil, err
		}
	}
	return found, nil
}

// chooseName picks the sibling that a killed run made from the same inputs, so that acquire adopts it, or else a new name.
func chooseName(ctx context.Context, op *lifecycle.Op, fresh string, earlier map[string]awsapi.Condition, scope []string) string {
	mark := pendingMark(op, scope...)
	resource, _, _ := strings.Cut(mark, "-")
	chosen := fresh
	for name, live := range earlier {
		switch pending := live.Tags[awsapi.PendingMark]; {
		case pending == mark && !live.Going() && !live.Stillborn():
			chosen = name
		case strings.HasPrefix(pending, resource) && !live.Going():
			report.Warn(ctx, "%s was made by an interrupted run, and no longer fits. Delete it, or it goes with the cluster", name)
		}
	}
	return chosen
}

// refuseCollision stops a replacement under a fixed name: it could only be made by taking the old one down first.
func refuseCollision(have, want GeneratedName, diff *lifecycle.Diff) error {
	if diff.Replaces() && want.Name == have.Name && !diff.Changed("clusterName", "clusterIdentifier") {
		return fmt.Errorf("name: this change replaces %s, and the new one cannot have the same name. Remove the name, or change it", have.Name)
	}
	return nil
}
