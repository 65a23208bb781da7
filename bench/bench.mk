.PHONY: bench bench-controller bench-manifests bench-once bench-release bench-sharing bench-tenants

# BENCH names the parts to run, as in BENCH="sampler heap". The default is all.
bench: lab $(CLUSTER) ## Measure what the agent costs, beside its peers (root)
	@go build -o $(TOOLS)/bench-cost ./bench/cost
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN) $(TOOLS)/bench-cost $(BENCH)

bench-controller: build $(KUBE)/fetched ## Measure the controller's requests and its scale, with simulated nodes (root)
	@go build -o $(TOOLS)/bench-controller ./bench/controller
	@KUBEBUILDER_ASSETS=$(KUBE)/bin $(TOOLS)/bench-controller $(BENCH)

# BENCH may name a service, after any flags, as in BENCH="-rounds 1 light".
bench-release: lab native-image $(CLUSTER) $(TRAEFIK)/fetched ## Compare a set's release with Deployments', and redraw docs/release.svg (root, long)
	@go build -o $(TOOLS)/ ./examples/cache && go build -o $(TOOLS)/bench-release ./bench/release
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN):$(TRAEFIK)/bin $(TOOLS)/bench-release $(if $(BENCH),$(BENCH),-chart docs/release.svg)

bench-sharing: lab ## Repeat the paper's experiment on shared memory, and redraw docs/sharing.svg (root)
	@go build -o $(TOOLS)/bench-sharing ./bench/sharing
	@$(TOOLS)/bench-sharing -json dist/sharing.json -chart docs/sharing.svg

bench-tenants: ## Time the planning of 10,000 tenants, and a decision about a set of 1,000
	@go test -run '^$$' -bench Tenants ./internal/plan ./controller/internal/set

bench-manifests: ## Compare the cost of convert and of plan for 1,000 applications with that for 100
	@go test -run '^$$' -bench 'Convert|PlanManifests' -benchtime 5x -count 5 ./cli

bench-once: ## Run each Go benchmark once, to see that it still works
	@go test -vet=off -run '^$$' -bench . -benchtime 1x $(sort $(dir $(shell grep -rl --include '*_test.go' --exclude-dir .cache '^func Benchmark' .)))
