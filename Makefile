SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
# Each step already uses every core.
.NOTPARALLEL:

TOOLS := $(CURDIR)/bin/tools
INSTALL := tests/tools/install
GO_MODULES := . tests $(wildcard examples/*/go)
GENERATED := provider/internal/prop/names.go provider/internal/lifecycle/descriptions.json \
	schema.json sdk/go sdk/nodejs sdk/python sdk/dotnet sdk/java docs/reference.md

# The plugin archives of `make dist`: all, or some of packaging/platforms.txt. By default, this machine's.
PLATFORMS :=
DIST := dist
# Where `make install` puts the command. By default, bin under PULUMI_HOME or ~/.pulumi.
BINDIR :=
# How many sandboxes run at once. Each takes about half a core and 1 GB.
PARALLEL ?= 3
# More flags for `go test`, such as TESTFLAGS='-run TestExamples -v'.
TESTFLAGS ?=
# Flags for `make bench`, such as BENCHFLAGS='-only loop'.
BENCHFLAGS ?=
# How long `make fuzz` runs each target.
FUZZTIME ?= 30s
# Where `make govulncheck` gets its database, if not from the Go project: an https:// or file:// URL.
VULNDB ?=
# The packages of the Jobs and Rules floors, and the percentage of its statements that each one's own tests must run.
COVERED := addonversion impact preflight readiness canary drain roll rollback sweep cleanup manifest apply awsauth authority userdata doctor importer handover fate ownership spec
LEAST_COVERAGE := $(if $(TESTFLAGS),0,80)
# -vet=off: `make lint` runs it.
GO_TEST := go test -vet=off -timeout 60m $(TESTFLAGS)
# -count=1: Go's test cache does not see the programs in bin/.
SANDBOX_TEST := $(GO_TEST) -count=1 -parallel $(PARALLEL)
E2E_PACKAGES := ./e2e/... ./harness/... ./life/... ./docs/... ./permissions/... ./iamdata/... ./live/...

export CGO_ENABLED := 0
# Debug data is slow to compile, and is stripped anyway.
export GOFLAGS := -gcflags=all=-dwarf=false $(shell go env GOFLAGS)
# Cached findings hold absolute paths. Those of another checkout, once it is gone, would miss their nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/golangci-lint-cache
# These keep the tools and SDKs from calling anything outside this machine.
export AWS_EC2_METADATA_DISABLED := true
export CHECKPOINT_DISABLE := 1
export PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION := true
export PULUMI_DISABLE_REGISTRY_RESOLVE := true
export PULUMI_SKIP_UPDATE_CHECK := true

.PHONY: help build provider install dist sandbox demo generate check-generated generator \
	test test-unit test-race fuzz test-sandbox test-e2e test-long chaos test-aws bench pictures e2e-tools scenarios \
	lint lint-go lint-typescript lint-python govulncheck

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: provider sandbox ## Build the provider and the sandbox into bin/, with the tools that they need

provider:
	packaging/build-plugin bin

install: provider ## Put the plugin and the command eksready under PULUMI_HOME or ~/.pulumi
	@packaging/install-plugin "$(BINDIR)"

dist: ## Write the plugin archive, npm tarball and wheel to dist/; PLATFORMS=all for every archive
	@packaging/dist "$(DIST)" $(PLATFORMS)

sandbox:
	@$(INSTALL) pulumi language-hosts kubernetes moto iam-data
	tests/tools/build-sandbox bin

demo: ## Bring the example up on the sandbox, look at it and destroy it
	@$(MAKE) --no-print-directory --jobs --file tests/tools/demo/Makefile

generator:
	@$(INSTALL) pulumi gensdk-dotnet-java
	go build -C tests/tools/pulumi -ldflags "-s -w" -o $(TOOLS)/gensdk ./gensdk

# Two files of the provider come from its own source, and the rest from the provider that is built with them.
generate: generator ## Regenerate schema.json, sdk/, docs/reference.md and the provider's generated files
	go run ./provider/internal/generate . .
	$(MAKE) provider
	tests/tools/generate .
	go run -C tests ./docs/reference $(CURDIR)/schema.json $(CURDIR)/docs/reference.md

check-generated: generator provider ## Fail if anything that `make generate` writes is stale
	@rm -rf bin/generated
	go run ./provider/internal/generate . bin/generated
	tests/tools/generate bin/generated
	@mkdir -p bin/generated/docs
	go run -C tests ./docs/reference $(CURDIR)/bin/generated/schema.json $(CURDIR)/bin/generated/docs/reference.md
	@for path in $(GENERATED); do \
		diff -rq -x bin -x obj -x build -x node_modules -x __pycache__ -x '*.egg-info' $$path bin/generated/$$path || \
			{ echo "$$path is stale: run make generate" >&2; exit 1; }; \
	done

# -p 2: the sandbox's own tests mostly wait, so they and the small packages run beside the end-to-end tests.
test: test-unit test-race e2e-tools ## Run the unit, sandbox and end-to-end tests
	cd tests && $(SANDBOX_TEST) -p 2 $(E2E_PACKAGES) ./sandbox/...

test-unit: ## Run the provider's unit tests, and check their coverage
	$(GO_TEST) -cover ./... | tests/tools/check-coverage $(LEAST_COVERAGE) $(COVERED)

# Apart from test-unit, since it needs a C compiler and a second build of the AWS SDK, and takes half as long again.
test-race: ## Run the unit tests with the race detector
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO_TEST) -race ./...

fuzz: ## Run each fuzz target for FUZZTIME
	@for file in $$(git grep -l '^func Fuzz' -- provider); do \
		for target in $$(grep -o '^func Fuzz[A-Za-z0-9]*' $$file | cut -d ' ' -f 2); do \
			go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME); \
		done; \
	done

test-sandbox: build ## Test the sandbox itself
	@$(INSTALL) aws
	cd tests && $(SANDBOX_TEST) -p 1 ./sandbox/...

test-e2e: e2e-tools ## Run the provider under the real Pulumi CLI on the sandbox
	cd tests && $(SANDBOX_TEST) -p 1 $(E2E_PACKAGES)

test-long: e2e-tools ## Run the end-to-end tests with the campaigns that `make test` leaves out
	cd tests && EKSREADY_LONG=1 $(SANDBOX_TEST) -timeout 6h ./e2e/...

chaos: ## Interrupt up and destroy at every mutating AWS call, and run storms of faults
	$(MAKE) test-long TESTFLAGS='-run Chaos -v $(TESTFLAGS)'

test-aws: provider scenarios ## Run the core scenarios and the probes on a real account, after saying what it costs
	@$(INSTALL) pulumi language-hosts
	bin/test-aws

bench: e2e-tools ## Measure beside OpenTofu on the sandbox; not part of CI
	@# A copy, as users run: Linux maps the linker's own file in larger pieces, which count as resident.
	@install -m 755 bin/pulumi-resource-eksready bin/plugin.copy && mv bin/plugin.copy bin/pulumi-resource-eksready
	go run -C tests ./bench $(BENCHFLAGS)

pictures: e2e-tools ## Redraw the graph and the timeline in docs/ from a run on the sandbox
	tests/docs/draw-pictures

e2e-tools: build scenarios ## Prepare all that `go test ./e2e` needs
	@$(INSTALL) aws opentofu pulumi-kubernetes

scenarios:
	go build -C tests -ldflags "-s -w" -o $(TOOLS)/program-interpreter ./harness/interpreter
	go build -C tests -ldflags "-s -w" -o ../bin/test-aws ./live/cmd/test-aws

lint: lint-go lint-typescript lint-python ## Run every linter and type checker

lint-go:
	@$(INSTALL) golangci-lint
	for module in $(GO_MODULES); do (cd $$module && $(TOOLS)/golangci-lint run ./...); done
	cd tests/tools/pulumi && $(TOOLS)/golangci-lint run ./...
	cd tests/tools && test -z "$$(gofmt -l pulumi-kubernetes gensdk-dotnet-java)"
	go vet -C sdk ./...

lint-typescript:
	@$(INSTALL) node-linters
	$(TOOLS)/eslint --max-warnings 0 examples eslint.config.mjs
	@for example in examples/*/typescript; do \
		rm -rf bin/lint && tests/tools/stage-example $$example bin/lint; \
		echo "tsc --strict $$example" && $(TOOLS)/tsc --strict --noEmit --project bin/lint; \
	done

lint-python:
	@$(INSTALL) python-linters moto
	$(TOOLS)/ruff check .
	$(TOOLS)/ruff format --check .
	$(TOOLS)/mypy --strict --cache-dir bin/mypy --allow-untyped-calls \
		--python-executable "$$(dirname "$$(realpath $(TOOLS)/moto_server)")/python" tests/sandbox/moto/serve.py
	@for example in examples/*/python; do \
		rm -rf bin/lint && tests/tools/stage-example $$example bin/lint; \
		echo "mypy --strict $$example"; \
		$(TOOLS)/mypy --strict --cache-dir bin/mypy --python-executable bin/lint/venv/bin/python $$example; \
	done

govulncheck: ## Look for known vulnerabilities that the plugin or the Go SDK can reach; not part of CI
	@$(INSTALL) govulncheck
	for module in . sdk; do $(TOOLS)/govulncheck -C $$module $(if $(VULNDB),-db '$(VULNDB)') ./...; done
