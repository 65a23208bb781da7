package simulation

import (
	"maps"
	"testing"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
)

// This file is the rollback of the steps that had passed before one failed.

// releaseToAllButAcme has every other tenant move, and returns the revisions before and after.
func (s story) releaseToAllButAcme() (old, next string) {
	s.t.Helper()
	old = s.newest()
	s.setWindow("acme", at(9, time.Hour))
	s.release("second")
	s.await(v1alpha1.ReasonWaitingForWindow)
	return old, s.newest()
}

// failLastStep lets acme move too, and crashes its destination.
func (s story) failLastStep() {
	s.t.Helper()
	s.editSet("no window", func(spec *v1alpha1.SetSpec) { spec.Tenants[0].Window = nil })
	s.await(string(v1alpha1.PhaseDraining), "acme")
	s.crash(s.destinations()[0])
	s.await(v1alpha1.ReasonCheckFailed)
}

func (s story) awaitEmpty(revision string) {
	s.t.Helper()
	s.within(2*deadline, revision+" has no users", func() bool {
		return revisionCounts(s.set().Status)[revision] == 0 && s.set().Status.Order == nil
	})
}

func TestThirdRevisionIsRolledBackToTheSecond(t *testing.T) {
	tellOfSet(t, withChecks("", withTenants, func(spec *v1alpha1.SetSpec) { spec.Budget = size(1000, 400) }), func(s story) {
		s.releaseToAllButAcme()
		want := maps.Clone(s.router.tenants)
		s.setWindow("globex", at(9, time.Hour))
		s.release("third")
		s.within(deadline, "a step has passed", func() bool {
			return s.router.tenants["initech"] == s.newest() && s.set().Status.Order.Tenants["umbrella"] > 0
		})
		s.await(string(v1alpha1.PhaseDraining))
		s.crash(s.destinations()[0])
		s.await(v1alpha1.ReasonRolledBack)
		if s.runFor(deadline); !maps.Equal(s.router.tenants, want) {
			s.t.Errorf("they are on %v, want %v", s.router.tenants, want)
		}
	})
}

func TestNoEditHoldsUpARollback(t *testing.T) {
	for name, edit := range map[string]func(*v1alpha1.SetSpec){
		"Invalid":    func(spec *v1alpha1.SetSpec) { spec.Tenants[3].Version = "none" },
		"Infeasible": func(spec *v1alpha1.SetSpec) { spec.Versions[0].Users = 50 },
		"AFix":       func(spec *v1alpha1.SetSpec) { spec.Versions[0].Template = setTemplate("mended") },
	} {
		t.Run(name, func(t *testing.T) {
			tellOfSet(t, withTenants, func(s story) {
				old, failed := s.releaseToAllButAcme()
				s.setWindow("globex", at(9, time.Hour))
				s.failLastStep()
				s.editSet(name, edit)
				if s.awaitEmpty(failed); s.router.tenants["globex"] != old {
					s.t.Errorf("they are on %v", s.router.tenants)
				}
			})
		})
	}
}

func TestSignUpsLeaveRoomForARollback(t *testing.T) {
	tellOfSet(t, func(spec *v1alpha1.SetSpec) {
		withTenants(spec)
		spec.Tenants[1].Users, spec.Budget = 3, size(1000, 284)
	}, func(s story) {
		_, failed := s.releaseToAllButAcme()
		s.editSet("two sign up", func(spec *v1alpha1.SetSpec) {
			spec.Tenants = append(spec.Tenants, v1alpha1.Tenant{Name: "stark", Users: 2}, v1alpha1.Tenant{Name: "wayne", Users: 1})
		})
		s.await(v1alpha1.ReasonWaitingForWindow, "sign-ups of stark would leave the release no room")
		s.wantMoved("globex", "initech", "umbrella", "wayne")
		s.failLastStep()
		s.awaitEmpty(failed)
	})
}

func TestPausedRollbackSaysSo(t *testing.T) {
	tellOfSet(t, withTenants, func(s story) {
		s.releaseToAllButAcme()
		s.failLastStep()
		s.editSet("pause", func(spec *v1alpha1.SetSpec) { spec.Paused = true })
		s.await(v1alpha1.ReasonCheckFailed, "Also, no user moves until spec.paused is unset")
		s.wantTally(v1alpha1.EventStepUndone, 1)
	})
}

func TestRevisionThatDiesBetweenChecks(t *testing.T) {
	tellOfSet(t, withTenants, func(s story) {
		_, dying := s.releaseToAllButAcme()
		for _, p := range s.staying() {
			s.sicken(p.Name)
			for _, pod := range s.members(p.Name) {
				if versionOf(pod) == dying {
					s.crash(pod)
				}
			}
		}
		s.await(v1alpha1.ReasonCheckFailed, "is down on every replica", "exit code 1")
		s.awaitRolledBack()
	})
}

func TestFailureWhileAPersonHandsOver(t *testing.T) {
	for name, haveMoved := range map[string]bool{"Approved": true, "Refused": false} {
		t.Run(name, func(t *testing.T) {
			tellOfSet(t, func(spec *v1alpha1.SetSpec) { spec.Handover.Manual = true }, func(s story) {
				s.release("second")
				s.await(string(v1alpha1.PhaseHandingOver))
				s.answerHandover(true)
				s.within(deadline, "the second step waits", func() bool {
					return s.tally[v1alpha1.EventStepCommitted] == 1 && s.state() == string(v1alpha1.PhaseHandingOver)
				})
				s.crash(last(s.members(s.staying()[0].Name)))
				s.await(v1alpha1.ReasonCheckFailed, "Its handover is still open", "--refuse")
				s.answerHandover(haveMoved)
				s.within(2*deadline, "all have been moved back", func() bool {
					s.answerHandover(true)
					return s.state() == v1alpha1.ReasonRolledBack
				})
			})
		})
	}
}
