package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var runMutants = flag.Bool("mutants", false, "build every broken engine, and not only the first")

// mutant is the engine with one piece of its source replaced.
type mutant struct{ name, file, old, new, promise string }

var mutants = []mutant{
	{
		"shrink before record", "step.go", "if err := p.save(next, step); err != nil {",
		"was := p.record; p.record = next; if observed { p.converge(ctx) }; p.record = was\nif err := p.save(next, step); err != nil {",
		"record first",
	},
	{"skipped admission of a step", "admit.go", "case v.Admitted || isWayBack:", "case isWayBack || true:", "budget"},
	{"skipped admission of a change", "admit.go", "case v.Admitted:", "case true:", "budget"},
	{"growth with no room", "converge.go", "err = p.ledgerLocked().CheckGrow(c.entry(), next)", "", "budget"},
	{
		"failed write acknowledged", "polypod.go", "p.engine.cfg.Store.Save(next, closed); err != nil {",
		"p.engine.cfg.Store.Save(next, closed); err != nil && closed == nil {", "acknowledged|record first",
	},
	{"closed step forgotten", "step.go", "p.save(next, step)", "p.save(next, nil)", "acknowledged"},
	{"failed write left in the file", "polypod.go", "p.rollbackWrite(next)", "", "acknowledged"},
	{"shrink with no throttle", "../memlimit/memlimit.go", "cgroups.Throttle(ctx, group, ceiling)", "error(nil)", "usage"},
	{"late update ignored", "converge.go", "return c.Limits.Max(c.Pending), ", "return c.Limits, ", "usage"},
	{
		"throttle never lifted", "../memlimit/memlimit.go",
		"return cgroups.Throttle(ctx, group, cgroup.Unlimited)", "return ctx.Err()", "throttle",
	},
	{"throttle lifted under a late shrink", "converge.go", "if failed { //", "if false { //", "usage"},
	{"no partial shrink", "room.go", "if !helps {", "if !helps || true {", "room"},
	{
		"partial shrink with no guard", "room.go",
		"p.shrink(ctx, c, limit)", "p.engine.cfg.Cgroups.LimitMemory(ctx, c.Cgroup, limit)", "usage",
	},
	{"garbage taken for room", "room.go", "a.Garbage > 0 {", "a.Garbage < 0 {", "room"},
	{"loan never taken back", "loans.go", "if quota == c.loan.quota {", "if quota <= c.loan.quota && quota != 0 {", "loans"},
	{"loan to a member that is not placed", "loans.go", " && p.tree.Holds(c.Cgroup) && ", " && ", "loans"},
	{"retiring version shrunk", "polypod.go", "\tp.keepLastSizes(next)\n", "", "last size"},
	{"budget lowered below what is held", "../../../costmodel/admit.go", "after.Budget.Of(r) < before.Budget.Of(r) ||", "", "budget"},
	{"loan kept when the agent stops", "loans.go", "\t\tp.suspendLoans()\n", "\t\t_ = p\n", "loans"},
}

var measuredMutants = []mutant{
	{
		"limit set to the size", "measured_members.go", "next := have.Max(", "have.MemoryBytes = 0; next := have.Max(",
		"limits|usage|recovery",
	},
	{"token limits left at the start", "measured_members.go", "own == 0 || own < wanted", "own == 0", "limits"},
	{"budget taken for a limit", "parent.go", "want = cgroup.Unlimited", "want = max(want, 1<<30)", "limits"},
	{"size above the request", "../measured/sizes.go", "base := min(s.base, most)", "base := s.base; most += base", "reservation"},
	{"sizes move in mid-step", "../store/record.go", "r.StepUsage.Sized(", "r.Usage.Sized(", "sizes"},
	{"peaks lost at a restart", "engine.go", "= r, r.Usage, p", "= r, p.node.usage.ForSpec(r.Spec.Spec), p", "sizes"},
	{"no readings between reconciles", "metering.go", "return len(members) > 1 ||", "return", "sizes"},
	{"step admitted on old figures", "observe.go", "\tp.readUsage()\n", "", "budget"},
	{"version added with no room", "measured_admit.go", "if !addsLoad {", "if !addsLoad || true {", "budget"},
	{"any step taken for a way back", "../ledger/model.go", "usage.IsOlder(step.To, step.From) &&", "", "budget"},
	{"reservation cannot be filled", "../../../internal/convert/convert.go", "sharedBytes) + 1}", "sharedBytes, 1)}", "recovery"},
	{"budget waits for the step", "apply.go", "next.Spec.Budget = spec.GetBudget()", "", "acknowledged"},
	{"starting member has the full weight", "measured_members.go", "weight = startingWeight", "weight = servingWeight", "weights"},
}

// Each mutant takes a build, so without -mutants only the first is tried.
func TestMutantsAreCaught(t *testing.T) {
	if !*runMutants {
		catchMutants(t, "TestRandomFaults", mutants[:1])
		return
	}
	catchMutants(t, "TestRandomFaults", mutants)
	catchMutants(t, "TestRandomMeasured", measuredMutants)
}

func catchMutants(t *testing.T, test string, mutants []mutant) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			original, err := filepath.Abs(filepath.Join("..", m.file))
			check(t, err)
			source, err := os.ReadFile(original)
			check(t, err)
			if n := strings.Count(string(source), m.old); n != 1 {
				t.Fatalf("%s has %q %d times; bring the mutant up to date", m.file, m.old, n)
			}

			mutated, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {original: mutated}})
			check(t, err)
			check(t, os.WriteFile(overlay, replace, 0o600))
			check(t, os.WriteFile(mutated, []byte(strings.Replace(string(source), m.old, m.new, 1)), 0o600))
			// On one processor, the seed that fails first is always the same.
			cmd := exec.Command("go", "test", "-vet=off", "-overlay", overlay,
				"-run", test, "-cpu", "1", "-schedules", "2000", "-measured-schedules", "2000")
			out, _ := cmd.CombinedOutput() // it must fail, and in the right way
			verdict := regexp.MustCompile(`seed \d+ broke a promise: .*`).Find(out)
			if !regexp.MustCompile(`\[(` + m.promise + `)\]`).Match(verdict) {
				t.Fatalf("want a breach of %q, got:\n%s", m.promise, out[max(0, len(out)-2000):])
			}
			t.Logf("%.140s", verdict)
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
