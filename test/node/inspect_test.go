package node

import (
	"syscall"
	"testing"

	"github.com/polypod/polypod/test/lab"
)

func TestUninspectableContainerHoldsUpOnlyItsPolyPod(t *testing.T) {
	n, proxy := newProxiedNode(t)
	other := &node{Agent: n.Agent, t: t, runtime: n.runtime, name: "other", pods: map[string]*lab.Pod{}}
	for _, n := range []*node{n, other} {
		n.Apply(n.spec())
		n.run("blue", "green")
	}

	// The agent inspects a running container only once, so it has to start anew.
	n.Stop(syscall.SIGTERM)
	proxy.uninspectable.Store(n.pods["blue"].ContainerID, true)
	n.Start() // which waits for /readyz
	other.AwaitCondition(other.name, "Ready", true)
	other.move("one", "blue", "green", 2)
	other.wantUsers(2, 2)

	wantText(t, n.AwaitCondition(n.name, "Ready", false).GetMessage(), n.pods["blue"].ContainerID[:12], "the shim is broken")
	n.wantFailure(1, []string{"step", "begin", n.name, "--from", "blue", "--to", "green"}, "nothing was changed", "the shim is broken")

	proxy.uninspectable.Clear()
	n.AwaitCondition(n.name, "Ready", true)
	n.move("one", "blue", "green", 2)
	n.wantUsers(2, 2)
	n.wantUndisturbed()
}
