// Package ledger works out who holds what of a PolyPod's budget, from its record and its
// containers, and whether there is room for more. It does no I/O, and reads no clock.
//
// Each version has an account. Its instances are the containers that run it: one, or under
// Restart two while one replaces the other. Any other member is a stray.
//
// A member of a declared PolyPod holds its limits. A member of a measured one holds what it uses.
package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/polypod/polypod/agent/internal/measured"
	"github.com/polypod/polypod/agent/internal/memlimit"
	"github.com/polypod/polypod/agent/internal/store"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/units"
)

// Ledger is a budget at one moment. It points to its containers, and holds for as long as they do not change.
type Ledger struct {
	// Accounts are in the order of the spec.
	Accounts []Account
	// Strays are surplus containers and those of unknown versions. They count
	// against the budget, and are not brought to any size.
	Strays []*Container
	// Available is the budget less the shared memory.
	Budget, Available costmodel.Resources
	// LeftoverBytes is what containers that have ended have left in memory-backed volumes. It is for
	// the caller to set. Admission counts it, but it keeps no container from starting again at its
	// size, since that may be the only one that can delete the files.
	LeftoverBytes int64
	// Surplus describes a container that its version has no place for.
	Surplus error
	// Unknown describes a container whose limits could be anything.
	Unknown error

	record *store.Record
	// spec is the record's, with the sizes that are in force.
	spec *pb.Spec
	now  time.Time
	// strayHeld is the strays' limits, and held that of every container.
	strayHeld, held costmodel.Resources
	// unbounded describes a container whose limits alone pass the budget.
	unbounded error
}

// Account is one version's entry in a ledger.
type Account struct {
	Name      string
	Desired   costmodel.Resources
	Instances []*Container
	// Garbage is the memory beyond its size that users who came back would find
	// taken. It is 0 under Restart, where they would get a new Pod.
	Garbage int64

	// live is what the instances hold or are about to.
	live costmodel.Resources
	// needsInstance is set if no instance is meant to have the desired size: there is
	// none, or under Restart the one there is awaits its replacement.
	needsInstance bool
}

// Allocated is what admission counts for the version.
func (a *Account) Allocated() costmodel.Resources {
	if a.needsInstance {
		return a.live.Plus(a.Desired)
	}
	return a.live
}

// mostHeld keeps sums within the cost model's range.
var mostHeld = costmodel.Resources{MilliCPU: costmodel.MaxAmount, MemoryBytes: costmodel.MaxAmount}

// New returns the ledger of a PolyPod whose cgroups are tree. Its containers may come in any order.
func New(r *store.Record, tree cgroup.Tree, containers []*Container, now time.Time) *Ledger {
	l := &Ledger{record: r, spec: r.SizedSpec(), now: now, Budget: convert.Resources(r.Spec.GetBudget())}
	l.Available = l.Budget.Minus(costmodel.Resources{MemoryBytes: l.spec.GetSharedMemoryBytes()})
	for _, v := range l.spec.GetVersions() {
		l.Accounts = append(l.Accounts, Account{Name: v.GetName(), Desired: desired(r, v), needsInstance: true})
	}
	members := Members(tree, containers)
	if r.IsMeasured() { // a Pod that starts beside another of its version takes its place
		slices.SortStableFunc(members, func(a, b *Container) int { return b.Created.Compare(a.Created) })
	}
	for _, c := range members {
		l.add(c)
	}
	return l
}

func (l *Ledger) add(c *Container) {
	if !l.record.IsMeasured() {
		l.checkLimits(c)
	}
	held := l.Holding(c)
	l.held = l.held.Plus(held).Min(mostHeld)

	a := l.Account(c.Version)
	if a != nil {
		if err := l.checkInstance(a, c); err != nil {
			l.Surplus, a = cmp.Or(l.Surplus, err), nil
		}
	}
	if a == nil {
		l.Strays, l.strayHeld = append(l.Strays, c), l.strayHeld.Plus(held).Min(mostHeld)
		return
	}
	a.Instances = append(a.Instances, c)
	a.live = a.live.Plus(held.Max(l.entitlement(c))).Min(mostHeld)
	a.needsInstance = a.needsInstance && Target(l.record, c) != a.Desired
	if c.Running && !l.isRestart() && !l.record.IsMeasured() {
		a.Garbage = l.garbage(c)
	}
}

// checkLimits notes a container whose limits do not tell what it holds.
func (l *Ledger) checkLimits(c *Container) {
	if c.ReadErr != nil {
		l.Unknown = fmt.Errorf("nothing grows while the limits of Pod %q cannot be read: %w", c.PodName, c.ReadErr)
	}
	if c.Limits.Exceeds(l.Budget) {
		l.unbounded = fmt.Errorf("the Pod %q has no limit, or one above the whole budget; free memory in it, or delete it", c.PodName)
	}
}

func (l *Ledger) isRestart() bool { return l.record.Spec.GetResize() == pb.Resize_RESIZE_RESTART }

func (l *Ledger) entitlement(c *Container) costmodel.Resources {
	return Entitlement(l.record, c, l.now)
}

// garbage returns how much memory an instance uses beyond its size, and a margin
// with any. If that is not known, it is all that its limit allows.
func (l *Ledger) garbage(c *Container) int64 {
	needs, size := l.Holding(c).MemoryBytes, Target(l.record, c).MemoryBytes
	if c.InUse != nil && *c.InUse <= size {
		needs = size
	} else if c.InUse != nil {
		needs = min(needs, memlimit.Least(*c.InUse))
	}
	return max(needs, l.entitlement(c).MemoryBytes) - size
}

// Holding is what c can use. With no limit, that is the whole budget.
// In a measured PolyPod it is what c does use, up to its request.
func (l *Ledger) Holding(c *Container) costmodel.Resources {
	if l.record.IsMeasured() {
		most := measured.MostPrivate(l.spec, Version(l.spec, c.Version))
		return costmodel.Resources{MemoryBytes: min(measured.RoundUp(c.UsedBytes), most)}
	}
	return c.Limits.Max(c.Pending).Max(costmodel.Resources{MemoryBytes: c.RollbackMemory}).Min(l.Budget)
}

// Account returns the named version's, or nil.
func (l *Ledger) Account(version string) *Account {
	for i := range l.Accounts {
		if l.Accounts[i].Name == version {
			return &l.Accounts[i]
		}
	}
	return nil
}

// Instances returns those of all versions.
func (l *Ledger) Instances() (all []*Container) {
	for _, a := range l.Accounts {
		all = append(all, a.Instances...)
	}
	return all
}

// Allocated is all that admission counts.
func (l *Ledger) Allocated() costmodel.Resources {
	all := l.unowned()
	for i := range l.Accounts {
		all = all.Plus(l.Accounts[i].Allocated())
	}
	return all
}

// unowned is what admission counts for no version.
func (l *Ledger) unowned() costmodel.Resources {
	return l.strayHeld.Plus(costmodel.Resources{MemoryBytes: l.LeftoverBytes}).Min(mostHeld)
}

// LeftoversExceedBudget reports whether there are some, and they do not fit beside the members' limits.
func (l *Ledger) LeftoversExceedBudget() bool {
	return l.LeftoverBytes > 0 && l.held.MemoryBytes+l.LeftoverBytes > l.Available.MemoryBytes
}

// DescribeLeftovers puts them in words.
func (l *Ledger) DescribeLeftovers() string {
	return "a container that has ended has left " + units.Mebibytes(l.LeftoverBytes) +
		" in a memory-backed volume, which stays until the files or their Pod are deleted"
}

// OverBudget says why nothing may grow, or is nil. It always is for a measured PolyPod, whose members are never held back.
func (l *Ledger) OverBudget() error {
	if l.record.IsMeasured() {
		return nil
	}
	if l.Surplus == nil && l.held.Exceeds(l.Available) {
		return fmt.Errorf("the members' limits add up to %s, more than the %s they have; "+
			"stop the stray Pods, or free memory in the deferred versions",
			units.Figures(l.held), units.Figures(l.Available))
	}
	return cmp.Or(l.Surplus, l.unbounded)
}

// Shortfall returns the memory that a measured PolyPod's budget lacks for all that admission counts.
func (l *Ledger) Shortfall() int64 {
	if !l.record.IsMeasured() {
		return 0
	}
	return max(0, l.Allocated().MemoryBytes-l.Available.MemoryBytes)
}

// MemoryFor returns the most that c can keep if every version is to have its own.
func (l *Ledger) MemoryFor(c *Container) int64 {
	room := l.Available.MemoryBytes - l.LeftoverBytes + l.Holding(c).MemoryBytes
	for i := range l.Accounts {
		room -= l.Accounts[i].Allocated().MemoryBytes
	}
	return room
}

// Spare returns how far an instance's memory limit could be lowered now, although not to its size.
func (l *Ledger) Spare(c *Container) int64 {
	if l.record.IsMeasured() || c.InUse == nil || !c.IsRead || c.RollbackMemory != 0 || c.HasPending() {
		return 0
	}
	return max(0, c.Limits.MemoryBytes-max(memlimit.Least(*c.InUse+c.ToCome), l.entitlement(c).MemoryBytes))
}

// Trimmed returns l as it would be if the given instances gave up what they can spare.
func (l *Ledger) Trimmed(instances ...*Container) *Ledger {
	t := *l
	t.Accounts = slices.Clone(l.Accounts)
	for _, c := range instances {
		if a := t.Account(c.Version); slices.Contains(a.Instances, c) && !c.Limits.Exceeds(l.Budget) {
			a.live.MemoryBytes -= l.Spare(c)
		}
	}
	return &t
}
