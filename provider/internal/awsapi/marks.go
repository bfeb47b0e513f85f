package awsapi

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// The tags that the provider puts on what it makes. Later releases read them, so they never change.
const (
	markPrefix = "eksready.io/"
	// StackMark names the Pulumi project and stack that made the object.
	StackMark = markPrefix + "stack"
	// PendingMark is present until the object is known to be in state, and names the resource that may adopt it.
	PendingMark = markPrefix + "pending"
	// ClaimMark names the one entry of state that may delete the object.
	ClaimMark = markPrefix + "claim"
	// GuardMark, on a cluster, names its current TeardownGuard.
	GuardMark = markPrefix + "guard"
	// TeardownMark, on a cluster, says which stack has begun to destroy it.
	TeardownMark = markPrefix + "teardown"
	// DismantledMark is on an object whose deletion takes several calls, from before the first.
	DismantledMark = markPrefix + "dismantled"
	// ClusterMark, on a launch template, names its cluster.
	ClusterMark = markPrefix + "cluster"
	// MakerMark, on a role, names the component that made it for itself.
	MakerMark = markPrefix + "made-for"
	// RoleMark, on an access entry, is the unique id of the role that it was made for.
	RoleMark = markPrefix + "role-id"
	// ReleasedMark, on a volume, says that its PersistentVolume allowed deleting it, and names the cluster.
	ReleasedMark = markPrefix + "released-by"
)

// TagMap turns a list of tags into a map. Each service has a tag type of its own.
func TagMap[Tag any](list []Tag, parts func(Tag) (key, value *string)) map[string]string {
	tags := map[string]string{}
	for _, tag := range list {
		key, value := parts(tag)
		tags[aws.ToString(key)] = aws.ToString(value)
	}
	return tags
}

// TagList is the reverse of TagMap.
func TagList[Tag any](tags map[string]string, tag func(key, value *string) Tag) (list []Tag) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, tag(&key, new(tags[key])))
	}
	return list
}

// TagFunc sets and removes tags on what ref names.
type TagFunc = func(ctx context.Context, ref string, set map[string]string, remove []string) error

// Tagger joins a service's two calls. It removes first, to stay within the limit on tags, and makes no empty call.
func Tagger(tag func(context.Context, string, map[string]string) (any, error), untag func(context.Context, string, []string) (any, error)) TagFunc {
	return func(ctx context.Context, ref string, set map[string]string, remove []string) (err error) {
		if len(remove) > 0 {
			_, err = untag(ctx, ref, remove)
		}
		if len(set) > 0 && err == nil {
			_, err = tag(ctx, ref, set)
		}
		return err
	}
}

// UserTags leaves out the provider's marks and AWS's own tags.
func UserTags(tags map[string]string) map[string]string {
	tags = maps.Clone(tags)
	maps.DeleteFunc(tags, func(key, _ string) bool { return strings.HasPrefix(key, markPrefix) || strings.HasPrefix(key, "aws:") })
	return tags
}

// Unrecorded reports whether the tags say that the stack made the object and never got it into state.
func Unrecorded(tags map[string]string, stack string) bool {
	return tags[PendingMark] != "" && tags[StackMark] == stack
}
