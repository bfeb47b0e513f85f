package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func repoPath(t *testing.T, elements ...string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", filepath.Join(elements...)))
	require.NoError(t, err)
	return path
}

// page is a Markdown file, split into code and the rest.
type page struct {
	path string
	// prose has an empty line for each line of code, so that an index is still a line's number less one.
	prose  []string
	blocks []block
}

// block is fenced code. line is that of its opening fence.
type block struct {
	language, code string
	line           int
}

func (p page) place(index int) string { return fmt.Sprintf("%s:%d", filepath.Base(p.path), index+1) }

var fence = regexp.MustCompile("^( *)```(\\w*)")

func readPage(t *testing.T, path string) page {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	p := page{path: path, prose: strings.Split(string(text), "\n")}
	var open *block
	var indent string
	for i, line := range p.prose {
		switch match := fence.FindStringSubmatch(line); {
		case match != nil && open == nil:
			open, indent = &block{language: match[2], line: i + 1}, match[1]
		case match != nil:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.code += strings.TrimPrefix(line, indent) + "\n"
		default:
			continue
		}
		p.prose[i] = ""
	}
	require.Nil(t, open, "%s has a code block with no end", path)
	return p
}

func readPages(t *testing.T, patterns ...string) (pages []page) {
	t.Helper()
	for _, pattern := range patterns {
		paths, err := filepath.Glob(repoPath(t, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			pages = append(pages, readPage(t, path))
		}
	}
	return pages
}

func allPages(t *testing.T) []page { return readPages(t, "README.md", "docs/*.md") }

var codeSpan = regexp.MustCompile("`([^`]+)`")
