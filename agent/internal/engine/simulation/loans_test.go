package simulation

import (
	"path"
	"time"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
)

// cpu is a container's use of CPU.
type cpu struct {
	// demand is what it would use without a quota, in millicores.
	demand    int64
	used      time.Duration
	throttled int64
}

// quota returns the group's CPU limit, with any loan.
func (g *group) quota() int64 { return max(g.limits.MilliCPU, g.loan) }

// atQuota is at for the calls that lending makes. No lending may begin in the
// middle of one, since the engine's lock is held.
func (p *process) atQuota(what, name string, possible []fault, effect func(*group) error) error {
	defer func(was bool) { p.lending = was }(p.lending)
	p.lending = true
	return p.at(what, name, possible, effect)
}

func (p *process) CPU(name string) (total cgroup.CPU, err error) {
	err = p.atQuota("read CPU", name, readFaults, func(*group) error {
		total.Throttling = &cgroup.Throttling{}
		for _, c := range p.under(name) {
			if total.Used += c.used; c.CgroupsPath == name {
				total.Throttling.ThrottledPeriods = c.throttled
			}
		}
		return nil
	})
	return total, err
}

func (p *process) CPUTime(name string) (time.Duration, error) {
	total, err := p.CPU(name)
	return total.Used, err
}

func (p *process) SetQuota(name string, milliCPU int64) error {
	// It is one write to a file, so there is no reply to lose.
	return p.atQuota("set quota", name, []fault{failure, crashBefore, crashAfter}, func(g *group) error {
		p.logf("    the quota of %s goes from %dm to %dm", name, g.quota(), milliCPU)
		p.checkLoan(name, g, milliCPU)
		if g.loan = 0; milliCPU > g.limits.MilliCPU {
			g.loan, g.lastLoan = milliCPU, milliCPU
			p.tally["lent"]++
		}
		return nil
	})
}

// lend is one tick of the agent's lending.
func (p *process) lend() {
	if !p.lending {
		p.lending = true
		p.engine.Lend()
		p.lending = false
	}
}

// work has each member want nothing, a little or all there is, for two seconds.
func (s *sim) work() {
	for _, c := range s.where(isRunning) {
		c.demand = pick[int64](s, 0, 0, 15, 2000)
		s.logf("%s wants %dm", c.ID, c.demand)
	}
	upsets := s.upsets
	for range 4 {
		s.tick()
	}
	if s.upsets == upsets {
		s.checkLenders()
	}
}

// tick has the members run until the agent next lends.
func (s *sim) tick() {
	const interval = 500 * time.Millisecond
	time.Sleep(interval)
	for _, c := range s.where(isRunning) {
		if c.used += interval * time.Duration(min(c.demand, c.quota())) / 1000; c.demand > c.quota() {
			c.throttled++
		}
	}
	s.call(s.known, func() error {
		s.agent.lend()
		return nil
	})
}

// stop ends the agent in good order, and starts it again.
func (s *sim) stop() {
	s.logf("the agent stops")
	upsets := s.upsets
	s.agent.lending = true
	s.agent.engine.EndLoans()
	if s.upsets == upsets {
		s.checkNoLoans("the agent has stopped")
	}
	s.crash()
	s.recover(s.known)
}

func (s *sim) lends() bool {
	r := s.recorded
	return r != nil && !r.Deleted && r.Spec.GetCpuLending() == pb.CpuLending_CPU_LENDING_IDLE
}

func (s *sim) checkLoan(name string, g *group, milliCPU int64) {
	switch {
	case milliCPU < g.limits.MilliCPU && g.loan == 0:
		s.fail("loans", "%s had its quota lowered from %dm to %dm", name, g.limits.MilliCPU, milliCPU)
	case milliCPU <= g.quota():
	case !s.lends():
		s.fail("loans", "%s was lent CPU, and the record does not allow it", name)
	case path.Base(path.Dir(name)) != "private":
		s.fail("loans", "%s was lent CPU, and no parent's quota bounds it", name)
	case milliCPU > available(s.recorded).MilliCPU:
		s.fail("loans", "%s was given %dm, more than the budget", name, milliCPU)
	}
}

func borrows(c *container) bool { return c.loan != 0 }

// checkLenders checks that no loan cuts into the size of a member that is busy.
func (s *sim) checkLenders() {
	if !s.lends() || s.disturbed {
		return
	}
	for _, borrower := range s.where(borrows) {
		total := borrower.loan
		for _, c := range s.where(func(c *container) bool { return isRunning(c) && c != borrower }) {
			total += min(c.demand, c.limits.MilliCPU)
		}
		if total > available(s.recorded).MilliCPU {
			s.fail("loans", "%s keeps %dm, which with what its lenders need is %dm", borrower.ID, borrower.loan, total)
		}
	}
}

func (s *sim) checkNoLoans(when string) {
	for _, c := range s.where(borrows) {
		s.fail("loans", "%s, and %s keeps a quota of %dm", when, c.ID, c.loan)
	}
}
