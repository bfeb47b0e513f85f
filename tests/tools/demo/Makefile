# The steps of `make demo`, which runs them side by side from the repository's root, so that fetching overlaps compiling.
SHELL := bash

# The demo has a bin folder of its own, so that its unoptimized plugin is never installed or measured.
DEMO := $(CURDIR)/bin/demo
STEP := tests/tools/demo/step
INSTALL := tests/tools/install
export EKSREADY_TOOLS := $(DEMO)/tools
export DEMO_LOGS := $(DEMO)/logs
# After `make build`, Go's cache has the optimized packages, and using those is quicker still.
export EKSREADY_UNOPTIMIZED := $(if $(wildcard bin/eks-sandbox),,1)
STARTED := $(shell date +%s)

.PHONY: run start plugin sandbox pulumi-source pulumi kubernetes aws example

run: sandbox pulumi kubernetes aws example
	@cd "$(DEMO)/example" && ../eks-sandbox run -- "$(CURDIR)/tests/tools/demo/run"
	@printf '%5d s  In all. The cluster is gone, and nothing is left. The logs are in bin/demo/logs\n' \
		$$(($$(date +%s) - $(STARTED)))

start:
	@rm -rf "$(DEMO_LOGS)" "$(DEMO)/example"
ifeq ($(wildcard bin/demo/eks-sandbox bin/eks-sandbox),)
	@echo "On two cores, the first run takes about 4 minutes if pulumi is installed, and 6 if it is not."
	@command -v micromamba mamba conda >/dev/null || \
		echo "It also compiles Kubernetes, for 12 minutes more. With micromamba, mamba or conda, it would fetch that."
endif

# The Go programs share most of their packages. Built one after another, each finds those already compiled.
plugin: start
	@$(STEP) "Build the plugin" packaging/build-plugin "$(DEMO)"

sandbox: plugin
	@$(STEP) "Build the sandbox" tests/tools/build-sandbox "$(DEMO)"

pulumi: plugin pulumi-source
	@$(STEP) "Find or build Pulumi" $(INSTALL) pulumi-nodejs

pulumi-source: start
	@$(STEP) "Fetch Pulumi's source, if it is needed" $(INSTALL) pulumi-source

kubernetes: start
	@$(STEP) "Fetch or build Kubernetes" $(INSTALL) kubernetes

aws: start
	@$(STEP) "Fetch the sandbox's AWS services" $(INSTALL) moto iam-data

example: start
	@$(STEP) "Install the example's packages" tests/tools/stage-example examples/basic/typescript "$(DEMO)/example"
