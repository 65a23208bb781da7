KUBE    := $(CURDIR)/.cache/kube
DEBIAN  := $(CURDIR)/.cache/debian
VM      := .cache/vm
# A cluster's Pods need seccomp, which its runc has and the lab's own lacks.
CLUSTER := $(KUBE)/fetched $(DEBIAN)/fetched
CLUSTER_BIN := $(KUBE)/bin:$(LAB_BIN):$(DEBIAN)/usr/lib/cni:$(DEBIAN)/usr/bin
HELM    := $(if $(shell command -v helm),,$(KUBE)/fetched)
SUITES  ?= agent runtimes controller

export PATH := $(PATH):$(KUBE)/bin

.PHONY: e2e e2e-vm native-image

e2e: lab native-image $(CLUSTER) ## Test on a real cluster, containerd 1.6 and a JVM (root)
	@POLYPOD_LAB_BIN=$(CLUSTER_BIN) test/run -tags e2e -count 1 $(TESTFLAGS) $(addprefix ./test/e2e/,$(SUITES))

# Emulation is slow, so the VM runs those tests of test/node that reach the
# kernel or systemd. VM_TESTS=. runs them all.
VM_TESTS ?= \
	StepGrows RefusedStep AgentRestarts RestartedContainer NonMembers WithoutTheAgent PapersOrder DeleteLeaves \
	ShrinkBelowUsage CleanCache RollbackWhileDeferred ComesOutOfPrivate LimitsOutlive MeasureIncludes ChargingLibraries ChargingOutlasts \
	ReturningUsers FollowsUsage HotMapped LentAndTakenBack OddSize SwapAndCpuset LeavesNoThrottle FastAllocator
VM_COMMAND ?= demo && node.test -test.v -test.run "$(subst $() ,|,$(strip $(VM_TESTS)))" && static.test -test.v

e2e-vm: lab native-image $(CLUSTER) $(TOOLS)/grpcurl $(VM)/disk ## Test on cgroup v2 and systemd, in QEMU (root)
	rm -rf $(VM)/bin && mkdir $(VM)/bin
	go build -o $(VM)/bin/ ./test/demo
	go test -c -tags e2e -o $(VM)/bin/ ./test/node ./test/e2e/static
	cp dist/images.tar $(KUBE)/bin/kubelet $(KUBE)/bin/runc $(KUBE)/lib/libseccomp.so.2 $(VM)/bin/
	test/vm/run '$(VM_COMMAND)'

native-image:
	$(MAKE) image ARCHES=$$(go env GOARCH) IMAGE=localhost/polypod PUSH= TRIMPATH=

$(VM)/disk: test/vm/build test/vm/payload.service
	test/vm/build $(VM)

$(KUBE)/fetched:
	test/fetch conda $(KUBE) $(addsuffix =1.34.3,kubernetes-node kubernetes-server kubernetes-client) etcd runc kubernetes-helm coredns

$(DEBIAN)/fetched:
	test/fetch debian $(DEBIAN) containerd containernetworking-plugins prometheus
