package motoproxy

import (
	"fmt"
	"path"
	"slices"

	"github.com/beevik/etree"

	"github.com/eksready/pulumi-eksready/tests/sandbox/account"
	"github.com/eksready/pulumi-eksready/tests/sandbox/awsproto"
	"github.com/eksready/pulumi-eksready/tests/sandbox/eksversion"
	"github.com/eksready/pulumi-eksready/tests/sandbox/fault"
)

// describeImages adds EKS's node images to a search of Amazon's by name.
func describeImages(c call) (*awsproto.Response, error) {
	if ids := c.List("ImageId"); len(ids) == 1 {
		if image, known := c.Account.NodeImage(ids[0]); known {
			return c.answer(func(root *etree.Element) { describeNodeImage(root, ids[0], image) })
		}
	}
	var patterns []string
	for i := 1; c.Form.Has(fmt.Sprintf("Filter.%d.Name", i)); i++ {
		if c.Form.Get(fmt.Sprintf("Filter.%d.Name", i)) == "name" {
			patterns = c.List(fmt.Sprintf("Filter.%d.Value", i))
		}
	}
	response := c.forward()
	if owners := c.List("Owner"); patterns == nil || owners != nil && !slices.Contains(owners, "amazon") {
		return response, nil
	}
	response.EditXML(func(root *etree.Element) {
		list := root.SelectElement("imagesSet")
		if list == nil {
			list = root.CreateElement("imagesSet")
		}
		for _, image := range slices.Concat(eksversion.AllImages(c.Sim.Faults.Has(fault.NewReleases))...) {
			matches := func(pattern string) bool {
				matched, _ := path.Match(pattern, image.Name()) // A malformed pattern matches nothing.
				return matched
			}
			if slices.ContainsFunc(patterns, matches) {
				item := list.CreateElement("item")
				awsproto.SetChild(item, "imageId", image.ID())
				awsproto.SetChild(item, "name", image.Name())
				awsproto.SetChild(item, "architecture", image.Architecture())
				awsproto.SetChild(item, "imageState", "available")
				awsproto.SetChild(item, "imageOwnerAlias", "amazon")
			}
		}
	})
	return response, nil
}

func describeNodeImage(answer *etree.Element, id string, image account.NodeImage) {
	item := answer.CreateElement("imagesSet").CreateElement("item")
	architecture, device, size := "x86_64", "/dev/xvda", "20"
	if image.ARM {
		architecture = "arm64"
	}
	switch image.Bootstrap {
	case eksversion.PowerShell:
		device, size = "/dev/sda1", "50"
		awsproto.SetChild(item, "platform", "windows")
	case eksversion.Script:
		device = "/dev/sda1"
	case eksversion.Bottlerocket:
		size = "2"
	}
	if image.Name != "" {
		awsproto.SetChild(item, "name", image.Name)
	}
	awsproto.SetChild(item, "imageId", id)
	awsproto.SetChild(item, "imageState", "available")
	awsproto.SetChild(item, "architecture", architecture)
	awsproto.SetChild(item, "rootDeviceName", device)
	awsproto.SetChild(item, "rootDeviceType", "ebs")
	root := item.CreateElement("blockDeviceMapping").CreateElement("item")
	awsproto.SetChild(root, "deviceName", device)
	awsproto.SetChild(root.CreateElement("ebs"), "volumeSize", size)
}
