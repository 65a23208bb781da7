package node

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/internal/oci"
	"github.com/polypod/polypod/test/lab"
)

func (n *node) applyShared(memory, globs string) {
	n.t.Helper()
	n.Apply(n.spec("resize: InPlace", fmt.Sprintf("sharedMemory: %s\n  sharedFiles: [%s]", memory, globs)))
}

func (n *node) sharedCgroup() string { return cgroup.Tree{Parent: n.parent()}.Shared() }

func (n *node) privateCgroup() string { return cgroup.Tree{Parent: n.parent()}.Private() }

func chargeRuns(result string) string {
	return fmt.Sprintf("polypod_charge_runs_total{result=%q}", result)
}

// awaitCharging waits until a number of helpers have ended. On a busy machine
// they are late, and so count as partial.
func (n *node) awaitCharging(runs float64) {
	n.t.Helper()
	n.Await("charging has ended", func() error {
		if got := n.metric(chargeRuns("complete")) + n.metric(chargeRuns("partial")); got != runs {
			return fmt.Errorf("%v runs have, and %v failed", got, n.metric(chargeRuns("failed")))
		}
		return nil
	})
}

// wantCharged checks that shared pays for 95% of the frames.
func (n *node) wantCharged(t *attempt, when string, frames map[uint64]bool) {
	t.Helper()
	charged := lab.ChargedTo(t, n.sharedCgroup(), frames)
	t.Logf("%s, shared pays for %d of %d pages", when, charged, len(frames))
	if len(frames) == 0 || 100*charged < 95*len(frames) {
		t.excuseRefaults(n.privateCgroup(), len(frames)*95/100-charged)
		t.miscountf("that is too few; the agent's log ends:\n%s", lab.Tail(n.Log(), 8))
	}
}

func TestChargingLibraries(t *testing.T) { countPages(t, testChargingLibraries) }

func testChargingLibraries(t *attempt) {
	n := newNode(t.T, lab.RuntimeOptions{}, "--charge-wait", lab.Patience.String())
	n.applyShared("32Mi", "")
	n.runtime.Import(lab.Shop(t, "blue", "green")) // its pages are still dirty
	run := func(version string) *lab.Pod {
		spec := lab.Member(n.name, version)
		spec.Image, spec.Address = "localhost/shop:"+version, lab.Address()
		spec.Args = []string{"serve", "--listen", spec.Address}
		n.pods[version] = n.runtime.Run(spec)
		return n.pods[version]
	}
	common := func() map[uint64]bool {
		frames, others := lab.Frames(t, n.pods["blue"].PID, ".so"), lab.Frames(t, n.pods["green"].PID, ".so")
		maps.DeleteFunc(frames, func(frame uint64, _ bool) bool { return !others[frame] })
		return frames
	}
	blue, green := run("blue"), run("green")
	n.wantCharged(t, "with both running", common())

	m := n.measure()
	if m.GetSharedBytes() < mib/2 || 100*m.GetSharedChargedBytes() < 95*m.GetSharedBytes() {
		t.excuseRefaults(n.privateCgroup(), int(m.GetSharedBytes()*95/100-m.GetSharedChargedBytes())/os.Getpagesize())
		t.miscountf("the agent says %d of %d bytes, after:\n%s", m.GetSharedChargedBytes(), m.GetSharedBytes(), lab.Tail(n.Log(), 8))
	}
	if runs := n.metric(chargeRuns("complete")); runs != 2 {
		t.Errorf("%v runs were complete, after:\n%s", runs, lab.Tail(n.Log(), 8))
	}
	if own := lab.ChargedTo(t, n.sharedCgroup(), lab.Frames(t, green.PID, "/shop")); own > 0 {
		t.miscountf("shared pays for %d pages of green's own program", own)
	}

	blue.Remove()
	n.wantCharged(t, "without the first member", lab.Frames(t, green.PID, ".so"))
	run("blue")
	n.wantCharged(t, "with its successor", common())
}

func TestChargingOutlastsASqueeze(t *testing.T) { countPages(t, testChargingOutlastsASqueeze) }

func testChargingOutlastsASqueeze(t *attempt) {
	// The start does not wait, and the helper goes on without it.
	n := newNode(t.T, lab.RuntimeOptions{}, "--charge-wait", "1ns")
	n.runtime.Import(lab.Archive(t, dataImage("squeeze", oci.Layer{"/lib/common": dataFile(t.T, 8)})))
	n.applyShared("0", "/lib/*")
	blue := n.runImage("blue", "squeeze")
	blue.Tell("/map?path=/lib/common")
	charged := lab.ChargedTo(t, n.sharedCgroup(), lab.Frames(t, blue.PID, "/lib/"))
	if charged > 0 || strings.Contains(n.Log(), "charged libraries") {
		t.Fatalf("with no sharedMemory, it charged %d pages:\n%s", charged, n.Log())
	}
	blue.Remove()

	n.applyShared("16Mi", "/lib/*")
	green := n.runImage("green", "squeeze")
	n.awaitMetric(chargeRuns("partial"), 1)
	green.Tell("/map?path=/lib/common")
	before := lab.Frames(t, green.PID, "/lib/")
	n.wantCharged(t, "before the squeeze", before)

	green.Tell("/anon?mib=12")
	green.Tell("/cache?mib=48") // in a limit of 32
	key := map[bool]string{true: "max"}[lab.V2()]
	hits, err := lab.ReadNumber(lab.CgroupFile(green.Cgroup, "memory.max_usage_in_bytes", "memory.events"), key)
	if err != nil || hits == 0 || !lab.V2() && hits < 31*mib {
		t.miscountf("it did not reach its limit: %d, %v", hits, err)
	}
	after := lab.Frames(t, green.PID, "/lib/")
	if n.wantCharged(t, "after it", after); len(after) != 8*mib/os.Getpagesize() || !maps.Equal(before, after) {
		t.miscountf("of %d pages, %d are still mapped, or some have moved", len(before), len(after))
	}
}

func TestChargingKeepsToSharedMemory(t *testing.T) { countPages(t, testChargingKeepsToSharedMemory) }

func testChargingKeepsToSharedMemory(t *attempt) {
	n := newNode(t.T, lab.RuntimeOptions{})
	n.runtime.Import(lab.Archive(t,
		dataImage("old", oci.Layer{"/lib/a": dataFile(t.T, 6), "/lib/b": dataFile(t.T, 6)}),
		dataImage("new", oci.Layer{"/lib/c": dataFile(t.T, 6)})))
	n.applyShared("8Mi", "/lib/*")
	wantHeld := func(pod *lab.Pod, path string) {
		pod.Tell("/map?path=%s", path)
		n.wantCharged(t, "of "+path, lab.Frames(t, pod.PID, path))
		// The kernel's counters lag.
		lab.Eventually(t, "shared holds no more than its room", func() error {
			key := map[bool]string{false: "cache", true: "file"}[lab.V2()]
			cache, err := lab.ReadNumber(lab.CgroupFile(n.sharedCgroup(), "memory.stat", "memory.stat"), key)
			if err != nil || cache > 8*mib {
				return fmt.Errorf("it holds %d, %v", cache, err)
			}
			return nil
		})
	}
	old := n.runImage("blue", "old")
	n.awaitCharging(1)
	wantHeld(old, "/lib/a")
	wantText(t.T, n.Log(), "result=partial", "skipped=1")

	// The files of a retired version give way.
	old.Remove()
	successor := n.runImage("blue", "new")
	n.awaitCharging(2)
	wantHeld(successor, "/lib/c")
}

// The helper that charges libraries runs in the shared cgroup, and a reading may come before it has ended.
func TestChargingHelperIsNoSharedMemory(t *testing.T) {
	parallel(t)
	n := startMeasured(t, measuredSpec(request, "blue"), 10)
	cgroups, err := cgroup.Open("/sys/fs/cgroup")
	lab.Check(t, err)

	const heap = 64 * mib
	helper := exec.Command("tail") // it keeps a line in memory until the line ends
	line, err := helper.StdinPipe()
	lab.Check(t, err)
	lab.Check(t, helper.Start())
	defer func() { lab.Check(t, errors.Join(line.Close(), helper.Wait())) }()
	lab.Check(t, cgroups.Enter(n.sharedCgroup(), helper.Process.Pid))
	_, err = line.Write(make([]byte, heap))
	lab.Check(t, err)

	lab.Check(t, n.applySpec(measuredSpec(request, "blue", "green"))) // an admission takes a reading
	if shared := n.Get(n.name).GetMeasuredSpec().GetSharedMemoryBytes(); shared > heap/4 {
		t.Errorf("%dMi counts as shared", shared/mib)
	}
}
