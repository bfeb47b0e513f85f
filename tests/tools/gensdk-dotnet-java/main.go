// Command gensdk-dotnet-java writes the .NET and Java SDKs for a schema.
//
// It is apart from gensdk because these two generators compile only against an earlier Pulumi.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"regexp"

	dotnet "github.com/pulumi/pulumi-dotnet/pulumi-language-dotnet/v3/codegen"
	"github.com/pulumi/pulumi-java/pkg/codegen/java"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const tool = "pulumi-eksready (make generate)"

type generator func(*schema.Package) (map[string][]byte, error)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: gensdk-dotnet-java SCHEMA FOLDER")
	}
	for language, generate := range map[string]generator{"dotnet": generateDotnet, "java": generateJava} {
		if err := writeSDK(os.Args[1], generate, filepath.Join(os.Args[2], language)); err != nil {
			log.Fatalf("generating the %s SDK: %v", language, err)
		}
	}
}

// generateJava writes sources and the plugin's version with no build files, as `pulumi package add` does, so that a
// project compiles them with its own.
func generateJava(pkg *schema.Package) (map[string][]byte, error) {
	const local, legacyBuildFiles = true, false
	return java.GeneratePackage(tool, pkg, nil, nil, local, legacyBuildFiles)
}

// generateDotnet leaves out the package's icon, which the generator would download.
func generateDotnet(pkg *schema.Package) (map[string][]byte, error) {
	pkg.LogoURL = "none:"
	http.DefaultClient.Transport = emptyAnswers{}
	files, err := dotnet.GeneratePackage(tool, pkg, nil, nil)
	delete(files, "logo.png")
	for name, content := range files {
		if filepath.Ext(name) == ".csproj" {
			files[name] = iconSettings.ReplaceAll(content, nil)
		}
	}
	return files, err
}

var iconSettings = regexp.MustCompile(
	`(?s) *<PackageIcon>.*?</PackageIcon>\n| *<ItemGroup>\s*<None Include="logo.png">.*?</ItemGroup>\n`)

type emptyAnswers struct{}

func (emptyAnswers) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func writeSDK(schemaPath string, generate generator, folder string) error {
	content, err := os.ReadFile(schemaPath)
	if err != nil {
		return err
	}
	var spec schema.PackageSpec
	if err := json.Unmarshal(content, &spec); err != nil {
		return err
	}
	pkg, err := schema.ImportSpec(spec, nil, schema.ValidationOptions{})
	if err != nil {
		return err
	}
	files, err := generate(pkg)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
