package prop

import (
	"strings"
	"unicode"
)

// MemberName is what the SDKs call a value of an enum. It turns ON_DEMAND, before-compute and podIdentity into
// OnDemand, BeforeCompute and PodIdentity.
func MemberName(value string) string {
	var name strings.Builder
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, word := range strings.FieldsFunc(value, isSeparator) {
		if word == strings.ToUpper(word) {
			word = strings.ToLower(word)
		}
		name.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return name.String()
}
