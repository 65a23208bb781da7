package simulation

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/costmodel"
)

// tellOfKeptMemory is tellOfSet for an application that gives none back, in a budget that
// has room for a step of one user.
func tellOfKeptMemory(t *testing.T, replicas int32, when v1alpha1.WhenMemoryIsKept, run func(story)) {
	tellOfSet(t, func(spec *v1alpha1.SetSpec) {
		spec.Replicas, spec.WhenMemoryIsKept, spec.Budget = &replicas, when, size(1000, 160)
	}, func(s story) {
		s.keepsMemory = true
		s.runFor(period)
		run(s)
	})
}

// plannedRestarts returns what "polypod plan" says of that release.
func plannedRestarts(t *testing.T) int {
	version := costmodel.Version{Base: costmodel.Resources{MemoryBytes: 16 * mib}, PerUser: costmodel.Resources{MemoryBytes: 24 * mib}}
	old, next := version, version
	old.Name, old.Users, next.Name = "old", 4, "new"
	p := costmodel.PolyPod{Budget: costmodel.Resources{MemoryBytes: 160 * mib}, Versions: []costmodel.Version{old, next}}
	plan, err := costmodel.NewPlan(p, costmodel.Migration{From: "old", To: "new"})
	if err != nil {
		t.Fatal(err)
	}
	return int(plan.Restarts())
}

func TestSetRestartsWhatKeepsItsMemory(t *testing.T) {
	t.Run("InTurn", func(t *testing.T) {
		tellOfKeptMemory(t, 2, "", func(s story) {
			s.release("second")
			s.reach()
			if restarts, planned := s.tally[v1alpha1.EventRestarting], plannedRestarts(t); restarts <= planned || restarts > 2*planned {
				s.t.Errorf("two replicas had %d restarts, and the plan %d for each", restarts, planned)
			}
			s.wantTally(v1alpha1.EventReplicaCreated, 2)
			s.wantGolden()
		})
	})
	t.Run("ThoughARestartedPodIsNeverReady", func(t *testing.T) {
		tellOfKeptMemory(t, 2, "", func(s story) {
			s.release("second")
			s.within(deadline, "a restart begins", func() bool { return s.tally[v1alpha1.EventRestarting] == 1 })
			s.sicken(s.staying()[0].Name)
			s.within(3*deadline, "that replica leaves", func() bool { return s.tally[v1alpha1.EventReplicaLeaving] == 1 })
			s.reach()
		})
	})
	t.Run("ThoughTheOtherReplicaIsNotReady", func(t *testing.T) {
		tellOfKeptMemory(t, 2, v1alpha1.WhenMemoryIsKeptWait, func(s story) {
			old, unready := s.newest(), s.staying()[0].Name
			s.release("second")
			s.await(v1alpha1.ReasonProgressDeadlineExceeded, "more memory")
			s.sicken(unready)
			s.delete(s.memberOf(unready, old), nil)
			s.editSet("restarts are allowed", func(spec *v1alpha1.SetSpec) { spec.WhenMemoryIsKept = "" })
			s.within(3*deadline, "that replica leaves", func() bool { return s.tally[v1alpha1.EventReplicaLeaving] == 1 })
			s.reach()
		})
	})
	t.Run("ByReplacingItsOnlyReplica", func(t *testing.T) {
		tellOfKeptMemory(t, 1, "", func(s story) {
			s.release("second")
			s.reach()
			s.wantTally(v1alpha1.EventRestarting, 0)
			s.wantTally(v1alpha1.EventReplicaCreated, 1+plannedRestarts(t))
		})
	})
	t.Run("InMoreReplicasThanADeadlineHasTimeFor", func(t *testing.T) {
		tellOfKeptMemory(t, 8, "", func(s story) {
			s.release("second")
			s.within(time.Hour, "it is released", func() bool {
				if !s.isAtStrength(7) || s.is(v1alpha1.ConditionStalled) {
					s.t.Fatal("two replicas are out, or it has stalled")
				}
				return s.is(v1alpha1.ConditionReady)
			})
			s.wantTally(v1alpha1.EventReplicaLeaving, 0)
		})
	})
	t.Run("AfterALongDrain", func(t *testing.T) {
		tellOfKeptMemory(t, 2, "", func(s story) {
			s.editSet("a long drain", func(spec *v1alpha1.SetSpec) { spec.Handover.DrainSeconds = new(int32(60)) })
			s.release("second")
			s.within(time.Hour, "it is released", func() bool { return s.is(v1alpha1.ConditionReady) })
			s.wantTally(v1alpha1.EventReplicaLeaving, 0)
		})
	})
	t.Run("WhileSomeReplicasHaveNoRoom", func(t *testing.T) {
		tellOfKeptMemory(t, 2, "", func(s story) {
			s.firstNode().full, s.otherNode().full = true, true
			s.scale(4)
			s.release("second")
			s.within(3*deadline, "all have moved", func() bool { return s.tally[v1alpha1.EventStepCommitted] == 4 })
		})
	})
	t.Run("OrSaysWhyNot", func(t *testing.T) {
		tellOfKeptMemory(t, 1, "", func(s story) {
			s.firstNode().full, s.otherNode().full = true, true
			s.release("second")
			s.await(v1alpha1.ReasonProgressDeadlineExceeded, "more memory", "no room for its successor")
		})
	})
	t.Run("InARollback", func(t *testing.T) {
		tellOfKeptMemory(t, 2, "", func(s story) {
			s.release("second")
			s.within(3*deadline, "half have moved", func() bool { return s.tally[v1alpha1.EventStepCommitted] == 2 })
			s.release("first")
			s.reach()
		})
	})
	t.Run("UnlessItComesBackInTime", func(t *testing.T) {
		tellOfKeptMemory(t, 2, "", func(s story) {
			s.release("second")
			s.await(string(v1alpha1.PhaseGrowing), "more memory", "keeps its memory after 9s")
			s.runFor(deadline/10 - 3*time.Second)
			s.keepsMemory = false
			s.endFaults()
			s.reach()
			s.wantTally(v1alpha1.EventRestarting, 0)
		})
	})
	t.Run("UnlessItIsToWait", func(t *testing.T) {
		tellOfKeptMemory(t, 2, v1alpha1.WhenMemoryIsKeptWait, func(s story) {
			s.release("second")
			s.await(v1alpha1.ReasonProgressDeadlineExceeded,
				"more memory: "+s.set().Status.Revisions[0].Name+" holds 112Mi", "set spec.whenMemoryIsKept to Restart")
			if message := s.condition(v1alpha1.ConditionReady).Message; regexp.MustCompile(`\d[KG]i|formula`).MatchString(message) {
				s.t.Errorf("its figures are not all in Mi, or it cites the paper: %s", message)
			}
			s.setBudget(size(1000, 300))
			s.reach()
			s.wantTally(v1alpha1.EventRestarting, 0)
		})
	})
	t.Run("UnlessNoOtherServes", func(t *testing.T) {
		tellOfKeptMemory(t, 2, "", func(s story) {
			s.release("second")
			s.within(deadline, "a restart begins", func() bool { return s.tally[v1alpha1.EventRestarting] == 1 })
			old, containers := s.set().Status.Revisions[0], s.containers()
			s.otherNode().tainted, s.firstNode().tainted = true, true
			s.cutOff(s.otherNode())
			if s.runFor(deadline); !s.isUp(old.Service) || !slices.Equal(containers, s.containers()) {
				s.t.Errorf("the Pod was not put back")
			}
		})
	})
}
