package simulation

import (
	"testing"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
)

// withRoom gives a declared set the budget for three revisions, each with all its users.
func withRoom(spec *v1alpha1.SetSpec) { spec.Budget = size(2000, 1000) }

// wantStepsToReach runs until the spec is reached, which must take so many more steps and no longer than some time.
func (s story) wantStepsToReach(steps int, within time.Duration) {
	s.t.Helper()
	before, start := s.tally[v1alpha1.EventStepCommitted], time.Now()
	s.reach()
	s.wantTally(v1alpha1.EventStepCommitted, before+steps)
	if took := time.Since(start); took > within {
		s.t.Errorf("it took %v, want at most %v", took, within)
	}
}

func TestSwitchWaitsForNothingButItsDrain(t *testing.T) {
	tellOfMeasured(t, 80, 80, nil, func(s story) {
		s.release("second")
		s.wantStepsToReach(1, (v1alpha1.DefaultSetDrainSeconds+1)*time.Second)
	})
}

func TestGoingBackTakesOneStepWithNoCheckOrWindow(t *testing.T) {
	tellOfSet(t, withChecks("", withTenants, withRoom), func(s story) {
		s.release("second")
		s.reach()
		s.setWindow("acme", at(9, time.Hour))
		s.trials.prometheusDown = true
		s.release("first")
		s.wantStepsToReach(1, 20*time.Second)
	})
}

func TestGoingBackPassesOverTheListedSteps(t *testing.T) {
	tellOfSet(t, func(spec *v1alpha1.SetSpec) { withRoom(spec); spec.Steps = []int64{1, 1, 2} }, func(s story) {
		s.release("second")
		s.wantStepsToReach(3, time.Minute)
		s.release("first")
		s.wantStepsToReach(1, 20*time.Second)
	})
}

func TestRevisionThatNeverFinishedItsReleaseIsCheckedAgain(t *testing.T) {
	tellOfSet(t, withChecks("", withRoom), func(s story) {
		s.release("second")
		s.await(string(v1alpha1.PhaseChecking), "2 users")
		s.release("first")
		s.reach()
		s.release("second")
		s.wantStepsToReach(3, 2*time.Minute)
	})
}

func TestFullPromotionIsForOneRelease(t *testing.T) {
	tellOfSet(t, withChecks("", withTenants, withRoom), func(s story) {
		s.setWindow("acme", at(9, time.Hour))
		s.trials.prometheusDown = true
		s.release("second")
		s.await(string(v1alpha1.PhaseChecking), "unknown")
		s.promoteFully()
		s.editSet("a sign-up", func(spec *v1alpha1.SetSpec) {
			spec.Tenants = append(spec.Tenants, v1alpha1.Tenant{Name: "stark", Users: 1})
		})
		s.wantStepsToReach(2, 20*time.Second)
		s.release("third")
		s.await(string(v1alpha1.PhaseChecking), "unknown")
	})
}

func TestFullPromotionEndsWithARevert(t *testing.T) {
	tellOfSet(t, withChecks("", withRoom), func(s story) {
		s.release(answers500)
		s.promoteFully()
		s.await(string(v1alpha1.PhaseGrowing))
		s.release("first")
		s.reach()
		s.release(answers500)
		s.awaitRolledBack()
	})
}

func TestHotfixLeavesNobodyOnARevisionThatHasNotPassed(t *testing.T) {
	for name, spoil := range map[string]func(story){
		"BadMetrics": func(s story) { s.release(answers500) },
		"NoMetrics":  func(s story) { s.trials.prometheusDown = true; s.release("second") },
		"ALongCheck": func(s story) {
			s.editSet("an hour", func(spec *v1alpha1.SetSpec) { spec.Checks.Seconds = 3600 })
			s.release("second")
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellOfMeasured(t, 80, 80, func(spec *v1alpha1.SetSpec) { spec.Checks = withMetric("") }, func(s story) {
				good := s.newest()
				spoil(s)
				s.await(string(v1alpha1.PhaseDraining))
				s.release(neverReady)
				s.within(time.Minute, "the step is undone", func() bool { return s.tally[v1alpha1.EventStepUndone] == 1 })
				if counts := revisionCounts(s.set().Status); counts[good] != v1alpha1.MeasuredUsers {
					s.t.Errorf("the users are at %v", counts)
				}
			})
		})
	}
}

func TestHotfixMovesNobodyBackIfThereIsRoom(t *testing.T) {
	for name, c := range map[string]struct {
		budget v1alpha1.Resources
		undone int
	}{"WithRoom": {size(2000, 1000), 0}, "WithNone": {size(1000, 160), 1}} {
		t.Run(name, func(t *testing.T) {
			tellOfSet(t, withChecks("", func(spec *v1alpha1.SetSpec) { spec.Budget = c.budget }), func(s story) {
				s.release("second")
				s.await(string(v1alpha1.PhaseChecking))
				s.release("hotfix")
				s.reach()
				s.wantTally(v1alpha1.EventStepUndone, c.undone)
			})
		})
	}
}

func TestHotfixTakesUsersOffARevisionThatIsDown(t *testing.T) {
	tellOfMeasured(t, 80, 80, nil, func(s story) {
		s.release("second")
		s.await(string(v1alpha1.PhaseDraining))
		s.release("hotfix")
		s.crash(s.destinations()[0])
		s.reach()
		s.wantTally(v1alpha1.EventStepUndone, 1)
	})
}
