package simulation

import (
	"maps"
	"path"
	"slices"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
)

func conditions(p *pb.PolyPod) map[string]bool {
	all := map[string]bool{}
	for _, c := range p.GetStatus().GetConditions() {
		all[c.GetType()] = c.GetStatus()
	}
	return all
}

// checkReconciled follows a reconcile that nothing upset. It must have cleared
// up after any crash, and its conditions must be true of the node.
func (s *sim) checkReconciled() {
	for _, name := range slices.Sorted(maps.Keys(s.groups)) {
		if s.groups[name].high != cgroup.Unlimited {
			s.fail("throttle", "%s is left with memory.high", name)
		}
	}
	if s.record != s.recorded {
		s.fail("acknowledged", "the disk still has a change that was reported as not made")
	}
	if !s.lends() {
		s.checkNoLoans("the record allows no lending")
	}
	p := s.get()
	if p == nil {
		return
	}
	if s.measured {
		s.checkMeasuredReconciled(p)
		return
	}
	is := conditions(p)
	if is["Deferred"] {
		s.tally["deferred"]++
	}
	if over(s.sum(actual), available(s.recorded)) && is["Ready"] {
		s.fail("conditions", "it is Ready with %s in all", show(s.sum(actual)))
	}
	if !is["Ready"] {
		return
	}
	for _, v := range p.GetStatus().GetVersions() {
		running := s.where(func(c *container) bool { return isRunning(c) && c.Version == v.GetName() })
		if len(running) == 0 {
			s.fail("conditions", "it is Ready, but %s does not run", v.GetName())
		}
		for _, c := range running {
			want := rounded(sizeOf(s.recorded, c.Version))
			if inPlace(s.recorded) && (over(want, c.limits) || c.limits != want && !v.GetDeferred()) {
				s.fail("conditions", "it is Ready and not Deferred, but %s has %s, not %s", c.ID, show(c.limits), show(want))
			}
			if is["Placed"] && path.Base(path.Dir(c.CgroupsPath)) != "private" {
				s.fail("conditions", "it is Placed, but %s is in %s", c.ID, c.CgroupsPath)
			}
		}
	}
}

// settle ends the faults and follows the conditions' advice. Whatever went
// before, the PolyPod must then become Ready at its sizes, or leave nothing.
func (s *sim) settle() {
	s.logf("the faults end")
	s.faultRate, s.busyRate = 0, 0
	s.wait()
	s.startAnchor()
	for _, c := range slices.Clone(s.containers) {
		if c.anon, c.cache = 0, 0; c.abandoned || !s.known.exists && isMember(c) {
			s.kill(c)
		} else if !c.Running {
			s.start(c)
		}
	}
	for round := 0; s.broken == ""; round++ {
		s.reconcile()
		p := s.get()
		if s.settled(p) {
			s.finishMeasuredRelease()
			return
		} else if round == 20 {
			s.fail("recovery", "it does not settle: %v, with the cgroups %v", p.GetStatus(), slices.Collect(maps.Keys(s.groups)))
		}
		for _, stray := range p.GetStatus().GetStrays() {
			s.removePod(stray.GetPodUid())
		}
		// Under Restart, a source that is outdated may have to wait for the step to close.
		if s.replace(); round == 5 {
			s.close()
			s.wait() // for the users that it moved to warm up
		} else if round == 10 && s.tally["retired"] > 0 {
			s.stopRetired()
		}
	}
}

func (s *sim) settled(p *pb.PolyPod) bool {
	if p == nil {
		for name := range s.groups {
			if path.Base(name) == "private" || within(name, "/polypod") {
				return false
			}
		}
		return s.record == nil
	}
	members := s.where(isMember)
	for _, c := range members {
		if !s.measured && c.limits != rounded(sizeOf(s.recorded, c.Version)) {
			return false
		}
	}
	is := conditions(p)
	return is["Ready"] && !is["Deferred"] && len(members) == len(s.spec.GetVersions())
}
