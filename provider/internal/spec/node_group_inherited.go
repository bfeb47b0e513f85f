package spec

import (
	"slices"
	"strings"

	"github.com/eksready/pulumi-eksready/provider/internal/prop"
)

// InheritedInputs are the parts of a Cluster's groups that came from nodeGroupDefaults, such as web.subnetIds. One that
// ends in a dot is a whole map or object, which tells it from a label whose key starts another's.
type InheritedInputs []string

// AddPart records a part of a group.
func (in *InheritedInputs) AddPart(key string, path prop.Path, hasParts bool) {
	entry := prop.Root.Key(key).Field(path).String()
	if hasParts {
		entry += "."
	}
	*in = append(*in, entry)
}

// Has reports whether a part of a group, such as nodeGroups.web.rootVolume, came from nodeGroupDefaults as a whole.
func (in InheritedInputs) Has(path prop.Path) bool {
	return in.covers(strings.TrimPrefix(path.String(), prop.NodeGroups.String()+"."))
}

func (in InheritedInputs) covers(path string) bool {
	return slices.ContainsFunc(in, func(entry string) bool {
		if strings.HasSuffix(entry, ".") {
			return strings.HasPrefix(path+".", entry)
		}
		return path == entry || strings.HasPrefix(path, entry+"[") || strings.HasPrefix(path, entry+" (")
	})
}

// AsWritten moves the problems of inherited values to nodeGroupDefaults. Groups that share one are named together.
func (in InheritedInputs) AsWritten(problems prop.Problems) (moved prop.Problems) {
	groups := map[prop.Problem][]string{}
	for _, problem := range problems {
		path, ofGroup := strings.CutPrefix(problem.Path, prop.NodeGroups.String()+".")
		if ofGroup && in.covers(path) {
			key, inside, _ := strings.Cut(path, ".")
			problem.Path = prop.NodeGroupDefaults.Key(inside).String()
			if groups[problem] = append(groups[problem], key); len(groups[problem]) > 1 {
				continue
			}
		}
		moved = append(moved, problem)
	}
	for i, problem := range moved {
		switch keys := slices.Compact(groups[problem]); {
		case len(keys) == 1:
			moved[i].Reason = "for group " + keys[0] + ": " + problem.Reason
		case len(keys) > 1:
			moved[i].Reason = "for groups " + strings.Join(keys, ", ") + ": " + problem.Reason
		}
	}
	return moved
}
