package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	linkTarget = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	heading    = regexp.MustCompile(`^#+ (.*)`)
	unslugged  = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors are those that GitHub gives the page's headings.
func (p page) anchors() map[string]bool {
	anchors := map[string]bool{}
	for _, line := range p.prose {
		if match := heading.FindStringSubmatch(line); match != nil {
			slug := strings.ReplaceAll(unslugged.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
			anchor := slug
			for repeat := 1; anchors[anchor]; repeat++ {
				anchor = fmt.Sprintf("%s-%d", slug, repeat)
			}
			anchors[anchor] = true
		}
	}
	return anchors
}

func TestLinksResolve(t *testing.T) {
	pages := allPages(t)
	anchors := map[string]map[string]bool{}
	for _, p := range pages {
		anchors[p.path] = p.anchors()
	}
	for _, p := range pages {
		for i, line := range p.prose {
			for _, match := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, "code"), -1) {
				if strings.Contains(match[1], "://") {
					continue
				}
				file, anchor, _ := strings.Cut(match[1], "#")
				path := p.path
				if file != "" {
					path = filepath.Join(filepath.Dir(p.path), file)
				}
				if _, err := os.Stat(path); err != nil {
					t.Errorf("%s: there is no file %s", p.place(i), file)
				} else if anchor != "" && !anchors[path][anchor] {
					t.Errorf("%s: %s has no heading #%s", p.place(i), filepath.Base(path), anchor)
				}
			}
		}
	}
}
