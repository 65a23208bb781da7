package simulation

import (
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
)

// This file has the schedules that aim one hazard at the steps of a sound release. Chance alone
// seldom brings a hazard and the phase in which it matters together, with no other harm to excuse the controller.

// hazard is something that strikes each step once, in one of some phases.
type hazard struct {
	phases []v1alpha1.Phase
	strike func()
}

func (w *world) stepHazards() []hazard {
	return []hazard{
		{[]v1alpha1.Phase{v1alpha1.PhaseGrowing}, func() {
			w.logf("many calls are lost, those of the webhook too")
			w.faultRate = 0.15
		}},
		{[]v1alpha1.Phase{v1alpha1.PhaseDraining, v1alpha1.PhaseChecking}, w.spoilDestination},
		{[]v1alpha1.Phase{v1alpha1.PhaseDraining, v1alpha1.PhaseChecking}, func() {
			if pod := pick(w, w.destinations()...); pod != nil {
				w.logf("%s is evicted under pressure", pod.Name)
				w.evictUnderPressure(pod)
			}
		}},
		{[]v1alpha1.Phase{v1alpha1.PhaseChecking}, func() {
			time.Sleep(time.Duration(1+w.dice.IntN(4)) * time.Second)
			w.restart(w.clusterRole)
		}},
		{[]v1alpha1.Phase{v1alpha1.PhaseGrowing, v1alpha1.PhaseRouting, v1alpha1.PhaseDraining}, func() {
			w.faultRate, w.busyRate = 0.1, 0.3 // caches and nodes fall behind
			w.scale(int32(1 + (desiredReplicas(w.set())+1)%4))
		}},
	}
}

// playAimed runs one such schedule.
func (w *world) playAimed() {
	hazard, spec := pick(w, w.stepHazards()...), newSetSpec()
	spec.Replicas, spec.Checks = new(pick[int32](w, 1, 2)), &v1alpha1.Checks{Seconds: 5}
	spec.Handover.Webhook = &v1alpha1.Webhook{Service: "router"}
	w.network.proxyLag = 5 * time.Second
	w.createSet(spec, nil)
	w.runUntil(time.Minute, func() bool { return w.is(v1alpha1.ConditionReady) && !w.ledger.harmed })

	w.release("second")
	var struck string
	spared := pick(w, 0, 1) // the first step is undone in another way than a later one, as its destination is then stopped
	w.runUntil(2*time.Minute, func() bool {
		if order := w.set().Status.Order; isSetIn(order, hazard.phases...) && order.ID != struck && w.chance(0.3) &&
			w.tally[v1alpha1.EventStepCommitted] >= spared {
			struck = order.ID
			w.tally["hazards aimed at a step"]++
			hazard.strike()
		}
		return w.is(v1alpha1.ConditionReady) && struck != ""
	})
	if w.broken == "" {
		w.settleSet()
	}
}

// playRoutePutBack has a tool put the user's route back once, in the middle of a measured set's check.
func (w *world) playRoutePutBack() {
	spec := newMeasuredSpec()
	useRouteRefs(&spec)
	spec.Checks = &v1alpha1.Checks{Seconds: 30}
	w.createSet(spec, nil)
	w.runUntil(time.Minute, func() bool { return w.is(v1alpha1.ConditionReady) && !w.ledger.harmed })

	w.release("second")
	w.runUntil(time.Minute, func() bool { return isSetIn(w.set().Status.Order, v1alpha1.PhaseChecking) })
	if w.runFor(10 * time.Second); w.broken == "" {
		w.putRouteBack()
		w.runFor(time.Minute)
	}
	if w.broken == "" {
		w.settleSet()
	}
}

// playClosedWindow has a step's destination fail after the window of its tenants has closed.
func (w *world) playClosedWindow() {
	spec, window := newSetSpec(), every(1, 20*time.Second)
	withTenants(&spec)
	for i := range spec.Tenants {
		spec.Tenants[i].Window = window
	}
	spec.Replicas, spec.Checks = new(pick[int32](w, 1, 2)), &v1alpha1.Checks{Seconds: 30}
	w.createSet(spec, nil)
	w.runUntil(time.Minute, func() bool { return w.is(v1alpha1.ConditionReady) && !w.ledger.harmed })

	w.release("second")
	w.runUntil(3*time.Minute, func() bool { return isSetIn(w.set().Status.Order, v1alpha1.PhaseChecking) })
	if w.runFor(20 * time.Second); w.broken == "" {
		w.spoilDestination()
		w.runFor(time.Minute)
	}
	if w.broken == "" {
		w.settleSet()
	}
}
