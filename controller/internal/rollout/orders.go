package rollout

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/units"
)

// This file accepts specs and gives orders. Package plan says which.

// nextAction is the first thing to do on the way to the spec, unless the spec is at fault.
type nextAction struct {
	plan.Action
	err error
	// restored is set if the PolyPod starts from a checkpoint, and not from its spec.
	restored *checkpoint
}

// hasStarted reports whether a node has ever reported counts.
func (v *view) hasStarted() bool { return v.status.Accepted != nil && len(v.status.Versions) > 0 }

// counts returns the users that each version has, leaving out any open step.
func (v *view) counts() convert.Counts {
	counts := convert.Counts{}
	for _, version := range v.status.Versions {
		counts[version.Name] = version.Users
	}
	return counts
}

func (v *view) plan() nextAction {
	spec := *v.spec
	var restored *checkpoint
	if text := v.savedCheckpoint(); text != "" && !v.hasStarted() {
		var err error
		if restored, spec.Versions, err = v.restore(text); err != nil {
			return nextAction{err: fmt.Errorf("the annotation %s: %w; mend that, or set the annotation to {} to start at the spec's counts", v1alpha1.AnnotationCheckpoint, err)}
		}
	}
	var errs []error
	for _, version := range spec.Versions {
		_, err := objects.Member(v.PolyPod, &version, "")
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nextAction{err: err}
	}

	if v.hasStarted() {
		action, err := plan.Next(spec, v.status.Accepted, v.counts())
		return nextAction{Action: action, err: err}
	}
	start, err := plan.Start(spec)
	if restored != nil && errors.Is(err, plan.ErrInfeasible) { // the planner's remedies are edits of users, which would not help
		err = fmt.Errorf("%w: the annotation %s has %s, at the sizes that they had; give the copy its earlier budget, or set the annotation to {} to start at the spec's counts",
			plan.ErrInfeasible, v1alpha1.AnnotationCheckpoint, restored.summary())
	}
	if err != nil || plan.Same(start, v.status.Accepted) {
		return nextAction{err: err, restored: restored}
	}
	return nextAction{Action: plan.Action{Accept: start, Unaccepted: true}, restored: restored}
}

// withoutEndedOrder returns a status without the order that the node has
// finished, and without a refusal from before the last edit.
func withoutEndedOrder(status v1alpha1.Status, generation int64) (v1alpha1.Status, []Event) {
	if status.Refusal != nil && status.Refusal.Generation != generation {
		status.Refusal = nil
	}
	order := status.Order
	if order == nil || order.ID != status.Report.Done {
		return status, nil
	}
	status.Order = nil
	reason := v1alpha1.EventStepClosedByHand
	switch {
	case order.Phase == v1alpha1.PhaseSetting:
		reason = v1alpha1.EventUsersSet
	case order.From == "":
		return status, nil
	case order.Phase == v1alpha1.PhaseCommitting:
		reason = v1alpha1.EventStepCommitted
	case order.Phase == v1alpha1.PhaseAborting:
		reason = v1alpha1.EventStepAborted
	}
	return status, []Event{normal(reason, "%s", summary(order))}
}

// withProgress returns the status with its order moved on, or else with the next action taken.
func (v *view) withProgress(next nextAction) (v1alpha1.Status, []Event) {
	status := v.status
	switch {
	case !v.hasStarted():
		return v.withStart(next)
	case status.Order != nil:
		return v.withNextPhase(next), nil
	case next.Accept != nil:
		status.Accepted = v.revised(next.Accept)
	case next.Order != nil && v.mayOrder(next.Order):
		order := *next.Order
		order.Users = plan.Fit(&order, *v.spec, status.Versions)
		if order.From == "" {
			status.Order = v.issued(order, v.NewID, v1alpha1.PhaseSetting)
			break
		}
		status.Order = v.issued(order, v.NewID, v1alpha1.PhaseGrowing)
		return status, []Event{normal(v1alpha1.EventStepBegun, "%s", summary(status.Order))}
	}
	return status, nil
}

// withStart returns the status of a PolyPod that has no users yet, and so can
// take any spec at once.
func (v *view) withStart(next nextAction) (status v1alpha1.Status, events []Event) {
	status = v.status
	if next.err != nil {
		return status, nil
	}
	if next.Accept != nil {
		status.Accepted = v.revised(next.Accept)
		if next.restored != nil && v.status.Accepted == nil {
			events = []Event{normal(v1alpha1.EventRestored, "it starts from its checkpoint, with %s", next.restored.summary())}
		}
	}
	switch {
	case next.restored == nil || next.restored.Step == nil:
		status.Order = nil
	case status.Order == nil || status.Order.ID != next.restored.Step.ID:
		step, phase := next.restored.Step, v1alpha1.PhaseGrowing
		if v.hasHandover() { // its users may have moved, so only that can end it
			phase = v1alpha1.PhaseHandingOver
		}
		status.Order = v.issued(v1alpha1.Order{From: step.From, To: step.To, Users: step.Users, Leave: step.Leave}, step.ID, phase)
	}
	return status, events
}

// revised returns a spec to accept, with the next revision.
func (v *view) revised(next *v1alpha1.Accepted) *v1alpha1.Accepted {
	next = next.DeepCopy()
	next.Revision = 1
	if v.status.Accepted != nil {
		next.Revision += v.status.Accepted.Revision
	}
	return next
}

func (v *view) issued(order v1alpha1.Order, id string, phase v1alpha1.Phase) *v1alpha1.Order {
	order.ID, order.Target, order.Phase, order.Since = id, v.target(order.To), phase, v.timestamp()
	return &order
}

// timestamp returns the time as the API server will keep it, in whole seconds.
func (v *view) timestamp() metav1.Time { return metav1.NewTime(v.Now).Rfc3339Copy() }

func (v *view) mayOrder(order *v1alpha1.Order) bool {
	if v.spec.Paused || v.status.Refusal != nil || !v.placement.holdsBudget() || v.checkHeartbeat() != nil {
		return false
	}
	// A removal does not wait for the node to take up a spec, as it may be what
	// makes room for it.
	if to := v.placement.version(order.To); to == nil || order.From != "" || order.Users > to.Users {
		if v.status.Report.Accepted != v.status.Accepted.Revision || len(v.placement.Members[order.To]) == 0 {
			return false
		}
	}
	// The destination is about to change size anyway, and a replacement that
	// never becomes Ready must not block the way back.
	return !slices.ContainsFunc(v.status.Accepted.Versions, func(other v1alpha1.Version) bool {
		return other.Name != order.To && v.placement.isReplacing(other.Name)
	})
}

// target is a hash of what an order is for: the desired counts, and all that
// could make its destination Ready.
func (v *view) target(to string) string {
	var versions []v1alpha1.Version
	for _, version := range v.spec.Versions {
		if version.Name != to {
			version = v1alpha1.Version{Name: version.Name, Users: version.Users}
		}
		if version.Name == to || version.Users > 0 {
			versions = append(versions, version)
		}
	}
	return objects.Hash(versions)
}

func summary(order *v1alpha1.Order) string {
	if order.From == "" {
		return fmt.Sprintf("%s to have %s", order.To, units.Count(order.Users, "user"))
	}
	return fmt.Sprintf("step %s, %s from %s to %s", order.ID, units.Count(order.Users, "user"), order.From, order.To)
}
