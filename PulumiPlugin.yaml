# With this, Pulumi builds the plugin from main.go when a project names a checkout or a git URL of this repository.
runtime: go
requiredPulumiVersion: ">=3.231.0"
