package view

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/output"
	"github.com/polypod/polypod/cli/internal/release"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/units"
)

// budgets is what "top" prints, in any format.
type budgets struct {
	Items []budgetUse `json:"items"`
	notes []string
}

// budgetUse says who holds what of one PolyPod's budget.
type budgetUse struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	Budget    release.Size `json:"budget"`
	// Reserved is set for a measured replica, as in release.Replica.
	Reserved   *release.Size `json:"reserved,omitempty"`
	Versions   []holding     `json:"versions"`
	Strays     *holding      `json:"strays,omitempty"`
	Shared     holding       `json:"shared"`
	Free       release.Size  `json:"free"`
	MeasuredAt metav1.Time   `json:"measuredAt,omitzero"`

	heading string
	step    *v1alpha1.Step
}

type holding struct {
	Name      string       `json:"name,omitempty"`
	Users     *int64       `json:"users,omitempty"`
	Deferred  bool         `json:"deferred,omitempty"`
	Allocated release.Size `json:"allocated"`
	UsedBytes *int64       `json:"usedBytes,omitempty"`
}

func newBudgets(items []item, from source) budgets {
	all := budgets{Items: []budgetUse{}}
	if len(items) == 0 {
		all.notes = append(all.notes, from.nothingFound())
	}
	for _, one := range items {
		if len(one.PolyPods) == 0 {
			all.notes = append(all.notes, fmt.Sprintf("%s in namespace %s has no replicas.", one.Resource, one.Meta().Namespace))
		}
		all.Items = append(all.Items, budgetUses(one)...)
	}
	return all
}

// budgetUses returns the use of the budget in each of an item's PolyPods.
func budgetUses(one item) (all []budgetUse) {
	if one.onNode != nil {
		p := one.PolyPods[0]
		return []budgetUse{newBudgetUse(p, p.Spec.SharedMemory.Value(), health(one.onNode), fmt.Sprint("slots ", p.Status.Slots))}
	}
	state := one.Status(time.Now()).State
	for _, p := range one.PolyPods {
		reported := "not measured yet"
		if usage := p.Status.Report.Usage; usage != nil {
			reported = "measured " + age(usage.Time.Time) + " ago"
		}
		all = append(all, newBudgetUse(p, release.SharedBytes(p), state, "node "+cmp.Or(p.Status.Node, "<none>")+"  "+reported))
	}
	return all
}

// newBudgetUse returns the use of a PolyPod's budget. state and detail are for its heading.
func newBudgetUse(p *v1alpha1.PolyPod, sharedMemory int64, state, detail string) budgetUse {
	usage, replica := p.Status.Report.Usage, release.ReplicaFor(p)
	amounts := func(r v1alpha1.Resources) costmodel.Resources { return costmodel.Resources(release.SizeOf(r)) }
	use := budgetUse{
		Namespace: p.Namespace, Name: p.Name, Budget: replica.Budget, Reserved: replica.Reserved,
		Versions: []holding{}, step: p.Status.Step,
	}
	room := "budget " + output.SizeOf(use.Budget)
	if use.Reserved != nil {
		room = "reserved " + output.SizeOf(*use.Reserved)
	}
	use.heading = fmt.Sprintf("%s/%s  %s  %s  %s", p.Namespace, p.Name, state, room, detail)
	if use.Shared.Allocated.MemoryBytes = sharedMemory; usage != nil {
		use.Shared.UsedBytes, use.MeasuredAt = usage.SharedBytes, usage.Time
	}
	rest := amounts(p.Status.Allocated)
	free := costmodel.Resources(use.Budget).Minus(rest).Minus(costmodel.Resources{MemoryBytes: sharedMemory})
	use.Free = release.Size(free.Max(costmodel.Resources{}))
	for _, v := range p.Status.Versions {
		used := usage.Version(v.Name).MemoryBytes
		use.Versions = append(use.Versions, holding{v.Name, new(v.Users), v.Deferred, release.SizeOf(v.Allocated), used})
		rest = rest.Minus(amounts(v.Allocated))
	}
	if len(p.Status.Strays) > 0 {
		use.Strays = &holding{Allocated: release.Size(rest)}
	}
	return use
}

func (b budgets) draw(t *output.Table) {
	for _, note := range b.notes {
		t.Row(note)
	}
	for i, use := range b.Items {
		if i+len(b.notes) > 0 {
			t.Blank()
		}
		use.draw(t)
	}
}

func (u budgetUse) draw(t *output.Table) {
	t.Row(u.heading)
	if step := u.step; step != nil {
		t.Line("moving %s for %s", output.Move(step.Users, step.From, step.To), age(step.BeginTime.Time))
	}
	if u.Reserved != nil { // measured revisions have no shares of CPU
		t.Row("HOLDER", "USERS", "NEEDED", "", "IN USE")
	} else {
		t.Row("HOLDER", "USERS", "CPU", "", "MEMORY", "", "IN USE")
	}
	row := func(name string, users any, h holding) {
		cells, cpu, memory := []any{name, users}, h.Allocated.MilliCPU, h.Allocated.MemoryBytes
		if u.Reserved == nil {
			cells = append(cells, units.CPU(cpu), output.Bar(cpu, u.Budget.MilliCPU, 16))
		}
		t.Row(append(cells, units.HumanBytes(memory), output.Bar(memory, u.Budget.MemoryBytes, 16), output.Measured(h.UsedBytes))...)
	}
	for _, v := range u.Versions {
		if v.Deferred {
			v.Name += " (deferred)"
		}
		row(v.Name, *v.Users, v)
	}
	if u.Strays != nil {
		row("(other Pods)", "-", *u.Strays)
	}
	row("(shared)", "-", u.Shared)
	row("(free)", "-", holding{Allocated: u.Free})
}
