package lifecycle

import (
	"encoding/json"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

// renameForCSharp gives another name there to each property that is called as its class is, which C# forbids.
func renameForCSharp(pkg schema.PackageSpec) {
	rename := func(token string, properties map[string]schema.PropertySpec) {
		for name, property := range properties {
			if member := strings.ToUpper(name[:1]) + name[1:]; Token(member) == token {
				settings, _ := json.Marshal(map[string]string{"name": member + "Value"}) // Strings always encode.
				property.Language = map[string]schema.RawMessage{"csharp": settings}
				properties[name] = property
			}
		}
	}
	for token, resource := range pkg.Resources {
		rename(token, resource.InputProperties)
		rename(token, resource.Properties)
	}
	for token, object := range pkg.Types {
		rename(token, object.Properties)
	}
}
