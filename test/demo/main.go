// Command demo runs PolyPod's main job on a real containerd: it moves the 18
// users of the paper's example between two running containers, within 1750m.
package main

import (
	"fmt"
	"os"
	"path"
	"strings"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/polypod/polypod/internal/units"
	"github.com/polypod/polypod/test/lab"
)

const tenants = 18

func main() { lab.Program("demo", demo) }

func demo(t lab.T) {
	section("Start containerd and the agent, in private namespaces")
	runtime := lab.StartRuntime(t, lab.RuntimeOptions{})
	agent := runtime.StartAgent()
	polypod := func(wantExit int, args ...string) {
		fmt.Println("$ polypod", quote(args))
		cmd := agent.Command(args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = lab.Source("."), os.Stdout, os.Stdout
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantExit {
			t.Fatalf("polypod %s: got %v, want exit status %d", args[0], err, wantExit)
		}
	}
	polypod(0, "apply", "-f", "examples/shop.yaml")

	section("Start two versions of the shop, and a client of its %d tenants", tenants)
	shop := runtime.OpenShop(tenants, "blue", "green")
	load := lab.StartLoad(t, shop.Router, tenants)
	witness := lab.Watch(t, shop.Cgroups)
	agent.AwaitCondition("shop", "Ready", true)
	state := agent.Get("shop")
	printTree(t, state.GetStatus().GetCgroup(), shop)

	section("Shared against private memory")
	polypod(0, "measure", "shop")

	section("A step of 2 does not fit")
	polypod(3, "step", "begin", "shop", "--from", "blue", "--to", "green", "--users", "2")

	section("Steps of 1 do")
	polypod(0, "migrate", "shop", "--from", "blue", "--to", "green", "--exec", shop.MoveCommand())
	load.Stop()
	witness.Stop()
	fmt.Println()
	printTree(t, state.GetStatus().GetCgroup(), shop)

	section("Measured")
	budget := lab.Size{MilliCPU: state.GetSpec().GetBudget().GetMilliCpu(), MemoryBytes: state.GetSpec().GetBudget().GetMemoryBytes()}
	restarts := countRestarts(t, runtime, shop)
	where, err := lab.Get("http://" + shop.Router + "/tenants")
	lab.Check(t, err)
	fmt.Printf("tenants          %s", where)
	fmt.Printf("restarts         %d\n", restarts)
	fmt.Printf("OOM kills        %d\n", witness.OOMKills())
	fmt.Printf("failed requests  %d of %d\n", load.Failed, load.Sent)
	fmt.Printf("peak allocation  %v of %v, in %d readings of the cgroups\n", witness.Peak, budget, witness.Readings)
	switch {
	case load.Failed > 0:
		t.Fatalf("requests failed, the first with: %v", load.FirstError)
	case restarts > 0 || witness.OOMKills() > 0:
		t.Fatalf("a container was restarted or killed")
	case witness.Peak == lab.Size{} || !witness.Peak.Within(budget):
		t.Fatalf("the peak was not seen to be within the budget")
	case strings.TrimSpace(where) != fmt.Sprintf(`{"green":%d}`, tenants):
		t.Fatalf("not every tenant has moved")
	}
}

func section(format string, args ...any) { fmt.Printf("\n== "+format+"\n", args...) }

func quote(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = arg; strings.Contains(arg, " ") {
			words[i] = "'" + arg + "'"
		}
	}
	return strings.Join(words, " ")
}

// countRestarts counts containers beyond the first ones, and first ones that
// no longer run in their first process.
func countRestarts(t lab.T, runtime *lab.Runtime, shop *lab.Store) int {
	all, err := runtime.CRI.ListContainers(lab.Context(t), &runtimeapi.ListContainersRequest{})
	lab.Check(t, err)
	restarts := len(all.GetContainers())
	for _, pod := range shop.Pods {
		if pod.Undisturbed() {
			restarts--
		}
	}
	return restarts
}

func printTree(t lab.T, parent string, shop *lab.Store) {
	fmt.Printf("%-48s %-15s %s\n", "CGROUP", "LIMITS", "IN USE")
	var walk func(group, label, indent string)
	walk = func(group, label, indent string) {
		fmt.Printf("%-48s %-15v %s\n", label, lab.SizeOf(t, group), units.HumanBytes(lab.Usage(t, group)))
		children := lab.Children(group)
		for i, child := range children {
			name, branch, trunk := path.Base(child), "├── ", "│   "
			if i == len(children)-1 {
				branch, trunk = "└── ", "    "
			}
			for version, pod := range shop.Pods {
				if pod.Cgroup == child {
					name = fmt.Sprintf("%.12s… (%s)", name, version)
				}
			}
			walk(child, indent+branch+name, indent+trunk)
		}
	}
	walk(parent, parent, "")
}
