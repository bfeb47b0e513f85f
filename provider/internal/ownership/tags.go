// Package ownership says what is ours: which stack and which resource own an object, and which entries of a
// collection that others write to as well. It makes no call.
package ownership

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strings"
)

// The tags that the provider puts on what it makes. Later releases read them, so they never change. AWS allows 50 tags
// and users get 45, so no object carries more than five of these at once. On a self-managed group users get 40.
// https://docs.aws.amazon.com/eks/latest/userguide/eks-using-tags.html
const (
	tagPrefix = "eksready.io/"
	// StackTag names the Pulumi project and stack that made the object, for people.
	StackTag = tagPrefix + "stack"
	// PendingTag is present while the object is not known to be in state, and names the resource that may resume it.
	PendingTag = tagPrefix + "pending"
	// ClaimTag names the one entry of state that may delete the object. Its value is a Holder.
	ClaimTag = tagPrefix + "claim"
	// GrantingTag lists the policies or rules that an update is adding, until state has them.
	GrantingTag = tagPrefix + "granting"
	// RollTag, on an Auto Scaling group, says what an unfinished roll has changed, and so what to put back.
	RollTag = tagPrefix + "roll"
	// RollTypesTag goes with it, and has the instance types that the group launched before.
	RollTypesTag = tagPrefix + "roll-types"
	// PatchesTag, on an add-on, has the version that it had at each of its last few patch levels.
	PatchesTag = tagPrefix + "patches"
	// GuardTag, on a cluster, names its current TeardownGuard.
	GuardTag = tagPrefix + "guard"
	// TeardownTag, on a cluster, is the NameAtID of the stack that has begun to destroy it.
	TeardownTag = tagPrefix + "teardown"
	// RetainedTag, on a cluster, says whether a destroy of its stack leaves it: "true" or "false".
	RetainedTag = tagPrefix + "retained"
	// VersionTag, on a cluster with allowRollback, is the version that its program last asked for. It is a
	// rollback.Record, and the one tag for which users give up one of their 45.
	VersionTag = tagPrefix + "version"
	// DeleteStartedTag is on an object whose deletion takes several calls, from before the first.
	DeleteStartedTag = tagPrefix + "dismantled"
	// ClusterTag, on a launch template or an Auto Scaling group, names its cluster.
	ClusterTag = tagPrefix + "cluster"
	// NodeRoleTag names the role of a self-managed group's nodes. It is on the group, and on an access entry that was
	// made for such groups.
	NodeRoleTag = tagPrefix + "node-role"
	// AdoptedTag, on an Auto Scaling group that was adopted and on each that replaces it, names the adopted group.
	AdoptedTag = tagPrefix + "adopted"
	// MadeForTag, on a role, a node group or a Fargate profile, names the component that made it for itself.
	MadeForTag = tagPrefix + "made-for"
	// RoleIDTag, on an access entry, is the unique id of the role that it was made for.
	RoleIDTag = tagPrefix + "role-id"
	// CertificateAuthorityTag, on an instance, is the id of the CA that it was launched to trust. On a Node, it is the
	// annotation by which a user says the same.
	CertificateAuthorityTag = tagPrefix + "certificate-authority"
	// VolumeDeletableTag, on a volume, says that its PersistentVolume allowed deleting it, and names the cluster.
	VolumeDeletableTag = tagPrefix + "released-by"
)

// Tags are an object's, the provider's own included.
type Tags = map[string]string

// UserTags leaves out the provider's own tags, and AWS's.
func UserTags(tags Tags) Tags {
	tags = maps.Clone(tags)
	maps.DeleteFunc(tags, func(key, _ string) bool {
		return strings.HasPrefix(key, tagPrefix) || strings.HasPrefix(key, "aws:")
	})
	return tags
}

// Digest is a short, stable fingerprint of some texts.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}
