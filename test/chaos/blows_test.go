package chaos

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/polypod/polypod/test/lab"
)

// planBlows returns the blow, or nil, for each of the run's calls.
func (r *run) planBlows() []func() {
	var blows []func()
	add := func(n int, blow func()) {
		for range n {
			blows = append(blows, blow)
		}
	}
	add(*kills-*kills/5, r.killAgent)
	add(*kills/5, r.killAgentAndMember)
	add(*kills/5, r.restartRuntime)
	add(*kills*3/10, func() { r.killMember(func(*lab.Pod) {}) })
	if len(blows) > 2**steps {
		r.t.Fatalf("%d blows need at least %d steps", len(blows), (len(blows)+1)/2)
	}
	add(2**steps-len(blows), nil)
	r.dice.Shuffle(len(blows), func(i, j int) { blows[i], blows[j] = blows[j], blows[i] })
	return blows
}

func (r *run) killAgent() {
	r.tally["agent kills"]++
	r.agent.Stop(syscall.SIGKILL)
	r.agent.Start()
}

// killAgentAndMember has a member try to come back while there is no agent.
func (r *run) killAgentAndMember() {
	r.tally["agent kills"]++
	r.agent.Stop(syscall.SIGKILL)
	r.killMember(func(pod *lab.Pod) {
		if err := pod.Start(); !strings.Contains(fmt.Sprint(err), "required plugin") {
			r.t.Fatalf("with no agent, the start of %s gave %v", pod.Name, err)
		}
		r.agent.Start()
	})
}

func (r *run) restartRuntime() {
	r.tally["containerd restarts"]++
	r.runtime.Stop([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM}[r.dice.IntN(2)])
	r.runtime.Start()
}

// killMember kills a member and starts it again, as a kubelet would. Its users
// cannot be served meanwhile, so the load waits.
func (r *run) killMember(meanwhile func(*lab.Pod)) {
	r.tally["member kills"]++
	pod := r.shop.Pods[[]string{"blue", "green"}[r.dice.IntN(2)]]
	r.stopLoad()
	r.checkAlive(pod)
	pod.Kill()
	meanwhile(pod)
	lab.Eventually(r.t, pod.Name+" starts again", pod.Start)
	if !r.tree.Holds(pod.Cgroup) {
		r.t.Fatalf("%s came back in %s, where the witness does not look", pod.Name, pod.Cgroup)
	}
	r.load = lab.StartLoad(r.t, r.shop.Router, tenants)
}
