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
    - lll
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports run one way: see docs/architecture.md.
      rules:
        provider:
          files: ["**/provider/**"]
          deny:
            - pkg: github.com/eksready/pulumi-eksready/tests
              desc: the provider must not know the sandbox
        front-doors:
          files:
            - "**/provider/internal/**/*.go"
            - "!**/provider/internal/stub/**"
            - "!$test"
          deny:
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/component, desc: only the top of the provider or a test imports it}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/cli, desc: only the top of the provider or a test imports it}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/stub, desc: only the top of the provider or a test imports it}
        no-engine:
          files:
            - "**/provider/internal/cli/*.go"
            - "**/provider/internal/{addonversion,preflight,impact,readiness,canary,drain,roll,rollback,sweep,cleanup,manifest,apply,awsauth,authority,userdata,doctor,importer,handover}/*.go"
            - "**/provider/internal/{fate,ownership,spec,prop}/*.go"
            - "**/provider/internal/{compute,awsapi,kube,wait,policy}/*.go"
            - "**/provider/internal/{report,runstate}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/pulumi, desc: this must work with no Pulumi engine}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource, desc: this must work with no Pulumi engine}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/lifecycle, desc: this must work with no Pulumi engine}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/shape, desc: this must work with no Pulumi engine}
        shared-by-resources:
          files:
            - "**/provider/internal/resource/{owned,incluster}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/eks, desc: it is above this package}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/nodes, desc: it is above this package}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/iam, desc: it is above this package}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/ec2, desc: it is above this package}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/logs, desc: it is above this package}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/sqs, desc: it is above this package}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/kubernetes, desc: it is above this package}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/ordering, desc: it is above this package}
        resources:
          files:
            - "**/provider/internal/resource/{eks,nodes,iam,ec2,logs,sqs,kubernetes}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/eks, desc: only the ordering hooks use other resources}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/nodes, desc: only the ordering hooks use other resources}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/iam, desc: only the ordering hooks use other resources}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/ec2, desc: only the ordering hooks use other resources}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/logs, desc: only the ordering hooks use other resources}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/sqs, desc: only the ordering hooks use other resources}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/kubernetes, desc: only the ordering hooks use other resources}
            - {pkg: github.com/eksready/pulumi-eksready/provider/internal/resource/ordering, desc: only the ordering hooks use other resources}
        clients:
          list-mode: lax
          files:
            - "**/provider/internal/{compute,awsapi,kube,wait,policy}/*.go"
            - "!$test"
          deny: &internal
            - pkg: github.com/eksready/pulumi-eksready/provider/internal
              desc: it is not below this floor
          allow:
            - github.com/eksready/pulumi-eksready/provider/internal/awsapi
            - github.com/eksready/pulumi-eksready/provider/internal/wait
            - github.com/eksready/pulumi-eksready/provider/internal/spec
            - github.com/eksready/pulumi-eksready/provider/internal/prop
            - github.com/eksready/pulumi-eksready/provider/internal/report
        rules:
          list-mode: lax
          files:
            - "**/provider/internal/{fate,ownership,spec}/*.go"
            - "!$test"
          deny: *internal
          allow:
            - github.com/eksready/pulumi-eksready/provider/internal/policy
            - github.com/eksready/pulumi-eksready/provider/internal/prop
        rules-are-pure:
          files:
            - "**/provider/internal/{fate,ownership,spec}/*.go"
            - "!$test"
          list-mode: lax
          allow: [github.com/aws/aws-sdk-go-v2/service/eks/types]
          deny:
            - {pkg: github.com/aws/aws-sdk-go-v2/service, desc: a rule makes no call}
            - {pkg: k8s.io/client-go, desc: a rule makes no call}
        framework:
          list-mode: lax
          files:
            - "**/provider/internal/{lifecycle,shape,runstate}/*.go"
            - "!$test"
          deny: *internal
          allow:
            - github.com/eksready/pulumi-eksready/provider/internal/shape
            - github.com/eksready/pulumi-eksready/provider/internal/runstate
            - github.com/eksready/pulumi-eksready/provider/internal/compute
            - github.com/eksready/pulumi-eksready/provider/internal/manifest
            - github.com/eksready/pulumi-eksready/provider/internal/impact
            - github.com/eksready/pulumi-eksready/provider/internal/awsapi
            - github.com/eksready/pulumi-eksready/provider/internal/wait
            - github.com/eksready/pulumi-eksready/provider/internal/fate
            - github.com/eksready/pulumi-eksready/provider/internal/ownership
            - github.com/eksready/pulumi-eksready/provider/internal/spec
            - github.com/eksready/pulumi-eksready/provider/internal/prop
            - github.com/eksready/pulumi-eksready/provider/internal/report
        foundations:
          list-mode: lax
          files:
            - "**/provider/internal/{prop,report}/*.go"
            - "!$test"
          deny: *internal
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Neither a link nor a struct tag can be broken.
      - linters: [lll]
        source: '^\s*// https://\S+$|`json:"[^`]*`$'
      # EKS has deprecated the list of resources to encrypt, but every client still sends it.
      - path: control_plane_update.go
        text: "SA1019: .*Resources"

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
