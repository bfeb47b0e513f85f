// The race detector has nothing to find here, and would cost one more build of the plugin.
//go:build !race

package provider_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestEveryWriteOfTheEKSAPIIsSentOrListed fails when a new SDK has an operation or a field that nobody has looked at.
// An operation is sent if the plugin's code calls it, and a field if that code sets it. A field of a type that several
// operations share counts for all of them.
func TestEveryWriteOfTheEKSAPIIsSentOrListed(t *testing.T) {
	unsent := unsentWrites(reflect.TypeFor[*eks.Client](), usedByThePlugin(t))
	listed := map[string]bool{}
	for reason, names := range notSent {
		for name := range strings.FieldsSeq(names) {
			assert.False(t, listed[name], "%s is listed twice", name)
			assert.Contains(t, unsent, name, "listed as %q, but it is sent, or is no longer in the SDK", reason)
			listed[name] = true
		}
	}
	for _, name := range unsent {
		assert.True(t, listed[name], "%s is not sent. Send it, or list it in notSent with a reason", name)
	}
}

// unsentWrites lists mutating operations by name, and fields as Type.Field. What lies below one is not listed.
func unsentWrites(client reflect.Type, used map[string]bool) []string {
	unsent, walked := map[string]bool{}, map[reflect.Type]bool{}
	var walk func(reflect.Type)
	walk = func(t reflect.Type) {
		for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()) {
			t = t.Elem()
		}
		if t.Kind() == reflect.Interface { // A union, whose members reflection cannot find.
			unsent[t.Name()] = true
		}
		if t.Kind() != reflect.Struct || walked[t] {
			return
		}
		walked[t] = true
		for field := range t.Fields() {
			if name := t.Name() + "." + field.Name; field.IsExported() && used[name] {
				walk(field.Type)
			} else if field.IsExported() && field.Name != "ClientRequestToken" { // The SDK fills that in.
				unsent[name] = true
			}
		}
	}
	for method := range client.Methods() {
		isOperation := method.Type.NumIn() > 2
		if !isOperation || strings.HasPrefix(method.Name, "Describe") || strings.HasPrefix(method.Name, "List") {
			continue
		} else if used[method.Name] {
			walk(method.Type.In(2))
		} else {
			unsent[method.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(unsent))
}

const eksPackage = "github.com/aws/aws-sdk-go-v2/service/eks"

func isOfEKS(path string) bool { return path == eksPackage || path == eksPackage+"/types" }

// usedByThePlugin type-checks the packages that the plugin is linked from, against what the compiler has cached of
// their imports. So neither tests nor stubs count.
func usedByThePlugin(t *testing.T) map[string]bool {
	type listedPackage struct {
		ImportPath, Dir, Export string
		GoFiles, Imports        []string
		Module                  struct{ Main bool }
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-export",
		"-json=ImportPath,Dir,Export,GoFiles,Imports,Module", ".", "./internal/cli")
	list.Stderr = os.Stderr
	output, err := list.Output()
	require.NoError(t, err)
	packages := map[string]listedPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var listed listedPackage
		require.NoError(t, decoder.Decode(&listed))
		packages[listed.ImportPath] = listed
	}
	positions, used := token.NewFileSet(), map[string]bool{}
	compiled := importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(packages[path].Export)
	})
	for path, listed := range packages {
		if !listed.Module.Main || !slices.ContainsFunc(listed.Imports, isOfEKS) {
			continue
		}
		var files []*ast.File
		for _, name := range listed.GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			files = append(files, file)
		}
		info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
		_, err := (&types.Config{Importer: compiled}).Check(path, positions, files, info)
		require.NoError(t, err)
		for _, file := range files {
			noteUses(file, info, used)
		}
	}
	return used
}

// noteUses adds the client's methods that a file calls, and the fields that it sets to anything but nil.
func noteUses(file *ast.File, info *types.Info, used map[string]bool) {
	set := func(owner ast.Expr, field string, value ast.Expr) {
		if name := eksTypeName(info.TypeOf(owner)); name != "" && !info.Types[value].IsNil() {
			used[name+"."+field] = true
		}
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if eksTypeName(info.TypeOf(node.X)) == "Client" {
				used[node.Sel.Name] = true
			}
		case *ast.CompositeLit:
			for _, element := range node.Elts {
				if pair, ok := element.(*ast.KeyValueExpr); ok {
					set(node, types.ExprString(pair.Key), pair.Value)
				}
			}
		case *ast.AssignStmt:
			for i, target := range node.Lhs {
				if field, ok := target.(*ast.SelectorExpr); ok {
					set(field.X, field.Sel.Name, node.Rhs[min(i, len(node.Rhs)-1)])
				}
			}
		}
	}
}

// eksTypeName is empty unless the type, or what it points to, is one of the EKS SDK.
func eksTypeName(t types.Type) string {
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil || !isOfEKS(named.Obj().Pkg().Path()) {
		return ""
	}
	return named.Obj().Name()
}

func TestTheWalkOfTheEKSAPIGoesAsDeepAsWhatIsSent(t *testing.T) {
	unsent := unsentWrites(reflect.TypeFor[*eks.Client](), map[string]bool{
		"CreateFargateProfile": true, "CreateFargateProfileInput.Selectors": true,
		"FargateProfileSelector.Labels": true,
	})
	assert.Subset(t, unsent, []string{
		"CreateCluster", "CreateFargateProfileInput.Subnets", "FargateProfileSelector.Namespace",
	})
	for _, name := range []string{
		"CreateFargateProfile", "FargateProfileSelector.Labels", "CreateClusterInput.Name",
		"DescribeCluster", "Options",
	} {
		assert.NotContains(t, unsent, name)
	}
}
