package ownership

import (
	"maps"
	"strings"
)

// AdoptingTag is on an object that a component has taken over, until an update of that component has gone through.
// While it is there, a Delete only takes the provider's tags off.
const AdoptingTag = tagPrefix + "adopting"

// IsBeingAdopted reports whether the object has the AdoptingTag.
func IsBeingAdopted(tags Tags) bool { return tags[AdoptingTag] != "" }

// ProviderTags are the provider's own.
func ProviderTags(tags Tags) Tags {
	tags = maps.Clone(tags)
	maps.DeleteFunc(tags, func(key, _ string) bool { return !strings.HasPrefix(key, tagPrefix) })
	return tags
}
