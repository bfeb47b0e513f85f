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
      # component -> resources -> {readiness, teardown, preflight} -> {awsapi, kube, wait}
      rules:
        provider:
          files: ["**/provider/**"]
          deny:
            - pkg: github.com/eksready/pulumi-eksready/tests
              desc: the provider must not know the sandbox
        resources:
          files: ["**/provider/internal/resources/**"]
          deny:
            - &component
              pkg: github.com/eksready/pulumi-eksready/provider/internal/component
              desc: components are the top layer
        decisions:
          files:
            - "**/provider/internal/readiness/**"
            - "**/provider/internal/teardown/**"
            - "**/provider/internal/preflight/**"
            - "**/provider/internal/manifest/**"
            - "**/provider/internal/userdata/**"
          deny:
            - *component
            - &resources
              pkg: github.com/eksready/pulumi-eksready/provider/internal/resources
              desc: only components may import resources
        clients:
          files:
            - "**/provider/internal/awsapi/**"
            - "**/provider/internal/kube/**"
            - "**/provider/internal/wait/**"
            - "**/provider/internal/policy/**"
          deny:
            - *component
            - *resources
            - pkg: github.com/eksready/pulumi-eksready/provider/internal/readiness
              desc: clients are the bottom layer
            - pkg: github.com/eksready/pulumi-eksready/provider/internal/teardown
              desc: clients are the bottom layer
            - pkg: github.com/eksready/pulumi-eksready/provider/internal/preflight
              desc: clients are the bottom layer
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
