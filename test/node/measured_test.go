package node

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/polypod/polypod/api/client"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/test/lab"
)

const request = 256 * mib

// templateLimits are what each version would have as an ordinary container.
var templateLimits = lab.Size{MilliCPU: 1500, MemoryBytes: 512 * mib}

// measuredSpec returns a spec of some versions, of which the first has ten users.
func measuredSpec(budget int64, versions ...string) *pb.Spec {
	spec := &pb.Spec{Measured: &pb.Measured{}, Budget: &pb.Resources{MemoryBytes: budget}}
	for _, name := range versions {
		spec.Versions = append(spec.Versions, &pb.VersionSpec{
			Name: name, MemoryRequestBytes: request, OomScoreAdj: new(int32(984)),
			Limits: &pb.Resources{MilliCpu: templateLimits.MilliCPU, MemoryBytes: templateLimits.MemoryBytes},
		})
	}
	spec.Versions[0].Users = 10
	return spec
}

func (n *node) applySpec(spec *pb.Spec) error {
	_, err := n.API.Apply(lab.Context(n.t), &pb.ApplyRequest{Ref: n.ref(), Spec: spec})
	return err
}

// runMeasured starts a member whose Pod has some limits of its own.
func (n *node) runMeasured(version string, own lab.Size) *lab.Pod {
	n.t.Helper()
	spec := lab.Member(n.name, version)
	spec.Resources = &runtimeapi.LinuxContainerResources{
		CpuShares: 2, CpuPeriod: 100_000, CpuQuota: own.MilliCPU * 100, MemoryLimitInBytes: own.MemoryBytes,
	}
	n.pods[version] = n.runtime.Run(spec)
	return n.pods[version]
}

func (n *node) setReady(version string) {
	n.t.Helper()
	_, err := n.API.SetReady(lab.Context(n.t), &pb.SetReadyRequest{Ref: n.ref(), ContainerId: n.pods[version].ContainerID})
	lab.Check(n.t, err)
}

// startMeasured returns a node on which blue is ready, and holds some memory.
func startMeasured(t *testing.T, spec *pb.Spec, mebibytes int) *node {
	t.Helper()
	n := newNode(t, lab.RuntimeOptions{})
	lab.Check(t, n.applySpec(spec))
	n.runMeasured("blue", templateLimits)
	n.setReady("blue")
	n.pods["blue"].Tell("/anon?mib=%d", mebibytes)
	return n
}

// wantShortfall checks that a refusal asks for about some memory, and returns how much exactly.
func wantShortfall(t *testing.T, err error, leastMebibytes, mostMebibytes int64) int64 {
	t.Helper()
	refusal := client.Refusal(err)
	shortfall := refusal.GetLackingBytes()
	if refusal.GetFormula() != 4 || shortfall < leastMebibytes*mib || shortfall > mostMebibytes*mib {
		t.Fatalf("got %v with the detail %v; want %d to %dMi more", err, refusal, leastMebibytes, mostMebibytes)
	}
	t.Log(err)
	return shortfall
}

func (n *node) versionMetric(name, version, more string) float64 {
	n.t.Helper()
	return n.metric(fmt.Sprintf(`polypod_version_%s{namespace="default",polypod=%q,%sversion=%q}`, name, n.name, more, version))
}

func TestMeasuredReleaseFitsItsRequest(t *testing.T) {
	parallel(t)
	n := startMeasured(t, measuredSpec(request, "blue"), 90)
	n.pods["blue"].Tell("/cache?mib=100") // page cache is no need
	lab.Check(t, n.applySpec(measuredSpec(request, "blue", "green")))
	green := n.runMeasured("green", templateLimits)
	n.setReady("green")

	used, peak := n.versionMetric("memory_used_bytes", "blue", ""), n.versionMetric("memory_peak_bytes", "blue", "")
	size := n.versionMetric("memory_bytes", "green", `size="desired",`)
	if used < 90*mib || peak < used || peak > 105*mib || size < 1.15*peak || size > 1.15*peak+mib {
		t.Errorf("blue uses %.0f with a peak of %.0f, and green's size is %.0f", used, peak, size)
	}
	wantText(t, n.CLI("migrate", n.name, "--from", "blue", "--to", "green"), "1 step")
	n.wantSize("blue", templateLimits)

	// A size is no limit, and neither is the budget.
	green.Tell("/anon?mib=400")
	if over := n.AwaitCondition(n.name, "OverBudget", true); over.GetReason() != pb.ReasonSizesExceedBudget {
		t.Errorf("got %v", over)
	}
	wantText(t, n.CLI("get", n.name), "Ready,OverBudget")
	wantText(t, n.CLI("describe", n.name), "measured", "1500m/512Mi")
	wantText(t, n.CLI("top", n.name, "--once"), "green")
	n.move("back", "green", "blue", 10)
	n.wantSize("green", templateLimits)
	n.wantUndisturbed()
}

func TestManualsMeasuredExample(t *testing.T) {
	parallel(t)
	lab.Require(t, "grpcurl")
	n := newNode(t, lab.RuntimeOptions{})
	script := lab.Commands(t, "docs/agent.md", "Measured sizes")
	script = "set -e\n" + strings.NewReplacer(client.DefaultSocket, n.Socket, `"shop"`, `"`+n.name+`"`).Replace(script)

	untilBlueStarts, _, _ := strings.Cut(script, "agent SetReady")
	lab.Output(t, exec.Command("bash", "-c", untilBlueStarts))
	id := n.runMeasured("blue", lab.Size{}).ContainerID
	wantText(t, lab.Output(t, exec.Command("bash", "-c", "id="+id+"\n"+script)), `"name": "green"`, `"peakBytes"`)
}

func TestMeasuredReleaseAsksForItsShortfall(t *testing.T) {
	parallel(t)
	n := startMeasured(t, measuredSpec(request, "blue"), 170)
	// Twice 170Mi and 15% is 135Mi more than the request. The program itself adds a little.
	shortfall := wantShortfall(t, n.applySpec(measuredSpec(request, "blue", "green")), 135, 160)

	// The peak outlasts both the memory and the agent.
	n.pods["blue"].Tell("/anon?mib=0")
	n.Stop(syscall.SIGKILL)
	n.Start()
	wantShortfall(t, n.applySpec(measuredSpec(request+shortfall-mib, "blue", "green")), 1, 1)
	lab.Check(t, n.applySpec(measuredSpec(request+shortfall, "blue", "green")))

	// A version that turns out to need more is counted up to its request.
	n.runMeasured("green", templateLimits).Tell("/anon?mib=300")
	begin := &pb.BeginStepRequest{Ref: n.ref(), Id: "all", From: "blue", To: "green", Users: 10}
	_, err := n.API.BeginStep(lab.Context(t), begin)
	shortfall += wantShortfall(t, err, 40, 62)
	lab.Check(t, n.applySpec(measuredSpec(request+shortfall, "blue", "green")))
	n.move("all", "blue", "green", 10)

	n.pods["blue"].Remove()
	lab.Check(t, n.applySpec(measuredSpec(request, "green")))
	n.AwaitCondition(n.name, "OverBudget", false)
}

func TestMeasuredTenantsMoveInSteps(t *testing.T) {
	parallel(t)
	spec := func(budget int64, versions ...string) *pb.Spec {
		spec := measuredSpec(budget, versions...)
		spec.Measured.MemoryFollowsUsers = true
		return spec
	}
	const perTenant, budget = 22, request + 40*mib
	n := startMeasured(t, spec(request, "blue"), 10*perTenant)
	lab.Check(t, n.applySpec(spec(budget, "blue", "green")))
	n.runMeasured("green", templateLimits)
	n.setReady("green")
	wantText(t, n.CLI("plan", n.name, "--from", "blue", "--to", "green"), "10 steps")

	for moved := 1; moved <= 10; moved++ {
		id := fmt.Sprint("step", moved)
		begin := &pb.BeginStepRequest{Ref: n.ref(), Id: id, From: "blue", To: "green", Users: 1}
		if moved == 3 { // blue has not freed the memory of the first two tenants
			if _, err := n.API.BeginStep(lab.Context(t), begin); client.Refusal(err).GetReason() != pb.RefusalReason_REFUSAL_REASON_HELD {
				t.Fatalf("got %v, want it held", err)
			}
		}
		if moved >= 3 {
			n.pods["blue"].Tell("/anon?mib=%d", (11-moved)*perTenant)
		}
		n.begin(id, "blue", "green", 1)
		n.pods["green"].Tell("/anon?mib=%d", moved*perTenant)
		n.CLI("step", "commit", n.name, "--id", id)
	}
	n.wantUndisturbed()
}

func TestMeasuredMembersHaveTheirOwnSettings(t *testing.T) {
	parallel(t)
	token := lab.Size{MilliCPU: 100, MemoryBytes: 64 * mib}
	spec := measuredSpec(3*request, "blue", "green", "teal")
	spec.Versions[0].Limits, spec.Versions[1].OomScoreAdj = nil, new(int32(-997))
	n := newNode(t, lab.RuntimeOptions{})
	lab.Check(t, n.applySpec(spec))
	blue, green := n.runMeasured("blue", lab.Size{}), n.runMeasured("green", token)
	n.setReady("blue")

	for _, group := range []string{blue.Cgroup, n.privateCgroup(), n.parent()} {
		if got := lab.SizeOf(t, group); got != (lab.Size{MilliCPU: lab.Unlimited, MemoryBytes: lab.Unlimited}) {
			t.Errorf("%s is limited to %v", group, got)
		}
	}
	n.wantSize("green", templateLimits)
	// The lab's runtime may not lower a score below its own.
	for pod, want := range map[*lab.Pod]int64{blue: 984, green: oomScore(t, "self")} {
		if got := oomScore(t, fmt.Sprint(pod.PID)); got != want {
			t.Errorf("%s has the OOM score %d, want %d", pod.Name, got, want)
		}
	}
	if env := lab.Output(t, exec.Command("cat", fmt.Sprintf("/proc/%d/environ", green.PID))); strings.Contains(env, "POLYPOD_") {
		t.Errorf("green's environment is %q", env)
	}

	n.awaitWeights("a member that starts has a quarter of the weight", 4)
	if lab.InVM() {
		lab.Output(t, exec.Command("systemctl", "daemon-reload"))
		lab.Output(t, exec.Command("systemctl", "is-active", "dbus")) // answered only after the writes
		n.awaitWeights("the weights are repaired", 4)
	}
	n.setReady("green")
	n.awaitWeights("the weights are equal", 1)
	if shares := blue.Status().GetResources().GetLinux().GetCpuShares(); shares != 2 {
		t.Errorf("the runtime reports %d shares, which the kubelet would take for a request", shares)
	}

	// A member that starts while the agent is away has only its Pod's limits.
	n.Stop(syscall.SIGKILL)
	n.runMeasured("teal", token)
	n.Start()
	n.awaitSize("teal", templateLimits)
	n.wantUndisturbed()
}

func oomScore(t *testing.T, pid string) int64 {
	t.Helper()
	score, err := lab.ReadNumber("/proc/"+pid+"/oom_score_adj", "")
	lab.Check(t, err)
	return score
}

// awaitWeights waits until blue's CPU weight is some multiple of green's, and not the least there is.
func (n *node) awaitWeights(what string, ratio int64) {
	n.t.Helper()
	n.Await(what, func() error {
		blue, _ := lab.ReadNumber(lab.CgroupFile(n.pods["blue"].Cgroup, "cpu.shares", "cpu.weight"), "")
		green, err := lab.ReadNumber(lab.CgroupFile(n.pods["green"].Cgroup, "cpu.shares", "cpu.weight"), "")
		if green <= 2 || blue != ratio*green {
			return fmt.Errorf("blue has %d and green %d (%v)", blue, green, err)
		}
		return nil
	})
}

func TestMeasuredLibrariesCountOnce(t *testing.T) { countPages(t, testMeasuredLibrariesCountOnce) }

func testMeasuredLibrariesCountOnce(t *attempt) {
	n := newNode(t.T, lab.RuntimeOptions{}, "--charge-wait", lab.Patience.String())
	lab.Check(t, n.applySpec(measuredSpec(2*request, "blue", "green")))
	n.runtime.Import(lab.Shop(t, "blue", "green"))
	for _, version := range []string{"blue", "green"} {
		spec := lab.Member(n.name, version)
		spec.Image, spec.Address = "localhost/shop:"+version, lab.Address()
		spec.Args = []string{"serve", "--listen", spec.Address}
		n.pods[version] = n.runtime.Run(spec)
		n.setReady(version)
	}
	measurement, err := n.API.Measure(lab.Context(t), &pb.MeasureRequest{Ref: n.ref()})
	lab.Check(t, err)

	// The exact view counts page frames, and so knows nothing of the cgroups' figures.
	shared, sized := measurement.GetMeasurement().GetSharedBytes(), n.Get(n.name).GetMeasuredSpec().GetSharedMemoryBytes()
	t.Logf("the members share %dKi, and %dKi is counted", shared>>10, sized>>10)
	if shared < mib || sized < shared || sized > 2*shared+4*mib {
		t.miscountf("that is too far apart")
	}
}
