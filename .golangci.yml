version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports run one way: see docs/architecture.md. Each layer lists what it may import of the provider.
      rules:
        provider:
          files: ["**/provider/**"]
          deny:
            - pkg: github.com/eksready/pulumi-eksready/tests
              desc: the provider must not know the sandbox
        resources:
          list-mode: lax
          files: ["**/provider/internal/resources/*.go", "!$test"]
          deny: &internal
            - pkg: github.com/eksready/pulumi-eksready/provider/internal
              desc: it is not below this layer
          allow:
            - github.com/eksready/pulumi-eksready/provider/internal/preflight
            - github.com/eksready/pulumi-eksready/provider/internal/readiness
            - github.com/eksready/pulumi-eksready/provider/internal/teardown
            - github.com/eksready/pulumi-eksready/provider/internal/manifest
            - github.com/eksready/pulumi-eksready/provider/internal/userdata
            - github.com/eksready/pulumi-eksready/provider/internal/lifecycle
            - github.com/eksready/pulumi-eksready/provider/internal/fate
            - github.com/eksready/pulumi-eksready/provider/internal/ownership
            - github.com/eksready/pulumi-eksready/provider/internal/awsapi
            - github.com/eksready/pulumi-eksready/provider/internal/kube
            - github.com/eksready/pulumi-eksready/provider/internal/wait
            - github.com/eksready/pulumi-eksready/provider/internal/policy
            - github.com/eksready/pulumi-eksready/provider/internal/spec
            - github.com/eksready/pulumi-eksready/provider/internal/shape
            - github.com/eksready/pulumi-eksready/provider/internal/report
        decisions:
          list-mode: lax
          files: ["**/provider/internal/{preflight,readiness,teardown,manifest,userdata}/*.go", "!$test"]
          deny: *internal
          allow:
            - github.com/eksready/pulumi-eksready/provider/internal/manifest
            - github.com/eksready/pulumi-eksready/provider/internal/userdata
            - github.com/eksready/pulumi-eksready/provider/internal/fate
            - github.com/eksready/pulumi-eksready/provider/internal/ownership
            - github.com/eksready/pulumi-eksready/provider/internal/awsapi
            - github.com/eksready/pulumi-eksready/provider/internal/kube
            - github.com/eksready/pulumi-eksready/provider/internal/wait
            - github.com/eksready/pulumi-eksready/provider/internal/policy
            - github.com/eksready/pulumi-eksready/provider/internal/spec
            - github.com/eksready/pulumi-eksready/provider/internal/shape
            - github.com/eksready/pulumi-eksready/provider/internal/report
        clients:
          list-mode: lax
          files: ["**/provider/internal/{lifecycle,awsapi,kube}/*.go", "!$test"]
          deny: *internal
          allow:
            - github.com/eksready/pulumi-eksready/provider/internal/fate
            - github.com/eksready/pulumi-eksready/provider/internal/ownership
            - github.com/eksready/pulumi-eksready/provider/internal/awsapi
            - github.com/eksready/pulumi-eksready/provider/internal/wait
            - github.com/eksready/pulumi-eksready/provider/internal/spec
            - github.com/eksready/pulumi-eksready/provider/internal/shape
            - github.com/eksready/pulumi-eksready/provider/internal/report
        pure-rules:
          list-mode: lax
          files: ["**/provider/internal/{fate,ownership}/*.go"]
          deny: *internal
        foundations:
          list-mode: lax
          files: ["**/provider/internal/{wait,policy,spec,shape,report}/*.go", "!$test"]
          deny: *internal
          allow:
            - github.com/eksready/pulumi-eksready/provider/internal/policy
            - github.com/eksready/pulumi-eksready/provider/internal/shape
            - github.com/eksready/pulumi-eksready/provider/internal/report
  exclusions:
    presets:
      - std-error-handling
    rules:
      # EKS has deprecated the list of resources to encrypt, but every client still sends it.
      - path: control_plane_update.go
        text: "SA1019: .*Resources"

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
