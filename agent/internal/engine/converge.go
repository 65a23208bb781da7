package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/polypod/polypod/agent/internal/ledger"
	"github.com/polypod/polypod/agent/internal/memlimit"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/cri"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/units"
)

// converge makes the node match the record, as far as is safe now. It must
// follow an observe under the same hold of opLock. What it cannot do it notes for the
// status, and tries again soon.
func (p *polyPod) converge(ctx context.Context) {
	p.buildTree(ctx)

	p.mu.Lock()
	var instances, shrinking, others []*container
	l := p.ledgerLocked()
	for _, c := range p.containersLocked(slices.Concat(l.Instances(), l.Strays)) {
		switch stray := slices.Contains(l.Strays, c.entry()); {
		case !c.Running:
		case c.IsRead && !stray:
			instances = append(instances, c)
		case c.RollbackMemory == 0:
			others = append(others, c)
		case c.IsRead: // it has become a stray while a shrink was on its way
			shrinking = append(shrinking, c)
		}
	}
	var unbuilt []cgroup.Tree
	if p.node.parentErr != nil {
		unbuilt = append(unbuilt, p.tree)
	}
	p.mu.Unlock()
	for _, c := range shrinking {
		err := p.callOffShrink(ctx, c)
		if p.noteResult(c, err); err == nil {
			others = append(others, c)
		}
	}
	_ = p.engine.unthrottle(ctx, others, unbuilt...) // the next reconcile tries again

	if p.record.IsMeasured() {
		p.repairMeasuredMembers(ctx, slices.Concat(instances, others))
	} else {
		p.repairRetired(ctx)
		p.resizeDeclared(ctx, instances)
	}
	p.releaseAnchors()
}

// repairRetired takes the CPU of each retired stray back to its last size. A loan that an earlier
// run of the agent has left would otherwise count against the budget until the stray exits.
func (p *polyPod) repairRetired(ctx context.Context) {
	p.mu.Lock()
	l := p.ledgerLocked()
	var drifted []*container
	limits := map[*container]costmodel.Resources{}
	for _, c := range p.containersLocked(l.Strays) {
		have, cpu := c.Limits.Max(c.Pending), l.RetiredCPU(c.entry())
		if c.Running && c.IsRead && cpu != 0 && have.MilliCPU > cpu {
			drifted, limits[c] = append(drifted, c), costmodel.Resources{MilliCPU: cpu, MemoryBytes: have.MemoryBytes}
		}
	}
	p.mu.Unlock()
	for _, c := range drifted {
		p.noteResult(c, p.update(ctx, c, limits[c]))
	}
}

// resizeDeclared brings the limits of a declared PolyPod's instances to their sizes.
func (p *polyPod) resizeDeclared(ctx context.Context, instances []*container) {
	// Shrink before growing, so that growth finds the room it was admitted to.
	errs := make([]error, len(instances))
	for i, c := range instances {
		_, want, _ := p.sizes(c)
		errs[i] = cmp.Or(p.shrink(ctx, c, want.MemoryBytes), p.warmingUp(c))
	}
	p.op.privateErr = p.limitPrivate(ctx)
	for i, c := range instances {
		if errs[i] == nil || memlimit.IsDeferral(errs[i]) {
			errs[i] = errors.Join(p.grow(ctx, c), errs[i])
		}
		p.noteResult(c, errs[i])
	}
}

func (p *polyPod) noteResult(c *container, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(err, fs.ErrNotExist) { // its cgroup has gone, and so has it
		p.dropLocked(c.ID)
		return
	}
	if err != nil && (c.err == nil || c.err.Error() != err.Error()) {
		p.log.Warn("a member is not at its size", "pod", c.PodName, "version", c.Version, "reason", err)
	}
	c.err = err
}

// unthrottle ends any throttle that a crash has left on trees, or on
// containers that are not going to be resized.
func (e *Engine) unthrottle(ctx context.Context, containers []*container, trees ...cgroup.Tree) (failures error) {
	var groups []string
	for _, c := range containers {
		groups = append(groups, c.Cgroup)
	}
	for _, tree := range trees {
		if tree.Parent == "" {
			continue
		}
		groups = append(groups, tree.Private())
		if e.standalone() { // an anchor's cgroup is the kubelet's
			groups = append(groups, tree.Parent)
		}
	}
	for _, group := range groups {
		if err := memlimit.Unthrottle(ctx, e.cfg.Cgroups, group); !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// sizes returns the limits that c has and those that it should have. If unsure,
// an earlier update may yet take effect, and have is the most that it can leave:
// the member may grow into that before the next update arrives.
func (p *polyPod) sizes(c *container) (have, want costmodel.Resources, unsure bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return c.Limits.Max(c.Pending), ledger.LimitsFor(p.entitlement(c)), c.HasPending()
}

// shrink lowers c's CPU to its size, and its memory limit to the given one.
func (p *polyPod) shrink(ctx context.Context, c *container, memory int64) error {
	if err := p.callOffShrink(ctx, c); err != nil {
		return err
	}
	have, want, _ := p.sizes(c)
	cpu := min(have.MilliCPU, want.MilliCPU)

	var failed bool
	set := func(bytes int64) error {
		p.setRollbackMemory(c, have.MemoryBytes)
		err := p.update(ctx, c, costmodel.Resources{MilliCPU: cpu, MemoryBytes: bytes})
		if _, _, unsure := p.sizes(c); err != nil && !unsure { // the runtime has not heard of it
			p.setRollbackMemory(c, 0)
		}
		failed = err != nil
		return err
	}
	err := p.lowerMember(ctx, c, have.MemoryBytes, memory, set)
	if memlimit.IsDeferral(err) && !failed {
		fallback := p.fallbackLimit(c, have.MemoryBytes)
		if fallbackErr := p.lowerMember(ctx, c, have.MemoryBytes, fallback, set); !memlimit.IsDeferral(fallbackErr) {
			err = cmp.Or(fallbackErr, err)
		}
	}
	if failed { // the throttle stays, or a late update could kill
		return err
	}
	p.setRollbackMemory(c, 0)
	if err = errors.Join(err, memlimit.Unthrottle(ctx, p.engine.cfg.Cgroups, c.Cgroup)); err != nil && !memlimit.IsDeferral(err) {
		return err
	}

	// CPU does not wait for memory that is deferred. And as the runtime orders
	// the updates of one container, one that succeeds settles any before it.
	if have, _, unsure := p.sizes(c); unsure || have.MilliCPU > cpu {
		return cmp.Or(p.update(ctx, c, costmodel.Resources{MilliCPU: cpu, MemoryBytes: have.MemoryBytes}), err)
	}
	return err
}

// fallbackLimit returns the memory limit for a member that has the limit have and
// cannot shrink to its size yet. It keeps that limit if the budget allows.
// Otherwise, as when it started with none, it gets its usage and a quarter
// more, so that it does not hold up every other version.
func (p *polyPod) fallbackLimit(c *container, have int64) int64 {
	p.mu.Lock()
	room, size := p.ledgerLocked().MemoryFor(c.entry()), p.entitlement(c).MemoryBytes
	p.mu.Unlock()
	if have <= room || c.InUse == nil {
		return have
	}
	used := *c.InUse
	limit := used + max(used/4, 8<<20)
	if used+2*memlimit.Margin(room) <= room {
		limit = min(limit, room)
	}
	if limit <= size { // it is not its usage that is in the way
		return have
	}
	return min(have, ledger.MemoryLimitFor(limit))
}

// callOffShrink puts the old memory limit back if c's last shrink failed, and may yet land.
func (p *polyPod) callOffShrink(ctx context.Context, c *container) error {
	if c.RollbackMemory == 0 {
		return nil
	}
	have, want, _ := p.sizes(c)
	budget := ledger.LimitsFor(convert.Resources(p.record.Spec.GetBudget()))
	old := max(have.MemoryBytes, min(c.RollbackMemory, budget.MemoryBytes))
	cpu := min(have.MilliCPU, cmp.Or(want.MilliCPU, budget.MilliCPU)) // a stray's version may have no size
	if err := p.update(ctx, c, costmodel.Resources{MilliCPU: cpu, MemoryBytes: old}); err != nil {
		return err
	}
	p.setRollbackMemory(c, 0)
	return nil
}

// callOffShrinks must come before the members are forgotten. That lifts their throttles, and one
// could then outgrow a limit that is still on its way.
func (p *polyPod) callOffShrinks(ctx context.Context) error {
	p.mu.Lock()
	shrinking := slices.DeleteFunc(p.membersLocked(), func(c *container) bool { return !c.Running || c.RollbackMemory == 0 })
	p.mu.Unlock()
	for _, c := range shrinking {
		p.readLimits(c) // an update from an old reading could lower what another writer has raised
		err := c.ReadErr
		if err == nil {
			err = p.callOffShrink(ctx, c)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return status.Errorf(codes.Unavailable,
				"a shrink of the Pod %s may yet take effect, and could not be called off; try again: %v", c.PodName, err)
		}
	}
	return nil
}

func (p *polyPod) setRollbackMemory(c *container, bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.RollbackMemory = bytes
}

// grow raises whichever of c's limits is too low, if there is room.
func (p *polyPod) grow(ctx context.Context, c *container) error {
	have, want, _ := p.sizes(c)
	next := have.Max(want).Max(costmodel.Resources{MemoryBytes: p.undoLimit(c)})
	if next == have {
		return nil
	}
	p.mu.Lock()
	err, earlier := p.node.parentErr, c.Pending
	if err == nil {
		err = p.ledgerLocked().CheckGrow(c.entry(), next)
	}
	if err == nil {
		c.Pending = c.Pending.Max(next) // from here on, hooks see the room as taken
	}
	p.mu.Unlock()
	if err != nil {
		return err
	}
	return p.send(ctx, c, next, earlier)
}

// update sets c's limits through the runtime and reads them back.
func (p *polyPod) update(ctx context.Context, c *container, limits costmodel.Resources) error {
	p.mu.Lock()
	earlier := c.Pending
	c.Pending = c.Pending.Max(limits)
	p.mu.Unlock()
	return p.send(ctx, c, limits, earlier)
}

// send is update for limits that are noted as pending. If the runtime never
// gets to hear of them, what was pending earlier stands.
func (p *polyPod) send(ctx context.Context, c *container, limits, earlier costmodel.Resources) error {
	if err := p.endLoan(c); err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		c.Pending = earlier
		return err
	}
	defer p.reviewLoans()

	c.sentAt = time.Now()
	err := p.engine.cfg.Runtime.Resize(ctx, c.ID, cri.Size(zeroIfUnlimited(limits)))
	got, readErr := p.engine.cfg.Cgroups.Limits(c.Cgroup)
	if readErr != nil {
		return errors.Join(err, readErr)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	c.Limits = costmodel.Resources(got)
	if err != nil {
		return err
	}
	if c.Limits != limits {
		return fmt.Errorf("the runtime accepted %s, but cgroup %s has %s",
			units.Size(zeroIfUnlimited(limits)), c.Cgroup, units.Size(zeroIfUnlimited(c.Limits)))
	}
	c.Pending = costmodel.Resources{}
	p.log.Debug("resized", "pod", c.PodName, "version", c.Version, "limits", units.Size(zeroIfUnlimited(limits)))
	return nil
}

// checkGrown says why a version's running instances have not reached their size.
func (p *polyPod) checkGrown(version string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.ledgerLocked()
	instances := l.Account(version).Instances
	// An instance that has ended unseen keeps its place for a while, and what then runs is not resized.
	runs := func(c *ledger.Container) bool { return c.Running && c.Version == version }
	if !slices.ContainsFunc(instances, runs) && slices.ContainsFunc(l.Strays, runs) {
		return fmt.Errorf("version %q could not be grown: %w", version, l.Surplus)
	}
	for _, c := range p.containersLocked(instances) {
		if c.Running && (!c.IsRead || p.leastLimits(c).Exceeds(c.Limits) || c.err != nil && !memlimit.IsDeferral(c.err)) {
			return fmt.Errorf("version %q could not be grown: %w", version, cmp.Or(c.err, errJustStarted))
		}
	}
	return nil
}

// leastLimits returns the lowest limits at which an instance can serve its users.
func (p *polyPod) leastLimits(c *container) costmodel.Resources {
	if p.record.IsMeasured() {
		return ledger.LimitsFor(convert.Resources(ledger.Version(p.record.Spec.Spec, c.Version).GetLimits()))
	}
	return ledger.LimitsFor(p.entitlement(c))
}

var errJustStarted = errors.New("it has only just started")
