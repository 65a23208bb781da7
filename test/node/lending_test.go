package node

import (
	"fmt"
	"syscall"
	"testing"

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

func TestLoansEndWhenTheAgentStops(t *testing.T) {
	n := lending(t)
	n.awaitQuota("green", 480, 550)
	n.Stop(syscall.SIGTERM)
	n.wantSize("green", lab.Size{MilliCPU: 50, MemoryBytes: 32 * mib})
	n.wantSize("blue", lab.Size{MilliCPU: 150, MemoryBytes: 160 * mib})
}
