// Package doctor checks whether a node suits the agent.
package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/internal/units"
	"github.com/polypod/polypod/smaps"
)

// Node says where to look. The sockets may be empty.
type Node struct {
	HostRoot, RuntimeSocket, NRISocket, CgroupRoot string
	Agent                                          pb.AgentClient
}

// Level is how much a finding matters.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn" // the agent works, with less
	Fail Level = "fail" // it does not
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Report is all findings. OK is false if any is a Fail.
type Report struct {
	OK       bool      `json:"ok"`
	Findings []Finding `json:"findings"`
}

func (r *Report) add(level Level, check, remedy, format string, args ...any) {
	r.Findings = append(r.Findings, Finding{Check: check, Level: level, Detail: fmt.Sprintf(format, args...), Remedy: remedy})
}

// Examine runs every check.
func Examine(ctx context.Context, node Node) *Report {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	r := &Report{}
	r.checkPrivileges(ctx)
	r.checkCgroups(node)
	r.checkRuntime(ctx, node)
	r.checkCPUManager(node)
	r.checkCPUQuota(node)
	r.checkHugePages(node)
	r.checkSPIRE(node)
	r.checkMisledTools(node)
	r.checkPodLimit(node)
	r.checkAgent(ctx, node)
	r.OK = !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Level == Fail })
	return r
}

func (r *Report) checkPrivileges(ctx context.Context) {
	if os.Geteuid() != 0 {
		r.add(Fail, "privileges", "run this as root, or in the agent's Pod", "not root")
		return
	}
	report, err := smaps.Measure(ctx, "/proc", [][]int{{os.Getpid()}}, smaps.Options{Quick: true})
	if err != nil || report.SharedBytes == nil {
		r.add(Warn, "privileges", "run the agent privileged, with CAP_SYS_ADMIN",
			"page frames cannot be read, so the exact view will be missing")
		return
	}
	r.add(OK, "privileges", "", "root, and page frames can be read")
}

func (r *Report) checkCgroups(node Node) {
	fs, err := cgroup.Open(node.CgroupRoot)
	if err != nil {
		r.add(Fail, "cgroups", "mount the node's /sys/fs/cgroup, and name it with --cgroup-root", "%v", err)
		return
	}
	defer fs.Close()
	if fs.Version() == 1 {
		r.add(Warn, "cgroups", "boot with systemd.unified_cgroup_hierarchy=1", "v1, which cannot protect shared memory from reclaim")
		return
	}
	data, _ := os.ReadFile(filepath.Join(node.CgroupRoot, "cgroup.controllers")) // Open has just seen it
	for _, controller := range []string{"cpu", "memory"} {
		if !slices.Contains(strings.Fields(string(data)), controller) {
			r.add(Fail, "cgroups", "boot with cgroup_enable="+controller, "v2 without the %s controller", controller)
			return
		}
	}
	r.add(OK, "cgroups", "", "v2")
}

// healthy has the status that each condition has when all is well.
var healthy = map[string]bool{
	pb.ConditionReady: true, pb.ConditionPlaced: true, pb.ConditionSpecApplied: true,
	pb.ConditionDeferred: false, pb.ConditionAwaitingNRI: false,
}

func (r *Report) checkAgent(ctx context.Context, node Node) {
	list, err := node.Agent.List(ctx, &pb.ListRequest{})
	if err != nil {
		r.add(Warn, "agent", "install the DaemonSet or start polypod-agent; name its socket with --socket", "no agent answers")
		return
	}
	r.add(OK, "agent", "", "serving %s", units.Count(int64(len(list.GetPolypods())), "PolyPod"))
	for _, p := range list.GetPolypods() {
		for _, c := range p.GetStatus().GetConditions() {
			if want, matters := healthy[c.GetType()]; matters && c.GetStatus() != want {
				r.add(Warn, "polypod", c.GetMessage(), "%s/%s: %s", p.GetNamespace(), p.GetName(), c.GetReason())
			}
		}
	}
}
