package awsapi

import (
	"maps"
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
