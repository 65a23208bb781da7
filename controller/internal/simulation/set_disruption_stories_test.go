package simulation

import (
	"bytes"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

// slowExit is how long the application takes to exit in these stories.
const slowExit = 140 * time.Second

// tellOfBoth tells a story of a declared set, and of a measured one.
func tellOfBoth(t *testing.T, edit func(*v1alpha1.SetSpec), run func(story)) {
	t.Run("Declared", func(t *testing.T) { tellOfSet(t, edit, run) })
	t.Run("Measured", func(t *testing.T) { tellOfMeasured(t, 80, 80, edit, run) })
}

// serving counts the Pods of a revision that are Ready, in the Services and not stopping.
func (s story) serving(revision string) int {
	return len(slices.DeleteFunc(slices.Clone(last(s.pods)), func(pod *corev1.Pod) bool {
		return versionOf(pod) != revision || !objects.IsReady(pod) || !objects.IsServing(pod)
	}))
}

// newestMember returns that of the oldest replica.
func (s story) newestMember() *corev1.Pod { return last(s.members(s.staying()[0].Name)) }

func (s story) memberOf(replica, revision string) *corev1.Pod {
	members := s.members(replica)
	return members[slices.IndexFunc(members, func(pod *corev1.Pod) bool { return versionOf(pod) == revision })]
}

func (s story) firstAnchor() *corev1.Pod { return named(last(s.pods), s.staying()[0].Status.Anchor) }

var losses = map[string]func(story){
	"AnEvictedMember":  func(s story) { s.evictUnderPressure(s.newestMember()) },
	"AnEvictedAnchor":  func(s story) { s.evictUnderPressure(s.firstAnchor()) },
	"APreemptedMember": func(s story) { s.preempt(s.newestMember()) },
	"APreemptedAnchor": func(s story) { s.preempt(s.firstAnchor()) },
	"ANoExecuteTaint":  func(s story) { s.taintNoExecute(s.firstNode()) },
	"ADeletedMember":   func(s story) { s.harm(); s.delete(s.newestMember(), nil) },
	"ADeletedAnchor":   func(s story) { s.harm(); s.delete(s.firstAnchor(), nil) },
}

func TestSetMakesUpAtOnceFor(t *testing.T) {
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			tellOfBoth(t, nil, func(s story) {
				s.exitTime = slowExit
				lose(s)
				if s.runFor(time.Second); s.serving(s.newest()) != 2 {
					s.t.Errorf("after a second %d Pods serve", s.serving(s.newest()))
				}
				s.reach()
			})
		})
	}
}

func TestRevisionIsNotBlamedFor(t *testing.T) {
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			tellOfBoth(t, func(spec *v1alpha1.SetSpec) { spec.Checks = &v1alpha1.Checks{Seconds: 20} }, func(s story) {
				s.release("second")
				s.await(string(v1alpha1.PhaseDraining))
				lose(s)
				s.reach()
				s.wantTally(v1alpha1.EventStepUndone, 0)
			})
		})
	}
}

func TestSuccessorsOfDisruptedReplicasTakeNoTurns(t *testing.T) {
	tellOfBoth(t, func(spec *v1alpha1.SetSpec) { spec.Replicas = new(int32(6)) }, func(s story) {
		s.exitTime = slowExit
		s.taintNoExecute(s.firstNode())
		if s.runFor(time.Second); s.serving(s.newest()) != 6 {
			s.t.Errorf("after a second %d Pods serve", s.serving(s.newest()))
		}
	})
}

// A kubelet under pressure turns Pods away for up to 10 s before its node has a taint, and until then the scheduler may choose it.
func TestSuccessorThatIsTurnedAwayTriesAgainSoon(t *testing.T) {
	for _, untilTaint := range []time.Duration{time.Second, 4 * time.Second, 11 * time.Second} {
		t.Run(untilTaint.String(), func(t *testing.T) {
			tellOfBoth(t, withOneReplica, func(s story) {
				for _, n := range s.nodes {
					n.rejects = true
				}
				losses["AnEvictedMember"](s)
				s.keeps(untilTaint, "no Pod serves", func() bool { return s.serving(s.newest()) == 0 })
				for _, n := range s.nodes {
					n.rejects = false
				}
				s.within(2*time.Second, "a Pod serves", func() bool { return s.serving(s.newest()) == 1 })
				s.reach()
			})
		})
	}
}

func TestReplicaMendsItselfWhereASuccessorHasNoRoom(t *testing.T) {
	tellOfBoth(t, withOneReplica, func(s story) {
		replica := s.staying()[0].Name
		s.fillNodes(true)
		s.exitTime = 20 * time.Second
		losses["ADeletedMember"](s)
		s.runFor(time.Second)
		s.within(s.exitTime, "a Pod serves", func() bool { return s.serving(s.newest()) == 1 })
		if s.reach(); s.staying()[0].Name != replica {
			s.t.Errorf("%s has been replaced", replica)
		}
	})
}

func TestSuccessorWithANodeOutlastsAnAnchorWithNone(t *testing.T) {
	tellOfBoth(t, withOneReplica, func(s story) {
		other := s.otherNode()
		s.stopPolyPod(other, false) // so that it is slow to take the successor on
		s.exitTime = 2 * time.Second
		s.preempt(s.firstAnchor())
		s.within(time.Second, "a successor has a node", func() bool { return len(s.staying()) == 2 && last(s.staying()).Status.Node != "" })
		successor := last(s.staying()).Name
		other.full = true
		s.keeps(5*time.Second, "the successor stays", func() bool { return last(s.staying()).Name == successor })
	})
}

func TestBudgetExpectsNoSuccessor(t *testing.T) {
	tellOfBoth(t, nil, func(s story) {
		s.fillNodes(true)
		s.annotate(s.staying()[0], v1alpha1.AnnotationEvicted, objects.Evicted(&s.staying()[0].PolyPod, time.Now()))
		wantExpected := func(replicas int) {
			var expected int32
			for _, p := range last(s.polypods) {
				expected += p.Spec.Replica.Scale
			}
			if expected != 2 || len(last(s.polypods)) != replicas {
				s.t.Errorf("a budget expects %d Pods of %d replicas, want 2 of %d", expected, len(last(s.polypods)), replicas)
			}
		}
		s.runFor(time.Minute)
		wantExpected(3)
		s.fillNodes(false)
		s.reach()
		wantExpected(2)
	})
}

func TestSidecarThatOnceEndedWithItsNodeExcusesNoCrash(t *testing.T) {
	tellOfSet(t, nil, func(s story) {
		anHourAgo := metav1.NewTime(now().Add(-time.Hour))
		lost := &corev1.ContainerStateTerminated{Reason: "Unknown", FinishedAt: anHourAgo}
		s.editPod(s.newestMember(), func(pod *corev1.Pod) {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
				Name: "sidecar", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: anHourAgo}},
				LastTerminationState: corev1.ContainerState{Terminated: lost},
			})
		})
		s.runFor(2 * time.Second)
		s.harmPod(s.newestMember())
		s.editPod(s.newestMember(), func(pod *corev1.Pod) { // a first restart has no back-off
			main := &pod.Status.ContainerStatuses[0]
			main.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{FinishedAt: now(), ExitCode: 1, Reason: "Error"}
			main.RestartCount, main.State.Running.StartedAt = main.RestartCount+1, now()
		})
		s.within(time.Second, "the crash is a fault", func() bool { return s.staying()[0].Status.Replica.Version(s.newest()).Faults == 1 })
	})
}

func TestPodThatIsSlowToExitHoldsUpNoRelease(t *testing.T) {
	for name, image := range map[string]string{"ARevert": "first", "TheNextRelease": "third"} {
		t.Run(name, func(t *testing.T) {
			tellOfBoth(t, nil, func(s story) {
				s.exitTime = slowExit
				s.release("second")
				s.await(v1alpha1.ReasonRunning)
				s.release(image)
				s.within(slowExit/4, "users move", func() bool { return s.state() == string(v1alpha1.PhaseDraining) })
				if s.set().Spec.Template != nil {
					s.wantTally(v1alpha1.EventReplicaCreated, 2)
				}
			})
		})
	}
}

func TestMeasuredRevertBesideAStoppingPodNeedsNoRoom(t *testing.T) {
	tellOfMeasured(t, 40, 40, withOneReplica, func(s story) {
		s.fillNodes(true)
		s.exitTime = slowExit
		s.release("second")
		s.await(v1alpha1.ReasonRunning)
		s.release("first")
		s.within(slowExit/4, "it is released", func() bool { return s.is(v1alpha1.ConditionReady) })
		s.reachWithPeak(200)
	})
}

func TestNoPodStartsBesideAStoppingOneUnderOneLimit(t *testing.T) {
	tellFrom(t, 2, func(s story) {
		s.limitBy(defaultLimit)
		s.createSet(newMeasuredSpec(), nil)
	}, func(s story) {
		s.exitTime = slowExit
		replica := s.staying()[0].Name
		losses["ADeletedMember"](s)
		s.keeps(time.Second, "its anchor has one member", func() bool { return len(s.members(replica)) == 1 })
		if s.serving(s.newest()) != 2 {
			t.Errorf("%d Pods serve", s.serving(s.newest()))
		}
	})
}

func TestPodThatExitsInTimeNeedsNoSuccessor(t *testing.T) {
	tellOfSet(t, nil, func(s story) {
		s.exitTime = 16 * time.Second
		for _, image := range []string{"second", "first", "third"} {
			s.release(image)
			s.await(v1alpha1.ReasonRunning)
		}
		s.wantTally(v1alpha1.EventReplicaCreated, 2)
	})
}

func (w *world) setReadiness(pod *corev1.Pod, ready bool) {
	w.harm()
	w.editPod(named(last(w.pods), pod.Name), func(pod *corev1.Pod) { setReady(pod, ready) })
}

func TestStandbyIsLeftAlone(t *testing.T) {
	tellOfBoth(t, nil, func(s story) {
		s.sicken(s.staying()[0].Name)
		s.setReadiness(s.newestMember(), false)
		s.runFor(time.Hour)
		s.wantTally(v1alpha1.EventReplicaCreated, 2)
		if !s.is(v1alpha1.ConditionAvailable) || s.is(v1alpha1.ConditionReady) {
			s.t.Errorf("it says %+v", s.set().Status.Conditions)
		}
	})
}

func TestLeaderGetsOneSuccessor(t *testing.T) {
	tellOfSet(t, withOneReplica, func(s story) {
		leader := s.staying()[0]
		s.annotate(leader, v1alpha1.AnnotationEvicted, objects.Evicted(&leader.PolyPod, time.Now()))
		s.runUntil(time.Hour, func() bool {
			for _, p := range last(s.polypods) {
				anchor := named(last(s.pods), p.Status.Anchor)
				s.sick[p.Name] = p.Name != leader.Name && anchor != nil && isReady(anchor)
			}
			return false
		})
		s.wantTally(v1alpha1.EventReplicaCreated, 2)
		if len(s.replicas(v1alpha1.ReplicaJoining)) != 1 {
			s.t.Error("the standby is not waiting to join")
		}
	})
}

// wantStalledByFlapping has a Pod be Ready for 5 s in every 25, and then for good. The progress deadline is 30 s.
func (s story) wantStalledByFlapping(pod *corev1.Pod) {
	for spell := range 8 {
		s.setReadiness(pod, false)
		s.runFor(20 * time.Second)
		s.setReadiness(pod, true)
		s.keeps(5*time.Second, "it is Stalled", func() bool { return spell < 4 || s.is(v1alpha1.ConditionStalled) })
	}
	s.await(v1alpha1.ReasonRunning)
}

func TestFlappingPodStalls(t *testing.T) {
	t.Run("Lone", func(t *testing.T) {
		tell(t, func(spec *v1alpha1.Spec) { spec.ProgressDeadlineSeconds = 30 }, func(s story) { s.wantStalledByFlapping(s.pod("blue")) })
	})
	tellOfBoth(t, func(spec *v1alpha1.SetSpec) { spec.ProgressDeadlineSeconds = 30 }, func(s story) {
		s.wantStalledByFlapping(s.newestMember())
		s.wantTally(v1alpha1.EventReplicaCreated, 2)
	})
}

func TestAnchorHasTheGracePeriodThatItsMembersNeed(t *testing.T) {
	tellOfMeasured(t, 80, 80, withOneReplica, func(s story) {
		for _, c := range []struct {
			members  string
			anchor   int64
			replicas int
		}{{"30", 35, 1}, {"300", 305, 2}, {"10", 305, 2}} {
			s.editSet("the grace period is "+c.members, func(spec *v1alpha1.SetSpec) {
				spec.Template = newMeasuredSpec().Template
				grace := []byte(`],"terminationGracePeriodSeconds":` + c.members + `}}`)
				spec.Template.Raw = append(bytes.TrimSuffix(spec.Template.Raw, []byte("]}}")), grace...)
			})
			if s.reach(); *s.firstAnchor().Spec.TerminationGracePeriodSeconds != c.anchor {
				s.t.Errorf("for members with %s s, the anchor has %d s", c.members, *s.firstAnchor().Spec.TerminationGracePeriodSeconds)
			}
			s.wantTally(v1alpha1.EventReplicaCreated, c.replicas)
		}
	})
}
