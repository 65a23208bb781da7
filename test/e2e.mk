KUBE    := $(CURDIR)/.cache/kube
DEBIAN  := $(CURDIR)/.cache/debian
APPS    := $(CURDIR)/.cache/apps
PROM    := $(CURDIR)/.cache/prometheus
TRAEFIK := $(CURDIR)/.cache/traefik
VM      := .cache/vm
# A cluster's Pods need seccomp, which its runc has and the lab's own lacks.
CLUSTER := $(KUBE)/fetched $(DEBIAN)/fetched
CLUSTER_BIN := $(KUBE)/bin:$(LAB_BIN):$(DEBIAN)/usr/lib/cni:$(DEBIAN)/usr/bin
HELM    := $(if $(shell command -v helm),,$(KUBE)/fetched)
RELEASED        := .cache/released
RELEASED_COMMIT := bd2791d

export PATH := $(PATH):$(KUBE)/bin

CLUSTER_LAB   := lab native-image $(CLUSTER)
GATEWAY_LAB   := $(CLUSTER_LAB) $(TRAEFIK)/fetched
WHOLE_LAB     := $(GATEWAY_LAB) $(PROM)/fetched
GATEWAY_BIN   := $(CLUSTER_BIN):$(TRAEFIK)/bin
WHOLE_LAB_BIN := $(PROM)/bin:$(GATEWAY_BIN)

# $(call e2e,PROGRAMS,PACKAGE,TESTS) runs tests of a package in test/e2e. One run has room for one cluster.
e2e = @POLYPOD_LAB_BIN=$(1) test/run -tags e2e,long -count 1 -run '$(3)' $(TESTFLAGS) ./test/e2e/$(2)

LONG_E2E := $(addprefix e2e-,long upgrade many tenants most-tenants operator outages comparison measured memory apps install vm-long)

.PHONY: cluster native-image test-programs vm-programs e2e $(addprefix e2e-,controller agent runtimes sets templates traffic freeze tutorial vm) $(LONG_E2E)

cluster: $(if $(ROOT),$(WHOLE_LAB)) ## Start a private cluster with PolyPod, a Gateway and Prometheus, and a shell in it (root)
	@go build -o $(TOOLS)/ ./test/cluster
	@POLYPOD_LAB_BIN=$(WHOLE_LAB_BIN) $(TOOLS)/cluster

e2e: e2e-controller e2e-agent e2e-runtimes ## Run the next three (root)

e2e-controller: $(CLUSTER_LAB) ## Release lone PolyPods on two nodes (root)
	$(call e2e,$(CLUSTER_BIN),controller,TestController)

e2e-agent: $(CLUSTER_LAB) ## Run the agent as a DaemonSet, with Pods that are written by hand (root)
	$(call e2e,$(CLUSTER_BIN),agent,.)

e2e-runtimes: lab $(CLUSTER) ## Migrate on containerd 1.6, and a JVM (root)
	$(call e2e,$(CLUSTER_BIN),runtimes,.)

e2e-sets: $(GATEWAY_LAB) ## Release PolyPodSets on two nodes, through a real Gateway, and then do as e2e-templates (root)
	$(call e2e,$(GATEWAY_BIN),sets,TestSets)

e2e-templates: $(GATEWAY_LAB) ## Convert a Deployment, and run all sorts of templates under a cluster's policies (root)
	$(call e2e,$(GATEWAY_BIN),sets,TestSets/templates)

e2e-traffic: $(GATEWAY_LAB) ## Release sets behind their users' Services, Ingresses and guarded routes, under kubectl and Helm (root)
	$(call e2e,$(GATEWAY_BIN),sets,TestTraffic)

e2e-freeze: $(CLUSTER_LAB) ## Restart the agent while containers are being stopped, and see that the node keeps working (root)
	$(call e2e,$(CLUSTER_BIN),sets,TestNodeKeepsWorking)

e2e-tutorial: $(WHOLE_LAB) ## Run the README's first commands, and the tutorial's in "make cluster" (root)
	$(call e2e,$(LAB_BIN),tutorial,.)

e2e-long: $(CLUSTER_LAB) $(RELEASED)/$(RELEASED_COMMIT) ## Revert, restore, drain and upgrade lone PolyPods, and lose nodes (root, long)
	$(call e2e,$(CLUSTER_BIN),controller,TestLongReleases)
	$(call e2e,$(CLUSTER_BIN),controller,TestLongUpgrades)

e2e-upgrade: $(GATEWAY_LAB) $(RELEASED)/$(RELEASED_COMMIT) ## Upgrade from the last release in mid-release (root, long)
	$(call e2e,$(GATEWAY_BIN),sets,TestUpgrade)

e2e-many: $(CLUSTER_LAB) ## Delete 40 sets at once on busy nodes (root, long)
	$(call e2e,$(CLUSTER_BIN),sets,TestManySetsEndAtOnce)

e2e-tenants: $(WHOLE_LAB) ## Move tenants, and check and roll back releases, with a real Gateway and Prometheus (root, long)
	$(call e2e,$(WHOLE_LAB_BIN),sets,TestTenantsAndChecks)

e2e-most-tenants: $(GATEWAY_LAB) ## Release a set of 1,000 tenants through a real Gateway (root, long)
	$(call e2e,$(GATEWAY_BIN),sets,TestMostTenants)

e2e-operator: $(WHOLE_LAB) ## Steer a release with one namespace's rights, and fire the alerts in a real Prometheus (root, long)
	$(call e2e,$(WHOLE_LAB_BIN),sets,TestOperator)

e2e-outages: $(GATEWAY_LAB) $(TOOLS)/metrics-server ## Drain, kill and autoscale in mid-release, on three nodes (root, long)
	$(call e2e,$(GATEWAY_BIN),sets,TestOutages)

e2e-comparison: $(CLUSTER_LAB) ## Have the cluster disrupt a Deployment and its sets alike, and compare how they fare (root, long)
	$(call e2e,$(CLUSTER_BIN),sets,TestComparison)

e2e-measured: $(GATEWAY_LAB) $(APPS)/fetched ## Release Node.js, Flask, a JVM and Go as measured sets, on full nodes too (root, long)
	go build -o $(TOOLS)/ ./examples/cache
	$(call e2e,$(GATEWAY_BIN):$(APPS)/bin,sets,TestMeasured)

e2e-memory: $(GATEWAY_LAB) $(APPS)/fetched ## Release Node.js, Flask and a JVM that keep their memory, as sets (root, long)
	$(call e2e,$(GATEWAY_BIN):$(APPS)/bin,sets,TestKeptMemory)

e2e-apps: $(CLUSTER_LAB) $(APPS)/fetched ## Release Node.js and Flask services in tight budgets (root, long)
	$(call e2e,$(CLUSTER_BIN):$(APPS)/bin,applications,.)

e2e-install: lab $(CLUSTER) ## Release with what "make dist" writes, and with what is installed from a git clone (root, long)
	$(MAKE) dist ARCHES=$$(go env GOARCH) IMAGE=localhost/polypod PUSH= TRIMPATH=
	$(call e2e,$(CLUSTER_BIN),install,.)

$(RELEASED)/$(RELEASED_COMMIT):
	rm -rf $(RELEASED) && mkdir -p $(RELEASED)
	git archive $(RELEASED_COMMIT) | tar -x -C $(RELEASED)
	$(MAKE) -C $(RELEASED) image ARCHES=$$(go env GOARCH) IMAGE=localhost/polypod VERSION=$(RELEASED_COMMIT) PUSH= TRIMPATH=
	touch $@

# Emulation is slow, so the VM runs only those tests of test/node that reach the kernel or systemd. e2e-vm has the few
# where cgroup v2 differs most: a shrink below usage kills there, and memory.high throttles. VM_TESTS=. runs them all.
VM_TESTS ?= CgroupTree ShrinkBelowUsage FastAllocator MemoryQoS
LONG_VM_TESTS := \
	StepGrows LeavesNoThrottle CleanCache LentAndTakenBack KeptOpen OOMKillIs OOMGroup VolumeLeftovers \
	RefusedStep AgentRestarts NonMembers WithoutTheAgent PapersOrder RollbackWhileDeferred MeasureIncludes ChargingOutlasts \
	ReturningUsers HotCache OnLoans LoansEnd OOMKillOf LargestSize RestartedContainer DeleteLeaves ComesOutOfPrivate \
	LimitsOutlive ChargingLibraries FollowsUsage HotMapped OddSize SwapAndCpuset \
	MeasuredRelease MeasuredMembers MeasuredLibraries RetiredVersion BudgetChanges
node_tests = node.test -test.v -test.run "$(subst $() ,|,$(strip $(1)))"
VM_COMMAND ?= $(call node_tests,$(VM_TESTS)) && static.test -test.v

e2e-vm: vm-programs ## Test on cgroup v2 and systemd, in QEMU (root)
	test/vm/run '$(VM_COMMAND)'

e2e-vm-long: vm-programs ## Run the tests on cgroup v2 and systemd that e2e-vm leaves out (root, long)
	go build -o $(VM)/bin/ ./test/demo
	go test -c -vet=off -tags e2e -o $(VM)/bin/ ./test/e2e/systemd
	cp -l $(addprefix $(KUBE)/bin/,etcd kube-apiserver kube-scheduler kube-controller-manager kubectl) $(VM)/bin/
	test/vm/run 'demo && $(call node_tests,$(LONG_VM_TESTS)) && systemd.test -test.v'

vm-programs: $(CLUSTER_LAB) $(TOOLS)/grpcurl $(VM)/disk
	@for name in $(VM_TESTS) $(LONG_VM_TESTS); do \
		grep -qrE "^func Test\w*$$name" test/node || { echo "test/node has no test that matches $$name" >&2; exit 1; }; \
	done
	rm -rf $(VM)/bin && mkdir $(VM)/bin
	go test -c -vet=off -tags e2e -o $(VM)/bin/ ./test/node ./test/e2e/static
	cp dist/images.tar $(KUBE)/bin/kubelet $(KUBE)/bin/runc $(KUBE)/lib/libseccomp.so.2 $(VM)/bin/
	cp -l $(addprefix $(DEBIAN)/usr/lib/cni/,ptp host-local loopback) $(VM)/bin/
	cp $$(command -v busybox) $(VM)/bin/ip

# All that the stages of .ci/run need, but for the VM's disk.
test-programs: $(WHOLE_LAB) $(TOOLS)/grpcurl

native-image:
	$(MAKE) image ARCHES=$$(go env GOARCH) IMAGE=localhost/polypod PUSH= TRIMPATH=

$(VM)/disk: test/vm/build test/vm/payload.service
	test/vm/build $(VM)

$(KUBE)/fetched:
	test/fetch conda $(KUBE) $(addsuffix =1.34.3,kubernetes-node kubernetes-server kubernetes-client) etcd runc kubernetes-helm coredns

$(APPS)/fetched:
	test/fetch conda $(APPS) nodejs=20 python=3.11 flask=3 gunicorn=25

$(DEBIAN)/fetched:
	test/fetch debian $(DEBIAN) containerd containernetworking-plugins prometheus

$(TRAEFIK)/fetched:
	test/fetch conda $(TRAEFIK) traefik=3.7.1

# Debian's build cannot discover the Pods of a cluster.
$(PROM)/fetched:
	test/fetch conda $(PROM) prometheus=2.34
