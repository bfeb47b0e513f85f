package harness

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Language is one that `eksready import` prints.
type Language string

// The languages.
const (
	TypeScript Language = "typescript"
	Python     Language = "python"
	Go         Language = "go"
	YAML       Language = "yaml"
)

// Languages lists them all.
func Languages() []Language { return []Language{TypeScript, Python, Go, YAML} }

// File is where a project keeps its program.
func (l Language) File() string {
	return map[Language]string{TypeScript: "index.ts", Python: "__main__.py", Go: "main.go", YAML: "Pulumi.yaml"}[l]
}

// SourceStack is a stack whose program is a text in a language, against this checkout's SDK.
type SourceStack struct {
	*Stack
	language Language
}

// NewSourceStack makes a stack that runs the source as it is.
func (a *Account) NewSourceStack(t testing.TB, language Language, source string) SourceStack {
	t.Helper()
	stack := SourceStack{a.emptyStack(t).WithEnv("PULUMI_NODEJS_TRANSPILE_ONLY=true"), language}
	example := RepoPath("examples", "basic", string(language))
	switch language {
	case TypeScript, Python:
		Run(t, stack.dir, RepoPath("tests/tools/stage-example"), example, stack.dir)
	case Go:
		stack.WriteFile(t, "Pulumi.yaml", "name: basic\nruntime: {name: go, options: {binary: ./program}}\n")
		for _, name := range []string{"go.mod", "go.sum"} {
			content, err := os.ReadFile(filepath.Join(example, name))
			require.NoError(t, err)
			stack.WriteFile(t, name, string(content))
		}
		Run(t, stack.dir, "go", "mod", "edit", "-replace", "github.com/eksready/pulumi-eksready/sdk="+RepoPath("sdk"))
	}
	stack.SetSource(t, source)
	stack.initialize(t)
	return stack
}

// SetSource replaces the program that later commands run.
func (s SourceStack) SetSource(t testing.TB, source string) {
	t.Helper()
	s.WriteFile(t, s.language.File(), source)
	if s.language == Go { // Linked once here, rather than by every pulumi command.
		Run(t, s.dir, "go", "build", "-ldflags", "-s -w", "-o", "program", ".")
	}
}

// CheckTypes runs the language's own checker in its strictest mode. The engine checks a YAML program on every run.
func (s SourceStack) CheckTypes(t testing.TB) {
	t.Helper()
	switch s.language {
	case TypeScript:
		Run(t, s.dir, RepoPath("tests/tools/install"), "node-linters")
		Run(t, s.dir, Tool("tsc"), "--strict", "--noEmit", "--project", ".")
	case Python:
		Run(t, s.dir, RepoPath("tests/tools/install"), "python-linters")
		Run(t, s.dir, Tool("mypy"), "--strict", "--cache-dir", RepoPath("bin", "mypy"),
			"--python-executable", "venv/bin/python", Python.File())
	case Go:
		require.Empty(t, Run(t, s.dir, "gofmt", "-d", Go.File()))
	}
}
