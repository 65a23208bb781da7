package node

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/test/lab"
)

// lending returns a node on which blue has 150m and green 50m of a budget of 550m.
func lending(t *testing.T) *node {
	n := newNode(t, lab.RuntimeOptions{})
	n.Apply(n.lendingSpec("Idle"))
	n.run("blue", "green")
	return n
}

func (n *node) lendingSpec(mode string) string {
	return n.spec("1650m", "550m", "500m", "50m", "100m", "25m", "resize: InPlace", "cpuLending: "+mode)
}

func (n *node) awaitQuota(version string, least, most int64) {
	n.t.Helper()
	n.Await(fmt.Sprintf("%s has a quota from %dm to %dm", version, least, most), func() error {
		if got := lab.SizeOf(n.t, n.pods[version].Cgroup).MilliCPU; got < least || got > most {
			return fmt.Errorf("it has %dm", got)
		}
		return nil
	})
}

func TestIdleCPUIsLentAndTakenBack(t *testing.T) {
	n := lending(t)
	n.pods["green"].Tell("/spin")
	n.awaitQuota("green", 480, 550)
	n.pods["blue"].Tell("/spin")
	// Each has its size, and half of the 350m that is neither's.
	n.awaitQuota("green", 220, 230)
	n.awaitQuota("blue", 320, 330)
	if got := lab.SizeOf(t, n.parent()).MilliCPU; got != 550 {
		t.Errorf("the parent has %dm", got)
	}
	wantText(t, n.Metrics(), "polypod_version_cpu_loan_cores{", `polypod_drifts_total{namespace="default",polypod="`+n.name+`"} 0`)

	n.Apply(n.lendingSpec("Never"))
	n.wantSize("green", lab.Size{MilliCPU: 50, MemoryBytes: 32 * mib})
	n.wantSize("blue", lab.Size{MilliCPU: 150, MemoryBytes: 160 * mib})
	n.wantUndisturbed()
}

func (n *node) throttledPeriods(version string) int64 {
	n.t.Helper()
	return lab.ThrottledPeriods(n.t, n.pods[version].Cgroup)
}

func TestSlowStartRunsOnLoans(t *testing.T) {
	n := newNode(t, lab.RuntimeOptions{})
	n.Apply(n.lendingSpec("Idle"))
	n.pods["blue"] = n.runtime.Run(lab.Member(n.name, "blue"))
	spec := lab.Member(n.name, "green")
	spec.Image, spec.Address = lab.WorkloadImage, lab.Address()
	spec.Args = []string{spec.Address, "2s"}
	n.pods["green"] = n.runtime.Run(spec)
	lab.WantBorrowed(t, 2*time.Second, 50, n.throttledPeriods("green"))
}

func TestRequestsRunOnLoans(t *testing.T) {
	n := lending(t)
	n.move("first", "blue", "green", 3)

	t.Log("a request to a version with one user")
	n.awaitQuota("blue", 480, 550)
	before := n.throttledPeriods("blue")
	n.pods["blue"].Tell("/work?cpu=100ms")
	lab.WantBorrowed(t, 100*time.Millisecond, 75, n.throttledPeriods("blue")-before)

	t.Log("a request that is under way as that user leaves")
	n.begin("last", "blue", "green", 1)
	before, answered := n.throttledPeriods("blue"), make(chan error, 1)
	go func() {
		_, err := lab.Get("http://" + n.pods["blue"].Address + "/work?cpu=3s")
		answered <- err
	}()
	n.Await("blue is at work", func() error {
		if n.throttledPeriods("blue") == before && len(answered) == 0 {
			return errors.New("it has not used up its quota yet")
		}
		return nil
	})
	n.CLI("step", "commit", n.name)
	lab.Check(t, <-answered)
	lab.WantBorrowed(t, 3*time.Second, 50, n.throttledPeriods("blue")-before)
}

func TestLoansEndWhenTheAgentStops(t *testing.T) {
	n := lending(t)
	n.awaitQuota("green", 480, 550)
	n.Stop(syscall.SIGTERM)
	n.wantSize("green", lab.Size{MilliCPU: 50, MemoryBytes: 32 * mib})
	n.wantSize("blue", lab.Size{MilliCPU: 150, MemoryBytes: 160 * mib})
}

func TestRetiredVersionKeepsItsSizeAndItsLoans(t *testing.T) {
	n := lending(t)
	edit := func(change func(*pb.Spec)) {
		spec := n.Get(n.name).GetSpec()
		change(spec)
		_, err := n.API.Apply(t.Context(), &pb.ApplyRequest{Ref: n.ref(), Spec: spec})
		lab.Check(t, err)
	}
	n.begin("last", "blue", "green", 4)
	edit(func(spec *pb.Spec) { spec.Versions[0].Retiring = true })
	n.CLI("step", "commit", n.name)
	edit(func(spec *pb.Spec) { spec.Versions = spec.GetVersions()[1:] })
	n.awaitQuota("blue", 480, 550)

	t.Log("an agent that is killed leaves the loan behind, and the next one knows it for a loan")
	n.Stop(syscall.SIGKILL)
	n.Start()
	n.AwaitCondition(n.name, "Ready", true)
	n.awaitQuota("blue", 480, 550)
	n.Stop(syscall.SIGTERM)
	n.wantSize("blue", lab.Size{MilliCPU: 150, MemoryBytes: 160 * mib})
	n.wantUndisturbed()
}

// On cgroup v1 a parent's quota cannot be lowered below a child's, and so below a loan.
func TestBudgetChangesWhileCPUIsLent(t *testing.T) {
	n := lending(t)
	for _, budget := range []lab.Size{{MilliCPU: 300, MemoryBytes: 256 * mib}, {MilliCPU: 800, MemoryBytes: 640 * mib}} {
		edit := strings.NewReplacer("550m", fmt.Sprint(budget.MilliCPU, "m"), "512Mi", fmt.Sprint(budget.MemoryBytes))
		n.Apply(edit.Replace(n.lendingSpec("Idle")))
		if got := lab.SizeOf(t, n.parent()); got != budget {
			t.Errorf("the parent has %v, want %v", got, budget)
		}
		n.awaitQuota("green", budget.MilliCPU-70, budget.MilliCPU)
	}
	n.wantUndisturbed()
}
