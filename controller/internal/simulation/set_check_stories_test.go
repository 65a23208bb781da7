package simulation

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/cluster"
	"github.com/polypod/polypod/controller/internal/handover"
)

func withChecks(onFailure v1alpha1.FailurePolicy, more ...func(*v1alpha1.SetSpec)) func(*v1alpha1.SetSpec) {
	return func(spec *v1alpha1.SetSpec) {
		spec.Checks = withMetric(onFailure)
		for _, edit := range more {
			edit(spec)
		}
	}
}

// awaitRolledBack also waits until the failed revision has stopped.
func (s story) awaitRolledBack(phrases ...string) {
	s.t.Helper()
	s.await(v1alpha1.ReasonRolledBack, phrases...)
	s.within(deadline, "one revision is left", func() bool { return len(s.set().Status.Revisions) == 1 })
	s.runFor(period)
	if !s.is(v1alpha1.ConditionStalled) || !s.is(v1alpha1.ConditionAvailable) || s.set().Status.Revisions[0].Name == s.newest() {
		s.t.Fatalf("it has %+v", s.set().Status)
	}
}

func TestRevisionWithBadMetricsIsRolledBack(t *testing.T) {
	tellOfSet(t, withChecks("", withTenants, withWebhook), func(s story) {
		s.release(answers500)
		s.await(v1alpha1.ReasonCheckFailed, "errors is 1, above its max of 0.01")
		old := s.staying()[0].Spec.Versions[0]
		s.keeps(deadline, "the source keeps its size", func() bool {
			return slices.ContainsFunc(s.members(s.staying()[0].Name), func(pod *corev1.Pod) bool { return s.serves(pod, old) })
		})
		s.awaitRolledBack("errors is 1, above its max of 0.01", "polypod retry shop --namespace default")
		s.wantTally(v1alpha1.EventStepBegun, 1)
		s.wantGolden()
	})
}

func TestFailedRevisionStaysRolledBack(t *testing.T) {
	tellOfSet(t, withChecks("", withTenants), func(s story) {
		s.release(answers500)
		s.awaitRolledBack()
		for _, disturb := range []func(){
			func() { s.scale(3) }, func() { s.scale(0) }, func() { s.scale(2) },
			func() { s.signUp("wayne") }, func() { s.setBudget(size(1000, 300)) },
			s.startClusterRole, s.restoreSetFromBackup, s.recreateSet,
		} {
			disturb()
			s.runFor(deadline)
			s.await(v1alpha1.ReasonRolledBack)
			s.wantTally(v1alpha1.EventRevisionAdded, 2)
		}
		if got := s.set().Status.Revisions[0].Tenants; len(got) != 5 {
			s.t.Errorf("it has the tenants %v", got)
		}

		s.retry()
		s.await(string(v1alpha1.PhaseChecking))
		s.awaitRolledBack()
		s.wantTally(v1alpha1.EventStepBegun, 2)
		s.release("mended")
		s.reach()
	})
}

func TestFaultsFailACheckThatHasNoMetrics(t *testing.T) {
	for phrase, spoil := range map[string]func(story, *corev1.Pod){
		"exit code 1":    func(s story, pod *corev1.Pod) { s.crash(pod) },
		"lost readiness": func(s story, pod *corev1.Pod) { s.blink(pod) },
		"Evicted":        func(s story, pod *corev1.Pod) { s.evict(pod, "Evicted") },
		"lack of memory": func(s story, pod *corev1.Pod) {
			s.harmPod(pod)
			s.node(pod.Spec.NodeName).KillWorker(string(pod.UID))
		},
	} {
		t.Run(phrase, func(t *testing.T) {
			tellOfSet(t, withTenants, func(s story) {
				s.setWindow("acme", at(0, 2*time.Minute))
				s.release("second")
				// In the second step, and once the window of one who has moved has closed.
				s.within(deadline, "a step has passed", func() bool { return s.tally[v1alpha1.EventStepCommitted] == 1 })
				s.wantMoved("acme", "globex", "initech")
				s.setWindow("acme", at(9, time.Hour))
				s.await(string(v1alpha1.PhaseDraining), "umbrella")
				spoil(s, s.destinations()[0])
				s.awaitRolledBack(phrase)
				s.wantTally("rollbacks outside a window", 1)
			})
		})
	}
}

func TestTheOneServiceIsSwitchedBack(t *testing.T) {
	tellOfSet(t, func(spec *v1alpha1.SetSpec) { spec.Handover.Route, spec.Budget = nil, size(1000, 225) }, func(s story) {
		old := s.newest()
		s.release("second")
		s.await(string(v1alpha1.PhaseDraining))
		s.crash(s.destinations()[0])
		s.awaitRolledBack()
		if got := sliceOf(last(s.endpoints), key.Name); got.version != old || len(got.pods) != 2 {
			s.t.Errorf("the Service leads to %+v", got)
		}
	})
}

func TestTroubleOfTheNodeFailsNoCheck(t *testing.T) {
	for name, trouble := range map[string]func(story, *corev1.Pod){
		"Lost": func(s story, pod *corev1.Pod) { s.powerOff(s.node(pod.Spec.NodeName)) },
		"KubeletRestarted": func(s story, pod *corev1.Pod) {
			for _, member := range s.members(pod.Labels[v1alpha1.LabelName]) {
				s.blink(member)
				for s.act() { // the controller sees each loss by itself, and no time passes
				}
			}
			s.harm() // of the node, and not of the destination
		},
		"Deleted": func(s story, pod *corev1.Pod) { s.harm(); s.delete(pod, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			tellOfSet(t, nil, func(s story) {
				s.release("second")
				s.await(string(v1alpha1.PhaseChecking))
				trouble(s, s.destinations()[0])
				s.runFor(deadline)
				for _, n := range s.nodes {
					s.repair(n)
				}
				s.reach()
				s.wantTally(v1alpha1.ReasonCheckFailed, 0)
			})
		})
	}
}

func TestUnknownMetricHoldsTheRelease(t *testing.T) {
	tellOfSet(t, withChecks(""), func(s story) {
		s.trials.prometheusDown = true
		s.release("second")
		s.await(string(v1alpha1.PhaseChecking), "errors is unknown: connection refused",
			`errors{namespace="default",revision="`+s.newest()+`"}`)
		s.await(v1alpha1.ReasonProgressDeadlineExceeded, "errors is unknown")
		s.keeps(10*time.Minute, "the step is open", func() bool {
			return hasHandedOver(s.set().Status.Order) && s.tally[v1alpha1.EventStepCommitted] == 0
		})
		s.promote()
		s.within(deadline, "the next step is held too", func() bool {
			return s.tally[v1alpha1.EventStepCommitted] == 1 && s.state() == string(v1alpha1.PhaseChecking)
		})
		s.runFor(time.Minute)
		s.trials.prometheusDown = false
		s.reach()
		s.wantGolden()
	})
}

func TestCheckIsRunAgainAfterACrash(t *testing.T) {
	tellOfSet(t, nil, func(s story) {
		s.release("second")
		s.await(string(v1alpha1.PhaseDraining))
		s.runFor(8 * time.Second)
		s.startClusterRole()
		s.keeps(9*time.Second, "it is checked", func() bool { return s.tally[v1alpha1.EventStepCommitted] == 0 })
		s.reach()
	})
}

func TestHeldStep(t *testing.T) {
	for name, then := range map[string]func(story){
		"IsPromoted": func(s story) {
			s.promote()
			s.within(deadline, "it is committed", func() bool { return s.tally[v1alpha1.EventStepCommitted] == 1 })
			s.await(v1alpha1.ReasonCheckFailed, "onFailure is Hold")
			s.wantTally(v1alpha1.EventStepBegun, 2)
		},
		"IsRetried": func(s story) {
			s.editSet("a wider bound", func(spec *v1alpha1.SetSpec) { spec.Checks.Metrics[0].Max = new(1.0) })
			s.keeps(deadline, "an edit of the checks is no retry", func() bool { return s.tally[v1alpha1.EventStepCommitted] == 0 })
			s.retry()
			s.reach()
			s.wantTally(v1alpha1.EventStepUndone, 0)
		},
		"IsRolledBack": func(s story) {
			s.editSet("roll back", func(spec *v1alpha1.SetSpec) { spec.Checks.OnFailure = v1alpha1.OnFailureRollback })
			s.awaitRolledBack()
		},
		"IsReverted": func(s story) {
			s.release("first")
			s.reach()
			s.wantTally(v1alpha1.EventStepCommitted, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tellOfSet(t, withChecks(v1alpha1.OnFailureHold), func(s story) {
				s.release(answers500)
				s.await(v1alpha1.ReasonCheckFailed, "errors is 1", "onFailure is Hold", "polypod promote shop")
				s.keeps(2*deadline, "it is held", func() bool { return hasHandedOver(s.set().Status.Order) && !s.set().Status.Order.Undo })
				then(s)
			})
		})
	}
}

func TestStepThatCannotBeUndone(t *testing.T) {
	t.Run("AsTheWebhookRefuses", func(t *testing.T) {
		tellOfSet(t, withChecks("", withWebhook), func(s story) {
			s.release(answers500)
			s.await(string(v1alpha1.PhaseChecking))
			s.router.answered[s.set().Status.Order.ID+"-undo"] = handover.Refused
			s.await(v1alpha1.ReasonCheckFailed, "has refused to move its users back")
			s.release("mended")
			s.reach()
		})
	})
	t.Run("AsTheSourceIsDown", func(t *testing.T) {
		tellOfSet(t, withChecks(""), func(s story) {
			s.release(answers500)
			s.await(string(v1alpha1.PhaseDraining))
			for _, p := range s.staying() {
				s.sicken(p.Name)
				s.crash(s.members(p.Name)[0])
			}
			s.await(v1alpha1.ReasonCheckFailed, "no replica serves")
			s.cure()
			s.awaitRolledBack()
		})
	})
}

// A version that has served for weeks keeps its users, whatever befalls one more step to it.
func TestFailedStepBetweenVersions(t *testing.T) {
	tellOfSet(t, func(spec *v1alpha1.SetSpec) {
		spec.Versions = []v1alpha1.SetVersion{newSetVersion("web", 2), newSetVersion("beta", 2)}
	}, func(s story) {
		s.editSet("all on beta", func(spec *v1alpha1.SetSpec) { spec.Versions[0].Users, spec.Versions[1].Users = 0, 4 })
		s.await(string(v1alpha1.PhaseDraining))
		s.crash(s.destinations()[0])
		s.await(v1alpha1.ReasonRolledBack, "The step was undone")
		s.keeps(2*deadline, "each has 2", func() bool { return s.set().Status.Order == nil && s.set().Status.Revisions[1].Users == 2 })
		s.retry()
		s.reach()
	})
}

func TestRevertedMoveBetweenVersionsIsNoLongerAFailure(t *testing.T) {
	moveAcme := func(s story, version string) {
		s.editSet("acme is on "+version, func(spec *v1alpha1.SetSpec) { spec.Tenants[0].Version = version })
	}
	tellOfSet(t, func(spec *v1alpha1.SetSpec) {
		spec.Versions = []v1alpha1.SetVersion{newSetVersion("web", 1), newSetVersion("beta", 1)}
		spec.Tenants = []v1alpha1.Tenant{{Name: "acme", Users: 1, Version: "web"}}
	}, func(s story) {
		moveAcme(s, "beta")
		s.await(string(v1alpha1.PhaseDraining))
		moveAcme(s, "web")
		s.reach()
		s.wantTally(v1alpha1.EventStepUndone, 1)

		moveAcme(s, "beta")
		s.await(string(v1alpha1.PhaseDraining))
		s.crash(s.destinations()[0])
		s.await(v1alpha1.ReasonRolledBack)
		s.editSet("a sign-up on beta", func(spec *v1alpha1.SetSpec) {
			spec.Tenants = append(spec.Tenants, v1alpha1.Tenant{Name: "globex", Users: 1, Version: "beta"})
		})
		s.keeps(deadline, "it gets no more users", func() bool { return s.route("globex") == nil })
		moveAcme(s, "web")
		s.reach()
	})
}

func TestBoundsOfAMetric(t *testing.T) {
	for _, test := range []struct {
		min, max       *float64
		reason, phrase string
	}{
		{new(1.0), new(1.0), v1alpha1.ReasonRunning, ""},
		{new(0.5), nil, v1alpha1.ReasonRunning, ""},
		{new(1.5), nil, v1alpha1.ReasonRolledBack, "errors is 1, below its min of 1.5"},
		{new(0.0), new(0.5), v1alpha1.ReasonRolledBack, "errors is 1, above its max of 0.5"},
	} {
		tellOfSet(t, withChecks("", func(spec *v1alpha1.SetSpec) {
			spec.Checks.Metrics[0].Min, spec.Checks.Metrics[0].Max = test.min, test.max
		}), func(s story) {
			s.release(answers500)
			s.await(test.reason, test.phrase)
		})
	}
}

func TestEachReleaseStartsSmall(t *testing.T) {
	tellOfSet(t, withChecks("", func(spec *v1alpha1.SetSpec) {
		spec.Versions, spec.Budget = []v1alpha1.SetVersion{newSetVersion("web", 6), newSetVersion("beta", 0)}, size(1000, 400)
	}), func(s story) {
		for i, moved := range []int64{3, 6} {
			s.editSet("3 more on beta", func(spec *v1alpha1.SetSpec) { spec.Versions[0].Users, spec.Versions[1].Users = 6-moved, moved })
			s.reach()
			s.wantTally(v1alpha1.EventStepBegun, 2*(i+1))
		}
	})
}

func TestNoStepIsTakenWithoutAPrometheus(t *testing.T) {
	tellOfSet(t, nil, func(s story) {
		s.clusterRole.sets.reconciler.(*cluster.SetReconciler).Metrics.Source = nil
		s.editSet("a metric", withChecks(""))
		s.release("second")
		s.await(v1alpha1.ReasonPrometheusMissing)
		s.runFor(deadline)
		s.wantTally(v1alpha1.EventStepBegun, 0)
		s.startClusterRole()
		s.reach()
	})
}
