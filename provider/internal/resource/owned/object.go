// Package owned is the claim protocol that all resources share: create an object exactly once, wait for it, and delete
// it only while it is ours.
package owned

import (
	"context"

	"github.com/eksready/pulumi-eksready/provider/internal/awsapi"
	"github.com/eksready/pulumi-eksready/provider/internal/lifecycle"
	"github.com/eksready/pulumi-eksready/provider/internal/ownership"
	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// Object is one thing in AWS. A resource says how to look at it and tag it; creating it exactly once, waiting for it
// and deleting it safely are the same for all.
type Object struct {
	Op    *lifecycle.Op
	State *lifecycle.CommonState
	// What names it in messages, and ID in state.
	What, ID string
	Describe func(context.Context) (awsapi.ObjectStatus, error)
	Tag      awsapi.TagFunc
	// AdoptExisting has CreateOrReclaim take over an object that another tool made.
	AdoptExisting bool
	// NeverReusePredecessor keeps a replacement from taking over the object of the resource that it replaces.
	NeverReusePredecessor bool
	// ExtraProviderTags are set beside those of every object. An empty one is removed.
	ExtraProviderTags ownership.Tags
	// TagsInput is the input that holds its tags, if that is not tags.
	TagsInput prop.Path
	// ReadyTimeout bounds each wait for the object to be ready, in a resumed run too. Empty means no bound but the
	// operation's.
	ReadyTimeout string
	// Operations pace the waits for an object of EKS.
	Operations awsapi.Operations
	// KubernetesDiagnostics adds what Kubernetes knows to a failed wait.
	KubernetesDiagnostics func(context.Context) []string
}
