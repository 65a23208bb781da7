package simulation

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// This file ends a set's schedule. It lets the set reach its spec, and looks for anything that is left behind.

// isCleared reports whether the API server and the agents have nothing of the set.
func (w *world) isCleared() bool {
	left := slices.DeleteFunc(w.setsObjects(), isStray)
	isOnANode := slices.ContainsFunc(w.nodes, func(n *node) bool { return len(n.states()) > 0 })
	return len(left) == 0 && !isOnANode && w.areUsersObjectsAsWritten()
}

// settleSet ends the faults, and has a person follow the conditions' advice. Whatever
// went before, the spec must then be reached.
func (w *world) settleSet() {
	w.endFaults()
	isSick := func(p *kube.PolyPod) bool { return w.sick[p.Name] }
	healthy := slices.DeleteFunc(slices.Clone(last(w.polypods)), isSick)
	if len(last(w.polypods))-len(healthy) == 1 && desiredReplicas(w.set()) > 1 {
		w.tally["replicas left sick"]++ // its peers show that the spec is feasible
	} else {
		w.cure()
	}
	w.admit, w.gateway.down, w.gateway.missing, w.trials.prometheusDown = nil, false, false, false
	w.editSet("mend all", func(spec *v1alpha1.SetSpec) {
		spec.Paused = false
		for i, v := range versionsOf(w.set()) {
			if isBroken(v) || hasImage(v.Template, answers500) {
				giveImage(spec, i, "mended")
			}
		}
	})
	edits := w.set().Generation
	settled := w.runUntil(30*time.Minute, func() bool {
		if w.set().Generation < edits+5 {
			w.followAdvice()
		}
		if w.is(v1alpha1.ConditionStalled) && w.set().Status.Order == nil { // a Pod that is only not Ready is left to a person
			w.cure()
		}
		return w.is(v1alpha1.ConditionReady) && w.network.isAtRest() && !w.ledger.harmed && !w.hasLeftovers() && w.isSpread()
	})
	if !settled {
		for _, object := range w.setsObjects() {
			w.logf("in the end there is the %T %s", object, object.GetName())
		}
		w.fail("recovery", "it does not settle; network at rest: %v, harmed: %v, leftovers: %v, spread: %v; %+v",
			w.network.isAtRest(), w.ledger.harmed, w.hasLeftovers(), w.isSpread(), w.condition(v1alpha1.ConditionReady))
		return
	}
	w.checkReady()
	w.checkBackAtRequests()
	w.tally["reached"]++
}

// setsObjects returns all but the user's own, and the orphans that nobody wants.
func (w *world) setsObjects() []client.Object {
	return slices.DeleteFunc(w.objects(), func(object client.Object) bool { return isUsersOwn(object) || w.isAbandoned(object) })
}

// hasLeftovers reports whether there is any object that the spec does not call for.
func (w *world) hasLeftovers() bool {
	s, versions := w.set(), versionsOf(w.set())
	want := desiredReplicas(s)*(2+len(versions)) + len(versions) // a PolyPod, an anchor and members for each, and Services
	have := slices.DeleteFunc(w.setsObjects(), isUnlabelled)
	if s.Spec.Handover.Route != nil {
		want += len(versions) // its backends
		have = slices.DeleteFunc(have, func(object client.Object) bool {
			_, isRoute := objects.AsRoute(object)
			return isRoute && w.isCalledFor(object)
		})
	}
	if len(s.Spec.Handover.RouteRefs) > 0 || named(have, secondService) != nil {
		want++
	}
	kept := named(last(w.services), key.Name)
	needsOwn := isOneService(s.Spec.Handover) && s.Spec.Template == nil && len(s.Spec.Handover.Services) == 0
	if needsOwn || kept != nil && !isUnlabelled(kept) && !w.isAbandoned(kept) {
		want++
	}
	return len(have) > want || len(have) < want && desiredReplicas(s) > 0
}

// isCalledFor reports whether a route is the one for each of its tenants, and the spec has those.
func (w *world) isCalledFor(route client.Object) bool {
	for name := range weightsOf(route) {
		isWanted := slices.ContainsFunc(w.set().Spec.Tenants, func(t v1alpha1.Tenant) bool { return t.Name == name }) ||
			name == "" && slices.ContainsFunc(versionsOf(w.set()), func(v v1alpha1.Version) bool { return v.Users > 0 })
		if !isWanted || w.route(name) != route {
			return false
		}
	}
	return true
}

// isUnlabelled reports whether someone has hidden an object from the set.
func isUnlabelled(object client.Object) bool { return object.GetLabels()[v1alpha1.LabelSet] == "" }

// isStray reports whether an orphan was hidden before the set could adopt it.
func isStray(object client.Object) bool {
	return isUnlabelled(object) && metav1.GetControllerOfNoCopy(object) == nil
}

var budgetAdvice = regexp.MustCompile(`spec.budget \{cpu: (\w+), memory: (\w+)\}`)

// followAdvice does what the Ready condition asks of a person, if anything.
func (w *world) followAdvice() {
	s, ready := w.set(), w.condition(v1alpha1.ConditionReady)
	says := func(phrase string) bool { return strings.Contains(ready.Message, phrase) }
	switch {
	case isSetIn(s.Status.Order, v1alpha1.PhaseHandingOver) && desiredReplicas(s) > 0:
		if s.Status.Handover.Manual || w.is(v1alpha1.ConditionStalled) {
			w.answerHandover(true)
		}
	case says("polypod retry"):
		isRetried := func(f v1alpha1.FailedRevision) bool { return f.Retry != s.Annotations[v1alpha1.AnnotationRetry] }
		if !slices.ContainsFunc(s.Status.Failed, isRetried) {
			w.retry()
		}
	case ready.Reason == v1alpha1.ReasonHandoverRefused, says("any edit of the spec tries again"):
		w.editSet("try again", func(spec *v1alpha1.SetSpec) { spec.ProgressDeadlineSeconds++ })
	case says("undo this edit until"):
		w.switchSizing()
	case says("spec.replicas is above 0"):
		w.scale(1)
	case says("spec.budget {"):
		w.checkInfeasible()
		budget := budgetAdvice.FindStringSubmatch(ready.Message)
		w.setBudget(v1alpha1.Resources{CPU: resource.MustParse(budget[1]), Memory: resource.MustParse(budget[2])})
	case says("its earlier budget"): // it was restored from a copy with a budget that had been refused
		w.setBudget(size(2000, 512))
	case says("spec.steps"):
		w.editSet("no steps", func(spec *v1alpha1.SetSpec) { spec.Steps = nil })
	case says("allowMoreRoutes"):
		w.editSet("more routes", func(spec *v1alpha1.SetSpec) { spec.Handover.Route.AllowMoreRoutes = true })
	case says("give spec.handover"):
		w.editSet("a route", func(spec *v1alpha1.SetSpec) {
			spec.Handover.Route, spec.Handover.RouteRefs, spec.Handover.TenantHeader = newRoute(""), nil, ""
		})
	case says("delete or rename"):
		for _, object := range w.objects() {
			if isStray(object) && !isUsersOwn(object) {
				w.harm()
				w.remove(object)
			}
		}
	}
}

// checkInfeasible does without the planner: a budget is enough if it holds all that runs
// and all that is asked for at once, and under Restart, twice over.
func (w *world) checkInfeasible() {
	w.tally["budgets taken from the advice"]++
	s := w.set()
	var bytes int64
	for _, v := range plan.Revisions(&s.PolyPodSet) {
		bytes += sizeFor(v, v.Users).MemoryBytes
	}
	for name, users := range revisionCounts(s.Status) {
		bytes += sizeFor(*plan.Version(s.Status.Accepted.Versions, name), users).MemoryBytes
	}
	if s.Spec.Resize == v1alpha1.Restart {
		bytes *= 2
	}
	if bytes < s.Spec.Budget.Memory.Value() && !isMeasuredIn(s.Status) { // a measured revision has no sizes to add
		w.fail("recovery", "%dMi would do, and it says: %s", bytes/mib, w.condition(v1alpha1.ConditionReady).Message)
	}
}
