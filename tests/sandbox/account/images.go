package account

import (
	"slices"

	"github.com/eksready/pulumi-eksready/tests/sandbox/eksversion"
)

// NodeImage is what an image does when an instance boots from it.
type NodeImage struct {
	// Bootstrap is how the image takes its settings.
	Bootstrap eksversion.Bootstrap
	// Version is its kubelet's, such as "1.34".
	Version string
	// ARM is for Graviton instances.
	ARM bool
	// Name is given only for an image of EKS.
	Name string
	// Broken is for an image whose instances run, and never join.
	Broken bool
}

// AddImage makes a custom image exist.
func (a *Account) AddImage(id string, image NodeImage) { a.customImages.Store(id, image) }

// CustomImage finds an image that was added.
func (a *Account) CustomImage(id string) (NodeImage, bool) {
	stored, _ := a.customImages.Load(id)
	image, found := stored.(NodeImage)
	return image, found
}

// NodeImage finds a custom image, or one that EKS has ever published.
func (a *Account) NodeImage(id string) (NodeImage, bool) {
	for _, image := range slices.Concat(append(eksversion.AllImages(false), eksversion.AllImages(true)...)...) {
		if image.ID() == id {
			return NodeImage{
				Bootstrap: image.Bootstrap(), Version: image.Version, ARM: image.Is("ARM"), Name: image.Name(),
			}, true
		}
	}
	return a.CustomImage(id)
}
