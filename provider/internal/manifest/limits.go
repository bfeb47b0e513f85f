package manifest

import (
	"fmt"
	"unicode/utf8"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// The limits of one manifest. They are well above the largest bundles, such as the 4.5 MB of kube-prometheus's CRDs.
const (
	// MaxCharacters limits the text of yaml, or the keys and values of objects.
	MaxCharacters = 10_000_000
	// MaxObjects limits documents and the items of lists.
	MaxObjects = 10_000
	// MaxDepth limits how many maps and lists hold one another.
	MaxDepth = 200
	// MaxAliasCharacters limits what the aliases of all documents stand for together.
	MaxAliasCharacters = 10_000_000
	// aliasOverhead is counted for each key and value that an alias stands for, since even an empty one takes memory.
	aliasOverhead = 20
)

// What fits on a screen.
const (
	maxProblemLength = 300
	maxKeyLength     = 60
)

var (
	errTooLarge = fmt.Errorf("is over the size limit of %d characters. Make several manifests", MaxCharacters)
	errTooMany  = fmt.Errorf("is over the limit of %d objects. Make several manifests", MaxObjects)
	errTooDeep  = fmt.Errorf("is over the nesting limit of %d levels", MaxDepth)
	errAliases  = fmt.Errorf("is over the alias expansion limit of %d characters. Use fewer aliases, or make "+
		"several manifests", MaxAliasCharacters)
)

// measure counts the characters of a value's keys and strings, and one more for each value.
func measure(value any, depth int) (characters int, err error) {
	add := func(child any) {
		if err == nil {
			var n int
			n, err = measure(child, depth+1)
			characters += n
		}
	}
	switch value := value.(type) {
	case string:
		return utf8.RuneCountInString(value) + 1, nil
	case map[string]any:
		if depth >= MaxDepth {
			return 0, errTooDeep
		}
		for key, child := range value {
			characters += utf8.RuneCountInString(key)
			add(child)
		}
	case []any:
		if depth >= MaxDepth {
			return 0, errTooDeep
		}
		for _, child := range value {
			add(child)
		}
	}
	return characters + 1, err
}

// abridge cuts problems down to a screen. The rest are counted under the given property.
func abridge(problems prop.Problems, property prop.Path) prop.Problems {
	shown := problems.FirstFew(property)
	for i, p := range shown {
		shown[i] = prop.Problem{Path: clip(p.Path, maxProblemLength), Reason: clip(p.Reason, maxProblemLength)}
	}
	return shown
}

func clip(text string, characters int) string {
	if utf8.RuneCountInString(text) <= characters {
		return text
	}
	return fmt.Sprintf("%.*s...", characters, text)
}
