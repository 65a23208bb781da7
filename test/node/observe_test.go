package node

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/test/lab"
)

func TestMeasureIncludesEveryProcess(t *testing.T) { countPages(t, testMeasureIncludesEveryProcess) }

func testMeasureIncludesEveryProcess(t *attempt) {
	n := start(t.T)
	n.pods["blue"].Tell("/anon?mib=64")
	n.pods["blue"].Tell("/child")
	resp, err := n.API.Measure(t.Context(), &pb.MeasureRequest{Ref: n.ref()})
	lab.Check(t, err)
	m := resp.GetMeasurement()
	blue, green := m.GetMembers()[0], m.GetMembers()[1]
	if blue.GetProcesses() != 2 || green.GetProcesses() != 1 || len(m.GetMissing()) > 0 {
		t.Errorf("%d and %d processes; missing: %v", blue.GetProcesses(), green.GetProcesses(), m.GetMissing())
	}
	for view, more := range map[string]int64{
		"exact":   blue.GetPrivateBytes() - green.GetPrivateBytes(),
		"smaps":   blue.GetSmaps().GetPrivateBytes() - green.GetSmaps().GetPrivateBytes(),
		"charged": blue.GetCharged().GetUnreclaimableBytes() - green.GetCharged().GetUnreclaimableBytes(),
	} {
		if more < 62*mib || more > 80*mib {
			t.miscountf("in the %s view blue has %d bytes more than green, want 64 MiB and a process", view, more)
		}
	}
	if m.GetSharedBytes() < mib || m.GetSavedBytes() != m.GetSharedBytes() {
		t.miscountf("two runs of one program share %d bytes and save %d", m.GetSharedBytes(), m.GetSavedBytes())
	}
	wantText(t.T, n.CLI("measure", n.name), "/workload", "The members share")
	wantText(t.T, n.CLI("top"), "blue", "900m", "160Mi", "(free)", "250m")
}

func TestMetrics(t *testing.T) {
	parallel(t)
	n := newNode(t, lab.RuntimeOptions{}, "--sample-interval", "50ms", "--sample-cpu", "0.5")
	n.Apply(n.spec())
	n.run("blue", "green")
	n.begin("one", "blue", "green", 1)
	labels := fmt.Sprintf(`namespace="default",polypod=%q`, n.name)
	n.Await("both members have been sampled", func() error {
		if want := "polypod_smaps_shared_bytes{" + labels + `,version="green"}`; !strings.Contains(n.Metrics(), want) {
			return fmt.Errorf("no %s", want)
		}
		return nil
	})

	scrape := n.Metrics()
	wantText(t, scrape,
		"polypod_budget_cpu_cores{"+labels+"} 1.65", "polypod_allocated_cpu_cores{"+labels+"} 1.5",
		"polypod_version_users{"+labels+`,version="blue"} 4`, "polypod_version_cpu_cores{"+labels+`,size="desired",version="green"} 0.6`,
		"polypod_exact_shared_bytes{"+labels+"}", "polypod_exact_private_bytes{"+labels, "polypod_charged_bytes{"+labels,
		`polypod_runtime_connected{interface="nri"} 1`, "polypod_step_open_seconds{"+labels+"}")
	if strings.Contains(scrape, "polypod_step_open_seconds{"+labels+"} 0\n") {
		t.Error("the open step has no age")
	}
	if problems, err := promlint.New(strings.NewReader(scrape)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}

	reference, err := os.ReadFile(lab.Source("docs/reference/metrics.md"))
	lab.Check(t, err)
	for line := range strings.Lines(scrape) {
		if rest, ok := strings.CutPrefix(line, "# TYPE polypod_"); ok {
			if name := "polypod_" + strings.Fields(rest)[0]; !strings.Contains(string(reference), "`"+name+"`") {
				t.Errorf("%s is not in the metrics reference", name)
			}
		}
	}
}

func TestWatchFollowsAPolyPod(t *testing.T) {
	parallel(t)
	n := newNode(t, lab.RuntimeOptions{})
	n.Apply(n.spec())
	stream, err := n.API.Watch(lab.Context(t), &pb.WatchRequest{Name: n.name})
	lab.Check(t, err)
	await := func(holds func(*pb.WatchResponse) bool) {
		for {
			event, err := stream.Recv()
			if lab.Check(t, err); event.GetPolypod().GetName() != n.name {
				t.Fatalf("it was sent %v", event)
			} else if holds(event) {
				return
			}
		}
	}
	await(func(e *pb.WatchResponse) bool { return e.GetPolypod().GetRevision() == 1 })
	n.Apply(n.spec(n.name, "another"))
	n.begin("one", "blue", "green", 1)
	await(func(e *pb.WatchResponse) bool { return e.GetPolypod().GetStatus().GetStep().GetId() == "one" })
	n.CLI("delete", n.name)
	await((*pb.WatchResponse).GetDeleted)

	if code := n.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("with a watch open, the agent exited %d", code)
	}
}
