package simulation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// This file is Prometheus and what people do about checks. It sees that a step passes only
// if its destination was seen to be good, and fails only if that was seen to be bad.

// trials is what the invariants remember of the checks.
type trials struct {
	prometheusDown bool
	// blamed are the revisions that have had a fault or a bad metric, and failed those
	// that must get no step.
	blamed, failed map[string]bool
	// readStep is the last step during which the metric was read, and reading its value.
	readStep string
	reading  float64
	// spoiltStep is one whose destination has had a fault, with no other harm since.
	spoiltStep string
	// served are the revisions that the spec has asked for while they had all their version's users.
	served map[string]bool
	// promotion is the value of the last request for a full one.
	promotion string
	// generation is that of the spec when the open step began.
	generation int64
}

func withMetric(onFailure v1alpha1.FailurePolicy) *v1alpha1.Checks {
	return &v1alpha1.Checks{
		Seconds: 5, OnFailure: onFailure,
		Metrics: []v1alpha1.Metric{{Name: "errors", Query: `errors{revision="$revision"}`, Max: new(0.01)}},
	}
}

func (w *world) randomChecks() *v1alpha1.Checks {
	return pick(w, nil, &v1alpha1.Checks{Seconds: 1}, withMetric(""), withMetric(""), withMetric(v1alpha1.OnFailureHold))
}

func hasImage(template *runtime.RawExtension, image string) bool {
	return bytes.Contains(template.Raw, []byte(image))
}

// monitor is Prometheus, as one process asks it.
type monitor struct{ *process }

func (m monitor) Query(_ context.Context, query string) (errorRate float64, _ error) {
	w, name := m.w, strings.Split(query, `"`)[3] // after the namespace
	revision := plan.Version(w.ledger.status.Accepted.Versions, name)
	if w.trials.prometheusDown || revision == nil || w.chance(4*w.faultRate) {
		w.tally["unknown metrics"]++
		return 0, errors.New("connection refused")
	}
	if hasImage(revision.Template, answers500) {
		w.trials.blamed[name], errorRate = true, 1
	}
	if order := w.ledger.status.Order; hasHandedOver(order) && order.To == name {
		w.trials.readStep, w.trials.reading = order.ID, errorRate
	}
	return errorRate, nil
}

func (w *world) retry() {
	w.logf("polypod retry")
	w.tally["retries"]++
	clear(w.trials.failed)
	w.trials.spoiltStep = ""
	w.annotate(w.set().DeepCopy(), v1alpha1.AnnotationRetry, fmt.Sprint(w.tally["retries"]))
}

func (w *world) promote() {
	if order := w.set().Status.Order; hasHandedOver(order) && !order.Undo {
		w.logf("polypod promote")
		w.annotate(w.set().DeepCopy(), v1alpha1.AnnotationPromote, order.ID)
	}
}

func (w *world) promoteFully() {
	w.logf("polypod promote --full")
	w.tally["full promotions"]++
	w.trials.promotion = plan.OfSet(&w.set().PolyPodSet).Promotion(fmt.Sprint(w.tally["full promotions"]))
	w.annotate(w.set().DeepCopy(), v1alpha1.AnnotationPromoteFull, w.trials.promotion)
}

// isPromotedFully reports whether the spec has the revisions that it had at the last such request.
func (w *world) isPromotedFully() bool {
	return strings.HasPrefix(w.trials.promotion, plan.OfSet(&w.set().PolyPodSet).Promotion(""))
}

// isHurriedTo reports whether a move is on the way to a spec that has been promoted, or back to a revision that has served.
// That way may lead through a detour, unless the revision has failed since. A detour's steps have no check.
func (w *world) isHurriedTo(from, to string, step *v1alpha1.SetOrder) bool {
	s := w.set()
	return w.isPromotedFully() || slices.ContainsFunc(plan.Revisions(&s.PolyPodSet), func(wanted v1alpha1.Version) bool {
		isOfVersion := plan.VersionOf(from) == plan.VersionOf(wanted.Name) && plan.VersionOf(to) == plan.VersionOf(wanted.Name)
		isDetour := step != nil && step.Check == nil && !hasFailed(s, wanted.Name)
		return isOfVersion && w.trials.served[wanted.Name] && (to == wanted.Name || isDetour)
	})
}

func hasFailed(s *kube.PolyPodSet, revision string) bool {
	return slices.ContainsFunc(s.Status.Failed, func(f v1alpha1.FailedRevision) bool { return f.Name == revision })
}

// followServed lets a set say of no other revision that it has served.
func (w *world) followServed(s *kube.PolyPodSet) {
	counts := revisionCounts(s.Status)
	for _, revision := range plan.Revisions(&s.PolyPodSet) {
		var ofVersion int64
		for name, users := range counts {
			if plan.VersionOf(name) == plan.VersionOf(revision.Name) {
				ofVersion += users
			}
		}
		if ofVersion > 0 && counts[revision.Name] == ofVersion {
			w.trials.served[revision.Name] = true
		}
	}
	for _, revision := range s.Status.Served {
		if !w.trials.served[revision] {
			w.fail("checks", "it says that %s has served, and no release has ended on that", revision)
		}
	}
}

// destinations returns the Pods that are getting the users of the open step.
func (w *world) destinations() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(last(w.pods)), func(pod *corev1.Pod) bool {
		order := w.ledger.status.Order
		return !hasHandedOver(order) || versionOf(pod) != order.To ||
			!isReady(pod) || !objects.IsServing(pod) || pod.DeletionTimestamp != nil
	})
}

// spoilDestination has one of those crash, or fail its probe for a moment.
func (w *world) spoilDestination() {
	switch pod := pick(w, w.destinations()...); {
	case pod == nil:
	case w.chance(0.5):
		w.logf("%s crashes", pod.Name)
		w.crash(pod)
	default:
		w.blink(pod)
	}
}

// blink has a Pod lose readiness for a second, in which nobody looks.
func (w *world) blink(pod *corev1.Pod) {
	w.logf("%s fails its probe once", pod.Name)
	w.harmPod(pod)
	time.Sleep(time.Second)
	w.editPod(pod, func(pod *corev1.Pod) { setReady(pod, false); setReady(pod, true) })
}

// harmPod is harm for a fault of a Pod's own.
func (w *world) harmPod(pod *corev1.Pod) {
	replica := named(last(w.polypods), pod.Labels[v1alpha1.LabelName])
	isInPlainSight := !w.ledger.harmed && slices.Contains(w.destinations(), pod) && replica != nil &&
		replica.Spec.Replica.State == v1alpha1.ReplicaServing && replica.Status.Replica.Version(versionOf(pod)).Pod.UID == string(pod.UID)
	w.harm()
	if w.trials.blamed[versionOf(pod)] = true; isInPlainSight {
		w.trials.spoiltStep = w.ledger.status.Order.ID
	}
}

// followChecks follows every write of a status that has counts. was is the last such.
func (w *world) followChecks(was v1alpha1.SetStatus, isRestored bool) {
	s, t := w.set(), &w.trials
	order := s.Status.Order
	isPromoted := order != nil && (s.Annotations[v1alpha1.AnnotationPromote] == order.ID || w.isPromotedFully())
	w.followServed(s)
	for _, failure := range s.Status.Failed {
		if !t.blamed[failure.Name] {
			w.fail("checks", "nothing is wrong with %s, and it says: %s", failure.Name, failure.Message)
		}
		isRolledBack := failure.RollbackTo != "" && failure.Retry == s.Annotations[v1alpha1.AnnotationRetry]
		t.failed[failure.Name] = t.failed[failure.Name] || isRolledBack
	}
	maps.DeleteFunc(t.failed, func(revision string, _ bool) bool {
		return plan.Version(plan.Revisions(&s.PolyPodSet), revision) == nil || isPromoted && order.To == revision
	})

	switch {
	case order == nil || order.Check == nil:
	case was.Order == nil || was.Order.ID != order.ID || isRestored:
		if t.generation = s.Generation; t.failed[order.To] && !isRestored {
			w.fail("checks", "%s has failed, and gets step %s", order.To, order.ID)
		}
		if isRestored {
			t.generation = 0 // it may have been called off
		}
	case isSetIn(order, v1alpha1.PhaseCommitting) && !isSetIn(was.Order, v1alpha1.PhaseCommitting) &&
		!isPromoted && t.generation == s.Generation:
		w.checkPassed(order)
	}
}

// checkPassed is for a step that is committed with no edit since it began, and unprompted.
func (w *world) checkPassed(order *v1alpha1.SetOrder) {
	checks, t := *cmp.Or(w.set().Spec.Checks, &v1alpha1.Checks{Seconds: v1alpha1.DefaultCheckSeconds}), &w.trials
	switch {
	case plan.Version(plan.Revisions(&w.set().PolyPodSet), order.To) == nil: // a restart has called it off
	case t.spoiltStep == order.ID && !w.ledger.harmed:
		w.fail("checks", "step %s passes, though its destination has had a fault", order.ID)
	case time.Since(w.clusterRole.began) < time.Duration(checks.Seconds)*time.Second:
		w.fail("checks", "step %s passes, under a controller that has only just started", order.ID)
	case !w.hasHadTraffic(time.Duration(checks.Seconds) * time.Second):
		w.fail("checks", "step %s passes, though its route has not kept its weights for the time of the check", order.ID)
	case len(checks.Metrics) == 0:
	case t.readStep != order.ID || t.reading > *cmp.Or(checks.Metrics[0].Max, &t.reading):
		w.fail("checks", "step %s passes, and its metric was never good", order.ID)
	default:
		w.tally["checks passed by metrics"]++
	}
}
