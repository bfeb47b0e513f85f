package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type resource struct {
	URN          string
	Dependencies []string
}

// graph has the children that each child depends on. They go by the suffixes of their names.
type graph map[string][]string

func childrenOf(resources []resource) graph {
	children := graph{}
	for _, r := range resources {
		child, ok := suffix(r.URN)
		if !ok {
			continue
		}
		var earlier []string
		for _, urn := range r.Dependencies {
			if name, ok := suffix(urn); ok {
				earlier = append(earlier, name)
			}
		}
		children[child] = slices.Compact(slices.Sorted(slices.Values(earlier)))
	}
	return children
}

// suffix reads the URN of a child of a Cluster whose own name has no hyphen.
func suffix(urn string) (name string, isChild bool) {
	_, name, _ = strings.Cut(urn[strings.LastIndex(urn, ":")+1:], "-")
	return name, strings.Contains(urn, "::eksready:index:Cluster$")
}

func (g graph) follows(later, earlier string) bool {
	return slices.ContainsFunc(g[later], func(next string) bool { return next == earlier || g.follows(next, earlier) })
}

// direct leaves out the dependencies that a longer path implies.
func (g graph) direct(child string) []string {
	return slices.DeleteFunc(slices.Clone(g[child]), func(earlier string) bool {
		return slices.ContainsFunc(g[child], func(other string) bool { return g.follows(other, earlier) })
	})
}

func (g graph) mermaid() string {
	var out strings.Builder
	out.WriteString("```mermaid\nflowchart TD\n")
	for _, child := range slices.Sorted(maps.Keys(g)) {
		for _, earlier := range g.direct(child) {
			fmt.Fprintf(&out, "    %s --> %s\n", node(earlier), node(child))
		}
	}
	return out.String() + "```\n"
}

func node(child string) string {
	if strings.HasPrefix(child, "barrier-") {
		return child + "{{" + child + "}}"
	}
	return child
}
