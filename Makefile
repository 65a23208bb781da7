# "make help" lists the targets. Tools go into .cache/bin, once: micromamba
# fetches those that conda-forge has, and the rest are built from tools/.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -X github.com/polypod/polypod/internal/version.release=$(VERSION)
TOOLS   := $(CURDIR)/.cache/bin
ROOT    := $(filter 0,$(shell id -u))

# RACE=1 puts the race detector in the agent that the tests run, and in the tests of these packages,
# whose goroutines share memory. It would slow the others tenfold.
CONCURRENT := controller $(addprefix controller/internal/,admission background cluster handover kube monitor node prometheus) \
	agent $(addprefix agent/internal/,charge engine engine/simulation memlimit sampler stops) \
	api/client cgroup cli cri internal/hold smaps
LAB_BIN    := $(if $(RACE),$(CURDIR)/.cache/race:)$(CURDIR)/bin:$(TOOLS)

# The tests of these packages spend much of their time waiting, so they start first, and the others run beside them.
SLOWEST      := test/node test/chaos
packages_but  = $(filter-out $(addprefix %/polypod/,$(1)),$(shell go list ./...))

# One setting for all that can have it, so that each package is compiled once.
export CGO_ENABLED := 0
export PATH := $(TOOLS):$(PATH)
export POLYPOD_LAB_BIN := $(LAB_BIN)

.DEFAULT_GOAL := build
# gRPC's tracing uses templates, which keep the linker from dropping any method. The agent is on
# every node, and is a quarter smaller without.
AGENT    := -tags grpcnotrace ./cmd/polypod-agent
COMMANDS := ./cmd/polypod ./cmd/polypod-anchor ./cmd/polypod-controller
# kubectl finds a plugin, and its completion, by these names.
PLUGIN_LINKS := kubectl-polypod kubectl_complete-polypod
link_plugin   = for name in $(PLUGIN_LINKS); do ln -sf polypod $(1)/$$name || exit; done
BINDIR       ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)

.PHONY: help build install lab demo test verify lint fresh generate clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-20s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build the commands into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ $(COMMANDS)
	go build -ldflags '$(LDFLAGS)' -o bin/ $(AGENT)
	@$(call link_plugin,bin)

install: ## Install polypod, and "kubectl polypod", into Go's bin directory or BINDIR
	go build -ldflags '$(LDFLAGS)' -o '$(BINDIR)/' ./cmd/polypod
	@$(call link_plugin,'$(BINDIR)')
	@echo "Installed in $(BINDIR), which must be on your PATH."

demo: $(if $(ROOT),lab) ## Move 18 users between two real containers (root)
	@go build -o $(TOOLS)/ ./test/demo
	@$(TOOLS)/demo

test: $(if $(ROOT),lab) $(if $(shell command -v micromamba),$(CURDIR)/.cache/kube/fetched $(TOOLS)/grpcurl) ## Run the tests; without root, those that need none
	@test/run -p 3 $(TESTFLAGS) $(SLOWEST:%=./%) $(call packages_but,$(SLOWEST) $(if $(RACE),$(CONCURRENT)))
	$(if $(RACE),@CGO_ENABLED=1 test/run -p 3 -race $(TESTFLAGS) $(CONCURRENT:%=./%))

lab: build $(TOOLS)/containerd $(TOOLS)/runc
	go build -o $(TOOLS)/ ./test/workload
	CGO_ENABLED=1 go build -ldflags=-linkmode=external -o $(TOOLS)/ ./examples/shop
	$(if $(RACE),CGO_ENABLED=1 go build -race -o .cache/race/ ./cmd/polypod-agent)

# The linter's cache holds findings with the paths of the checkout that it ran in. In another checkout it could not
# open those files to apply its exclusions, so each checkout has a cache of its own.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint
lint: $(TOOLS)/golangci-lint ## Run go vet and golangci-lint
	go vet -tags e2e,long ./...
	golangci-lint run

generate: $(TOOLS)/buf $(TOOLS)/protoc-gen-go-grpc $(TOOLS)/controller-gen ## Regenerate code, manifests and the reference
	cd api && buf format -w && buf lint && buf generate
	controller-gen object crd:allowDangerousTypes=true paths=./api/v1alpha1 output:crd:dir=deploy/chart/crds
	@# An amount of CPU has no type; api/v1alpha1/spec.go says why.
	perl -0pi -e 's/ *x-kubernetes-int-or-string: true\n(?= *x-kubernetes-preserve-unknown-fields)//g' deploy/chart/crds/*.yaml
	$(MAKE) manifests build
	go run ./docs/generate
	go mod tidy

verify: lint fresh ## Lint, and check that generated files are fresh

fresh:
	@test/fresh $(MAKE) generate

clean: ## Remove all that was built
	rm -rf bin dist .cache

include $(wildcard test/*.mk deploy/*.mk bench/*.mk)

# $(call tool,PROGRAM,MODULE,ENVIRONMENT,FLAGS)
define tool
$(TOOLS)/$(1): tools/$(2)/go.mod
	cd tools/$(2) && $(3) go build $(4) -o $(TOOLS)/ tool
	@touch $$@
endef
$(eval $(call tool,containerd,containerd,,-tags no_btrfs))
$(eval $(call tool,runc,runc,CGO_ENABLED=1))
$(eval $(call tool,protoc-gen-go-grpc,proto))
$(eval $(call tool,controller-gen,crd))
$(eval $(call tool,apidiff,apidiff))
$(eval $(call tool,metrics-server,metrics-server))

# $(call fetched_tool,PROGRAM,VERSION)
define fetched_tool
$(CURDIR)/.cache/$(1)-$(2)/fetched:
	test/fetch conda $$(@D) $(1)=$(2)
$(TOOLS)/$(1): $(CURDIR)/.cache/$(1)-$(2)/fetched
	install -D $$(<D)/bin/$(1) $$@
endef
$(eval $(call fetched_tool,buf,1.66.0))
$(eval $(call fetched_tool,golangci-lint,2.12.2))
$(eval $(call fetched_tool,grpcurl,1.9.3))
