package docs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// writeBlocks gives each block in one of the languages a file, named by layout after its page and line. Blank lines
// go before the code, so that a compiler's line numbers are the page's.
func writeBlocks(t *testing.T, dir, layout string, languages ...string) (files []string) {
	t.Helper()
	for _, p := range allPages(t) {
		stem := strings.ReplaceAll(strings.TrimSuffix(filepath.Base(p.path), ".md"), "-", "_")
		for _, b := range p.blocks {
			if !slices.Contains(languages, b.language) {
				continue
			}
			// The prefix keeps Go from ignoring _index.
			file := fmt.Sprintf(layout, fmt.Sprintf("page_%s_%d", stem, b.line))
			path := filepath.Join(dir, file)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("\n", b.line)+b.code), 0o600))
			files = append(files, file)
		}
	}
	require.NotEmpty(t, files, "no page has a block in %v", languages)
	return files
}

func run(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s:\n%s", filepath.Base(program), output)
}

// stage readies the linters, and gives a folder with the dependencies of the basic example.
func stage(t *testing.T, language, linters string) string {
	t.Helper()
	dir := t.TempDir()
	run(t, dir, repoPath(t, "tests/tools/install"), linters)
	run(t, dir, repoPath(t, "tests/tools/stage-example"), repoPath(t, "examples/basic", language), dir)
	return dir
}

func TestTypeScriptBlocksCompile(t *testing.T) {
	t.Parallel()
	dir := stage(t, "typescript", "node-linters")
	files := writeBlocks(t, dir, "%s.ts", "ts", "typescript")
	// A js block holds some inputs of a Cluster. What goes around it adds no line before it.
	const cluster = `import { Cluster } from "@eksready/pulumi-eksready"; new Cluster("prod", {%s});`
	for _, file := range writeBlocks(t, dir, "%s.ts", "js") {
		path := filepath.Join(dir, file)
		inputs, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, cluster, inputs), 0o600))
		files = append(files, file)
	}
	// Without moduleDetection, blocks that import nothing would share one scope.
	flags := strings.Fields("--strict --noEmit --skipLibCheck --target es2022 --module node16 --moduleDetection force")
	require.NoError(t, os.Remove(filepath.Join(dir, "tsconfig.json")))
	run(t, dir, repoPath(t, "bin/tools/tsc"), append(flags, files...)...)
}

func TestPythonBlocksCompile(t *testing.T) {
	t.Parallel()
	dir := stage(t, "python", "python-linters")
	files := writeBlocks(t, dir, "%s.py", "py", "python")
	// mypy's cache is good only while the environment's path stays the same.
	venv, err := filepath.EvalSymlinks(filepath.Join(dir, "venv"))
	require.NoError(t, err)
	python := filepath.Join(venv, "bin/python")
	flags := []string{"--strict", "--cache-dir", repoPath(t, "bin/mypy-docs"), "--python-executable", python}
	run(t, dir, repoPath(t, "bin/tools/mypy"), append(flags, files...)...)
}

func TestGoBlocksCompile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeBlocks(t, dir, "%s/block.go", "go")
	// A workspace, since a block may import the SDK or the sandbox.
	run(t, dir, "go", "mod", "init", "blocks")
	run(t, dir, "go", "work", "init", ".", repoPath(t, "sdk"), repoPath(t, "tests"))
	run(t, dir, "go", "vet", "./...")
}
