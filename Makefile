# "make help" lists the targets. Tools are built from the modules in tools/
# into .cache/bin, once.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -X github.com/polypod/polypod/internal/version.release=$(VERSION)
TOOLS   := $(CURDIR)/.cache/bin
ROOT    := $(filter 0,$(shell id -u))

# RACE=1 puts the race detector in the tests, and in the agent that they run.
RACE_FLAG := $(if $(RACE),-race)
LAB_BIN   := $(if $(RACE),$(CURDIR)/.cache/race:)$(CURDIR)/bin:$(TOOLS)

# One setting for all that can have it, so that each package is compiled once.
export CGO_ENABLED := 0
export PATH := $(TOOLS):$(PATH)
export POLYPOD_LAB_BIN := $(LAB_BIN)

.DEFAULT_GOAL := build
.PHONY: help build lab demo test verify lint generate clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build the commands into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

demo: $(if $(ROOT),lab) ## Move 18 users between two real containers (root)
	@go build -o $(TOOLS)/ ./test/demo
	@$(TOOLS)/demo

test: $(if $(ROOT),lab $(TOOLS)/grpcurl) $(if $(shell command -v micromamba),$(CURDIR)/.cache/kube/fetched) ## Run the tests; without root, those that need none
	@CGO_ENABLED=$(if $(RACE),1,0) test/run $(RACE_FLAG) $(TESTFLAGS) ./...

lab: build $(TOOLS)/containerd $(TOOLS)/runc
	go build -o $(TOOLS)/ ./test/workload
	CGO_ENABLED=1 go build -ldflags=-linkmode=external -o $(TOOLS)/ ./examples/shop
	$(if $(RACE),CGO_ENABLED=1 go build -race -o .cache/race/ ./cmd/polypod-agent)

lint: $(TOOLS)/golangci-lint ## Run go vet and golangci-lint
	go vet -tags e2e,long ./...
	golangci-lint run

generate: $(TOOLS)/buf $(TOOLS)/controller-gen ## Regenerate code and manifests
	cd api && buf format -w && buf lint && buf generate
	controller-gen object crd paths=./api/v1alpha1 output:crd:dir=deploy/chart/crds
	$(MAKE) manifests
	go mod tidy

verify: lint ## Lint, and check that generated files are fresh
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
$(eval $(call tool,buf,proto))
$(eval $(call tool,controller-gen,crd))
$(eval $(call tool,grpcurl,grpcurl))
$(eval $(call tool,golangci-lint,lint))
$(eval $(call tool,apidiff,apidiff))
