package spec

import "cmp"

// What an adopted group keeps where the program gives nothing.

// Over fills in the bounds that are left out with the live ones, as far as the sizes that are given allow.
func (s ScalingConfig) Over(liveMin, liveMax *int32) ScalingConfig {
	if liveMin == nil || liveMax == nil {
		return s
	}
	least, most := *liveMin, *liveMax
	for _, size := range []*int32{s.MinSize, s.MaxSize, s.DesiredSize} {
		if size != nil {
			least, most = min(least, *size), max(most, *size)
		}
	}
	s.MinSize, s.MaxSize = cmp.Or(s.MinSize, &least), cmp.Or(s.MaxSize, &most)
	return s
}

// Over fills in the limit and the strategy that are left out with the live ones. It takes nil.
func (u *UpdateConfig) Over(live UpdateConfig) UpdateConfig {
	all := *cmp.Or(u, &live)
	if all.MaxUnavailable+all.MaxUnavailablePercentage == 0 {
		all.MaxUnavailable, all.MaxUnavailablePercentage = live.MaxUnavailable, live.MaxUnavailablePercentage
	}
	all.UpdateStrategy = cmp.Or(all.UpdateStrategy, live.UpdateStrategy)
	return all
}

// LastAL2Minor is the last minor version of Kubernetes for which EKS publishes Amazon Linux 2.
// https://docs.aws.amazon.com/eks/latest/userguide/eks-linux-ami-versions.html
const LastAL2Minor = 32

// KeepsImage reports whether an image, which has run on these instance types, fits the settings at a version.
func (n NodeSettings) KeepsImage(image AmiType, instanceTypes []string, version string) bool {
	sameHardware := len(n.InstanceTypes) == 0 || HardwareByName(n.InstanceTypes) == HardwareByName(instanceTypes)
	published := image.PublishedByEKS() && (!image.AL2() || Minor(version) <= LastAL2Minor)
	return published && sameHardware && cmp.Or(n.OperatingSystem, image.OS()) == image.OS()
}
