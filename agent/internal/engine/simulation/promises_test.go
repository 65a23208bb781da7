package simulation

import (
	"os"
	"path"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/polypod/polypod/agent/internal/store"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/costmodel"
)

// The checks in this file do their own sums, and use neither the engine's
// ledger nor the cost model's formulas.

var resources = []costmodel.Resource{costmodel.CPU, costmodel.Memory}

func over(a, b size) bool { return a.MilliCPU > b.MilliCPU || a.MemoryBytes > b.MemoryBytes }

func available(r *store.Record) size {
	budget := r.Spec.GetBudget()
	return size{MilliCPU: budget.GetMilliCpu(), MemoryBytes: budget.GetMemoryBytes() - r.Spec.GetSharedMemoryBytes()}
}

// sizeAt returns a version's size with more users than it has.
func sizeAt(r *store.Record, version string, more int64) size {
	for _, v := range r.Spec.GetVersions() {
		if users := r.Users[version] + more; v.GetName() == version {
			return size{
				MilliCPU:    v.GetBase().GetMilliCpu() + users*v.GetPerUser().GetMilliCpu(),
				MemoryBytes: v.GetBase().GetMemoryBytes() + users*v.GetPerUser().GetMemoryBytes(),
			}
		}
	}
	return size{}
}

func versionOf(spec *pb.Spec, name string) *pb.VersionSpec {
	if i := slices.IndexFunc(spec.GetVersions(), func(v *pb.VersionSpec) bool { return v.GetName() == name }); i >= 0 {
		return spec.GetVersions()[i]
	}
	return nil
}

// sizeOf returns the size that a record calls for.
func sizeOf(r *store.Record, version string) size {
	if last, keeps := r.LastSizes[version]; keeps && versionOf(r.Spec.Spec, version) != nil {
		return size(last)
	}
	if r.Step != nil && r.Step.To == version {
		return sizeAt(r, version, r.Step.Users)
	}
	return sizeAt(r, version, 0)
}

func rounded(s size) size {
	page := int64(os.Getpagesize())
	return size{MilliCPU: s.MilliCPU / 10 * 10, MemoryBytes: s.MemoryBytes / page * page}
}

func inPlace(r *store.Record) bool { return r.Spec.GetResize() == pb.Resize_RESIZE_IN_PLACE }

// sum adds up the members' limits, each as given by of.
func (s *sim) sum(of func(*container) size) (total size) {
	for _, c := range s.containers {
		if isMember(c) {
			total = total.Plus(of(c).Min(size{MilliCPU: 1 << 50, MemoryBytes: 1 << 50}))
		}
	}
	return total
}

func actual(c *container) size { return c.limits }

// Promise 1: the sizes that the agent has set never sum past the budget.

// checkAdmitted checks a record by the paper's formulas.
func (s *sim) checkAdmitted(r *store.Record) {
	if s.measured {
		return
	}
	s.checkLastSizes(r)
	var peak size
	for _, version := range versions {
		peak = peak.Plus(sizeOf(r, version))
	}
	if step := r.Step; step != nil && !inPlace(r) {
		peak = peak.Plus(sizeAt(r, step.To, 0).Max(sizeAt(r, step.From, -step.Users)))
	}
	if room := available(r); !r.Deleted && (peak.MilliCPU >= room.MilliCPU || peak.MemoryBytes >= room.MemoryBytes) {
		s.fail("budget", "a change was recorded that needs %s of %s", show(peak), show(room))
	}
}

// checkSum follows every change, as long as all limits are the agent's own.
func (s *sim) checkSum() {
	if r := s.recorded; r != nil && !s.measured && !s.disturbed && over(s.sum(actual), available(r)) {
		s.fail("budget", "the limits add up to %s of %s", show(s.sum(actual)), show(available(r)))
	}
}

// checkRise holds even when others have set limits: the agent adds nothing to
// a sum that it could know to be too large.
func (s *sim) checkRise(c *container, from, to size) {
	total := s.sum(func(other *container) size {
		if other == c {
			return to
		}
		return other.limits.Min(other.seen)
	})
	for _, r := range resources {
		if to.Of(r) > from.Of(r) && total.Of(r) > available(s.recorded).Of(r) {
			s.fail("budget", "with %s for %s, the limits add up to %s of %s", show(to), c.ID, show(total), show(available(s.recorded)))
		}
	}
}

func (s *sim) checkPlacement(c *container) {
	if s.measured {
		if proto.Equal(s.recorded.Spec.Spec, s.spec) { // or else a new spec is on disk, and may not be in force yet
			s.checkOwnLimits(c)
		}
		return
	}
	private := s.groups[path.Dir(c.CgroupsPath)]
	if !isMember(c) || s.recorded == nil || private == nil || private.limits.MemoryBytes == cgroup.Unlimited {
		s.fail("budget", "%s was placed where no budget is in force for it", c.ID)
		return
	}
	s.checkRise(c, size{}, c.limits)
	s.checkSum()
}

func (s *sim) checkResize(c *container, to size) {
	r := s.recorded
	if !isMember(c) || r == nil || r.Deleted {
		s.fail("budget", "%s is no member, and was resized", c.ID)
		return
	}
	if !slices.Contains(s.containers, c) {
		return
	}
	if s.measured {
		s.checkOnlyRaised(c, to)
		return
	}
	held := c.limits.Max(c.claimed)
	s.checkRise(c, held, to)
	s.checkLowering(c.CgroupsPath, c.group, to.MemoryBytes)
	// Promise 3 rests on this: after a crash, the record still covers the node.
	if want := rounded(sizeOf(r, c.Version)); inPlace(r) && (over(want.Min(c.limits), to) || over(to, s.entitled(c).Max(held))) {
		s.fail("record first", "%s went from %s to %s while the record says %s", c.ID, show(c.limits), show(to), show(want))
	} else if !s.disturbed && want.MemoryBytes < to.MemoryBytes && to.MemoryBytes < c.limits.MemoryBytes {
		s.tally["partly shrunk"]++
	}
}

// Promise 2: no limit is lowered below the usage that the agent has just read.
// Promise 4, that members outlive the agent, is checked with it: setLimits
// fails if the kernel would kill, and checkReconciled if a throttle stays.

func (s *sim) checkLowering(name string, g *group, bytes int64) {
	if bytes >= g.limits.MemoryBytes {
		return
	}
	s.tally["lowered"]++
	switch {
	case g.read < 0 || s.v2 && g.high > bytes:
		s.fail("usage", "%s was lowered without its usage being held and read", name)
	case g.read > bytes:
		s.fail("usage", "%s was lowered to %d, below the usage of %d just read", name, bytes, g.read)
	}
}

// checkThrottle checks that a member stays throttled below a limit that is
// on its way.
func (s *sim) checkThrottle(name string, high int64) {
	for _, c := range s.under(name) {
		if c.CgroupsPath == name && c.late != nil && c.late.MemoryBytes < min(high, c.limits.MemoryBytes) {
			s.fail("usage", "%s may now outgrow the limit of %s that is on its way", c.ID, show(*c.late))
		}
	}
}

// alone reports whether c is the only container of a version that is recorded. One that another Pod has given up
// counts, since once its successor has gone, the agent cannot tell it from one that is about to start.
func (s *sim) alone(c *container) bool {
	mayRun := func(other *container) bool { return isMember(other) || other.abandoned && other.PodUID != c.PodUID }
	return s.recorded != nil && !s.recorded.Deleted && versionOf(s.recorded.Spec.Spec, c.Version) != nil &&
		len(s.where(func(other *container) bool { return mayRun(other) && other.Version == c.Version })) == 1
}

// Promise 3: an acknowledged call is never lost.

// checkState checks that the agent is in one of the allowed states.
func (s *sim) checkState(allowed ...state) {
	var now state
	if p := s.get(); p != nil {
		latest := p.GetRequestedSpec()
		if s.spec = p.GetSpec(); latest == nil {
			latest = s.spec
		}
		now = state{exists: true, step: p.GetStatus().GetStep().GetId(), spec: latest.GetSharedFiles()[0]}
		for _, v := range p.GetStatus().GetVersions() {
			now.users[slices.Index(versions, v.GetName())] = v.GetUsers()
		}
	}
	if !slices.Contains(allowed, now) {
		s.fail("acknowledged", "the state is %+v, want one of %+v", now, allowed)
	}
	if id := s.known.step; id != "" && now.exists && now.users != s.known.users {
		if s.moved[id] {
			s.fail("acknowledged", "%s moved its users twice", id)
		}
		s.moved[id] = true
		s.tally["committed"]++
	}
	if _, written := s.steps[s.known.step]; s.known.step != now.step && (written || s.acknowledged == s.known.step) {
		s.closed[s.known.step] = true
	}
	s.known = now
	s.checkSum()
	s.checkMeasuredSizes()
}

// checkGrown checks that a destination, if it has one container, has room for
// the users that its caller will now move.
func (s *sim) checkGrown(destination []*container) {
	if len(destination) != 1 || !inPlace(s.recorded) {
		return
	}
	c := destination[0]
	if s.measured {
		if s.alone(c) && slices.Contains(s.containers, c) {
			s.checkOwnLimits(c)
		}
		return
	}
	if want := rounded(sizeOf(s.recorded, c.Version)); s.alone(c) && slices.Contains(s.containers, c) && over(want, c.limits) {
		s.fail("acknowledged", "the step is open, but %s has %s and needs %s", c.ID, show(c.limits), show(want))
	}
}
