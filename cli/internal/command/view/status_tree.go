package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/output"
	"github.com/polypod/polypod/cli/internal/release"
	"github.com/polypod/polypod/internal/units"
)

// maxBranches is how many Pods, replicas or tenants the tree names in one place, unless it is wide.
const maxBranches = 5

// branch is a row of the tree, with those below it.
type branch struct {
	label    string
	cells    []any
	branches []branch
}

func leaf(format string, args ...any) branch { return branch{label: fmt.Sprintf(format, args...)} }

func drawStatus(t *output.Table, r statusReport, isWide bool) {
	state := string(r.Outcome)
	progress := fmt.Sprintf("%s  %d of %d updated", output.Bar(r.UpdatedUsers, r.DesiredUsers, 20), r.UpdatedUsers, r.DesiredUsers)
	if r.State != state && r.State != v1alpha1.ReasonRunning {
		state += " (" + r.State + ")"
	}
	if r.Estimate != nil {
		progress += "; " + describeEstimate(r.Estimate)
	}
	t.Row("Status:", state)
	t.Row("Users:", progress)
	t.Blank()

	tree := statusTree{r, maxBranches}
	if isWide {
		tree.most = math.MaxInt
	}
	t.Line("%s in namespace %s", r.name, r.Namespace)
	drawBranches(t, "", slices.Concat(tree.revisions(), tree.step(), tree.replicas()))

	if r.Message != "" || r.Next != "" {
		t.Blank()
	}
	if r.Message != "" && r.Outcome == release.Progressing {
		t.Row("Waiting:", r.Message)
	} else if r.Message != "" {
		t.Row("Why:", r.Message)
	}
	if r.Next != "" {
		t.Row("Next:", r.Next)
	}
}

func drawBranches(t *output.Table, indent string, branches []branch) {
	for i, b := range branches {
		fork, below := "├─ ", "│  "
		if i == len(branches)-1 {
			fork, below = "└─ ", "   "
		}
		t.Row(append([]any{indent + fork + b.label}, b.cells...)...)
		drawBranches(t, indent+below, b.branches)
	}
}

func describeEstimate(e *release.Estimate) string {
	text := units.Count(int64(e.StepsLeft), "step") + " left"
	if e.SecondsLeft != nil {
		text += ", about " + duration.HumanDuration(time.Duration(max(*e.SecondsLeft, 1))*time.Second)
	}
	return text
}

type statusTree struct {
	statusReport
	most int
}

// cut keeps the first of some branches, and counts the rest.
func (s statusTree) cut(all []branch) []branch {
	if len(all)-1 <= s.most {
		return all
	}
	return append(all[:s.most], leaf("and %d more; -o wide shows all", len(all)-s.most))
}

func (s statusTree) revisions() (all []branch) {
	noun := "revision"
	if s.Kind == v1alpha1.Kind {
		noun = "version"
	}
	for _, r := range s.Revisions {
		b := leaf("%s %s: %s", noun, r.Name, units.Count(r.Users, "user"))
		switch {
		case r.Failure != "":
			b.branches = append(b.branches, leaf("failed its check: %s", r.Failure))
		case !r.InSpec:
			b.label += ", from an earlier spec"
		case r.Users != r.DesiredUsers:
			b.label += fmt.Sprintf(", and the spec wants %d", r.DesiredUsers)
		}
		if len(r.Tenants) > 0 {
			b.branches = append(b.branches, leaf("tenants: %s", output.SomeOf(r.Tenants, s.most)))
		}
		var windows []branch
		for _, w := range r.Waiting {
			opensAt := w.OpensAt.Local().Format("Mon 2 Jan 15:04 MST")
			windows = append(windows, leaf("waiting until %s: %s", opensAt, output.SomeOf(w.Names, s.most)))
		}
		b.branches = slices.Concat(b.branches, s.cut(windows), s.pods(r))
		all = append(all, b)
	}
	return all
}

// pods lists first those that have a problem.
func (s statusTree) pods(r release.Revision) []branch {
	var troubled, well []branch
	for _, pod := range r.Pods {
		label := "pod " + cmp.Or(pod.Name, "of "+pod.Replica)
		b := branch{label: label, cells: []any{"limits " + limits(pod.Limits), cmp.Or(pod.Problem, "running")}}
		if pod.Name == "" {
			b.cells[0] = "-"
		} else if pod.Limits == (release.Size{}) {
			b.cells[0] = "no limits"
		}
		if pod.Problem != "" {
			troubled = append(troubled, b)
		} else {
			well = append(well, b)
		}
	}
	return s.cut(append(troubled, well...))
}

func (s statusTree) step() []branch {
	step := s.Step
	if step == nil {
		return nil
	}
	b := leaf("step %s: %s", step.ID, output.Move(step.Users, step.From, step.To))
	if step.Undo {
		b.label += ", back to where they were"
	}
	var phases []string
	for _, phase := range step.Phases {
		if phase == step.Phase {
			phases = append(phases, fmt.Sprintf("[%s %s]", phase, duration.HumanDuration(max(0, s.time.Sub(step.Since.Time)))))
		} else {
			phases = append(phases, string(phase))
		}
	}
	b.branches = append(b.branches, leaf("phase: %s", strings.Join(phases, " › ")))
	if len(step.Tenants) > 0 {
		b.branches = append(b.branches, leaf("tenants: %s", output.SomeOf(step.Tenants, s.most)))
	}
	if step.Check != nil {
		b.branches = append(b.branches, describeCheck(step.Check))
	}
	return []branch{b}
}

func describeCheck(check *v1alpha1.Checks) branch {
	b := leaf("check: stays up and Ready for %ds; on failure, %s", check.Seconds, cmp.Or(check.OnFailure, v1alpha1.OnFailureRollback))
	for _, metric := range check.Metrics {
		var bounds []string
		if metric.Min != nil {
			bounds = append(bounds, fmt.Sprint("at least ", *metric.Min))
		}
		if metric.Max != nil {
			bounds = append(bounds, fmt.Sprint("at most ", *metric.Max))
		}
		b.branches = append(b.branches, leaf("metric %s: %s", metric.Name, strings.Join(bounds, " and ")))
	}
	return b
}

func (s statusTree) replicas() (all []branch) {
	for _, r := range s.Replicas {
		b := leaf("budget on %s", cmp.Or(r.Node, "no node yet"))
		if r.State != "" {
			b = leaf("replica %s: %s, on %s", r.Name, r.State, cmp.Or(r.Node, "no node yet"))
		}
		b.branches = []branch{holdings(r)}
		all = append(all, b)
	}
	return s.cut(all)
}

func holdings(r release.Replica) branch {
	held, budget := r.Allocated, r.Budget
	memory := fmt.Sprintf("%s %s of %s",
		output.Bar(held.MemoryBytes, budget.MemoryBytes, 10), units.Mi(held.MemoryBytes), units.Mi(budget.MemoryBytes))
	if r.Reserved != nil && r.Node == "" {
		return leaf("asks for %s", output.SizeOf(*r.Reserved))
	} else if r.Reserved != nil {
		return leaf("reserved %s   memory needed %s   used %s", output.SizeOf(*r.Reserved), memory, output.Measured(r.UsedBytes))
	}
	return leaf("cpu %s %s of %s   memory %s",
		output.Bar(held.MilliCPU, budget.MilliCPU, 10), units.CPU(held.MilliCPU), units.CPU(budget.MilliCPU), memory)
}
