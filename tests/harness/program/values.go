package program

// A value that is not plain data is an object with one of these keys.
const (
	RefKey     = "$ref"
	SecretKey  = "$secret"
	UnknownKey = "$unknown"
)

// Ref is an output of an earlier step, with a dependency on it. The path may go into the value:
// Ref("prod", "nodeGroups.system.name").
func Ref(name, path string) any {
	return Map{RefKey: []string{name, path}}
}

// Secret marks a value as secret.
func Secret(value any) any {
	return Map{SecretKey: value}
}

// Unknown is a value that previews do not know, like an output of a resource yet to be created.
func Unknown(value any) any {
	return Map{UnknownKey: value}
}
