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
SUITES  ?= controller agent runtimes

export PATH := $(PATH):$(KUBE)/bin

.PHONY: cluster e2e e2e-apps e2e-freeze e2e-many e2e-upgrade e2e-install e2e-long e2e-memory e2e-most-tenants e2e-operator e2e-outages e2e-sets e2e-templates e2e-tenants e2e-tutorial e2e-vm e2e-vm-long native-image

WHOLE_LAB     := lab native-image $(CLUSTER) $(TRAEFIK)/fetched $(PROM)/fetched
WHOLE_LAB_BIN := $(PROM)/bin:$(CLUSTER_BIN):$(TRAEFIK)/bin

cluster: $(if $(ROOT),$(WHOLE_LAB)) ## Start a private cluster with PolyPod, a Gateway and Prometheus, and a shell in it (root)
	@go build -o $(TOOLS)/ ./test/cluster
	@POLYPOD_LAB_BIN=$(WHOLE_LAB_BIN) $(TOOLS)/cluster

e2e-tutorial: $(WHOLE_LAB) ## Run the README's first commands, and the tutorial's in "make cluster" (root)
	@test/run -tags e2e -count 1 $(TESTFLAGS) ./test/e2e/tutorial

e2e-operator: $(WHOLE_LAB) ## Steer a release with one namespace's rights, and fire the alerts in a real Prometheus (root, long)
	@POLYPOD_LAB_BIN=$(WHOLE_LAB_BIN) test/run -tags e2e,long -count 1 -run TestOperator $(TESTFLAGS) ./test/e2e/sets

e2e-install: lab $(CLUSTER) ## Release with what "make dist" writes, and with what is installed from a git clone (root, long)
	$(MAKE) dist ARCHES=$$(go env GOARCH) IMAGE=localhost/polypod PUSH= TRIMPATH=
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN) test/run -tags e2e,long -count 1 $(TESTFLAGS) ./test/e2e/install

e2e: lab native-image $(CLUSTER) ## Test on a real cluster, containerd 1.6 and a JVM (root)
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN) test/run -tags e2e -count 1 $(TESTFLAGS) $(addprefix ./test/e2e/,$(SUITES))

# Its eight releases at once keep two cores busy, so run nothing beside it.
e2e-sets: lab native-image $(CLUSTER) $(TRAEFIK)/fetched ## Release PolyPodSets on two nodes, through a real Gateway (root)
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN):$(TRAEFIK)/bin test/run -tags e2e -count 1 -run TestSets $(TESTFLAGS) ./test/e2e/sets

e2e-templates: lab native-image $(CLUSTER) $(TRAEFIK)/fetched ## Convert a Deployment, and run all sorts of templates under a cluster's policies (root)
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN):$(TRAEFIK)/bin test/run -tags e2e -count 1 -run TestAnyDeployment $(TESTFLAGS) ./test/e2e/sets

e2e-freeze: lab native-image $(CLUSTER) ## Restart the agent while containers are being stopped, and see that the node keeps working (root)
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN) test/run -tags e2e -count 1 -run TestNodeKeepsWorking $(TESTFLAGS) ./test/e2e/sets

long_set_test = POLYPOD_LAB_BIN=$(CLUSTER_BIN):$(TRAEFIK)/bin test/run -tags e2e,long -count 1 -run $(1) $(TESTFLAGS) ./test/e2e/sets

e2e-upgrade: lab native-image $(CLUSTER) $(TRAEFIK)/fetched $(RELEASED)/$(RELEASED_COMMIT) ## Upgrade from the last release in mid-release, and end its anchors (root, long)
	@$(call long_set_test,TestUpgrade)

e2e-many: lab native-image $(CLUSTER) ## Delete 40 sets at once on busy nodes (root, long)
	@$(call long_set_test,TestManySetsEndAtOnce)

e2e-tenants: $(WHOLE_LAB) ## Move tenants, and check and roll back releases, with a real Gateway and Prometheus (root, long)
	@POLYPOD_LAB_BIN=$(WHOLE_LAB_BIN) test/run -tags e2e,long -count 1 -run TestTenantsAndChecks $(TESTFLAGS) ./test/e2e/sets

e2e-most-tenants: lab native-image $(CLUSTER) $(TRAEFIK)/fetched ## Release a set of 1,000 tenants through a real Gateway (root, long)
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN):$(TRAEFIK)/bin test/run -tags e2e,long -count 1 -run TestMostTenants $(TESTFLAGS) ./test/e2e/sets

e2e-outages: lab native-image $(CLUSTER) $(TRAEFIK)/fetched $(TOOLS)/metrics-server ## Drain, kill and autoscale in mid-release, on three nodes (root, long)
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN):$(TRAEFIK)/bin test/run -tags e2e,long -count 1 -run TestOutages $(TESTFLAGS) ./test/e2e/sets

e2e-memory: lab native-image $(CLUSTER) $(TRAEFIK)/fetched $(APPS)/fetched ## Release Node.js, Flask and a JVM that keep their memory, as sets (root, long)
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN):$(TRAEFIK)/bin:$(APPS)/bin test/run -tags e2e,long -count 1 -run TestKeptMemory $(TESTFLAGS) ./test/e2e/sets

e2e-apps: lab native-image $(CLUSTER) $(APPS)/fetched ## Release Node.js and Flask services in tight budgets (root, long)
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN):$(APPS)/bin test/run -tags e2e -count 1 $(TESTFLAGS) ./test/e2e/applications

# Each of these tests starts a cluster, and one run has room for one.
long_test = POLYPOD_LAB_BIN=$(CLUSTER_BIN) test/run -tags e2e,long -count 1 -run $(1) $(TESTFLAGS) ./test/e2e/controller

e2e-long: lab native-image $(CLUSTER) $(RELEASED)/$(RELEASED_COMMIT) ## Revert, restore, drain and upgrade lone PolyPods, and lose nodes (root, long)
	@$(call long_test,TestLongReleases)
	@$(call long_test,TestLongUpgrades)

$(RELEASED)/$(RELEASED_COMMIT):
	rm -rf $(RELEASED) && mkdir -p $(RELEASED)
	git archive $(RELEASED_COMMIT) | tar -x -C $(RELEASED)
	$(MAKE) -C $(RELEASED) image ARCHES=$$(go env GOARCH) IMAGE=localhost/released VERSION=$(RELEASED_COMMIT) PUSH= TRIMPATH=
	touch $@

# Emulation is slow, so the VM runs those tests of test/node that reach the
# kernel or systemd, and some of them only in e2e-vm-long. VM_TESTS=. runs them all.
VM_TESTS ?= \
	StepGrows ShrinkBelowUsage CleanCache LentAndTakenBack LeavesNoThrottle FastAllocator KeptOpen OOMKillIs \
	MemoryQoS OOMGroup VolumeLeftovers
LONG_VM_TESTS := \
	RefusedStep AgentRestarts NonMembers WithoutTheAgent PapersOrder RollbackWhileDeferred MeasureIncludes ChargingOutlasts \
	ReturningUsers HotCache OnLoans LoansEnd OOMKillOf LargestSize RestartedContainer DeleteLeaves ComesOutOfPrivate \
	LimitsOutlive ChargingLibraries FollowsUsage HotMapped OddSize SwapAndCpuset
node_tests = node.test -test.v -test.run "$(subst $() ,|,$(strip $(1)))"
VM_COMMAND ?= $(call node_tests,$(VM_TESTS)) && static.test -test.v

e2e-vm: lab native-image $(CLUSTER) $(TOOLS)/grpcurl $(VM)/disk ## Test on cgroup v2 and systemd, in QEMU (root)
	rm -rf $(VM)/bin && mkdir $(VM)/bin
	go build -o $(VM)/bin/ ./test/demo
	go test -c -tags e2e -o $(VM)/bin/ ./test/node ./test/e2e/static ./test/e2e/systemd
	cp dist/images.tar $(KUBE)/bin/kubelet $(KUBE)/bin/runc $(KUBE)/lib/libseccomp.so.2 $(VM)/bin/
	cp -l $(addprefix $(KUBE)/bin/,etcd kube-apiserver kube-scheduler kube-controller-manager kubectl) $(addprefix $(DEBIAN)/usr/lib/cni/,ptp host-local loopback) $(VM)/bin/
	cp $$(command -v busybox) $(VM)/bin/ip
	test/vm/run '$(VM_COMMAND)'

e2e-vm-long: VM_COMMAND = demo && $(call node_tests,$(LONG_VM_TESTS)) && systemd.test -test.v
e2e-vm-long: e2e-vm ## Run the tests on cgroup v2 and systemd that e2e-vm leaves out (root, long)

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
