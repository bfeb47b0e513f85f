// Package ownership says what is ours: which stack and which resource hold an object, and which entries of a
// collection that others write to as well. It makes no call.
package ownership

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strings"
)

// The tags that the provider puts on what it makes. Later releases read them, so they never change. AWS allows 50 tags
// and users get 45, so no object carries more than five of these at once.
// https://docs.aws.amazon.com/eks/latest/userguide/eks-using-tags.html
const (
	markPrefix = "eksready.io/"
	// StackMark names the Pulumi project and stack that made the object, for people.
	StackMark = markPrefix + "stack"
	// PendingMark is present while the object is not known to be in state, and names the resource that may adopt it.
	PendingMark = markPrefix + "pending"
	// ClaimMark names the one entry of state that may delete the object. Its value is a Holder.
	ClaimMark = markPrefix + "claim"
	// GrantingMark lists the policies or rules that an update is adding, until state has them.
	GrantingMark = markPrefix + "granting"
	// GuardMark, on a cluster, names its current TeardownGuard.
	GuardMark = markPrefix + "guard"
	// TeardownMark, on a cluster, is the signature of the stack that has begun to destroy it.
	TeardownMark = markPrefix + "teardown"
	// RetainedMark, on a cluster, says whether a destroy of its stack leaves it: "true" or "false".
	RetainedMark = markPrefix + "retained"
	// DismantledMark is on an object whose deletion takes several calls, from before the first.
	DismantledMark = markPrefix + "dismantled"
	// ClusterMark, on a launch template, names its cluster.
	ClusterMark = markPrefix + "cluster"
	// MakerMark, on a role, a node group or a Fargate profile, names the component that made it for itself.
	MakerMark = markPrefix + "made-for"
	// RoleMark, on an access entry, is the unique id of the role that it was made for.
	RoleMark = markPrefix + "role-id"
	// ReleasedMark, on a volume, says that its PersistentVolume allowed deleting it, and names the cluster.
	ReleasedMark = markPrefix + "released-by"
)

// Tags are an object's, marks included.
type Tags = map[string]string

// UserTags leaves out the provider's marks and AWS's own tags.
func UserTags(tags Tags) Tags {
	tags = maps.Clone(tags)
	maps.DeleteFunc(tags, func(key, _ string) bool {
		return strings.HasPrefix(key, markPrefix) || strings.HasPrefix(key, "aws:")
	})
	return tags
}

// Digest is a short, stable fingerprint of some texts.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}
