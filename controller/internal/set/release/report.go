package release

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/set/model"
)

// Report is what a set's status says of its release.
type Report struct {
	// Progress is why the revisions and their counts are not yet those of the spec.
	Progress decision.Cause
	// IsHeld is set if the spec itself holds the release: it is paused, is scaled to 0, or has a
	// closed window. No deadline runs for that.
	IsHeld bool
	// AwaitsPerson is set if it goes on only after an edit or an approval.
	AwaitsPerson bool
	// Waiting are the tenants that wait for their windows.
	Waiting []v1alpha1.WaitingTenants
}

// Report describes the release. next is the action that was planned for the move that has led to its state.
func (r Release) Report(next Next) Report {
	report, order := Report{Waiting: r.waitingTenants(next)}, r.State.Order
	needsReplicas := r.State.IsIn(v1alpha1.PhaseGrowing, v1alpha1.PhaseHandingOver, v1alpha1.PhaseChecking) ||
		order == nil && next.Order != nil
	switch {
	case needsReplicas && r.isScaledToZero() && r.NeedsSteps():
		const why = "users can be handed over only to a revision that runs; the release goes on when spec.replicas is above 0"
		report.Progress, report.IsHeld, report.AwaitsPerson = decision.Because(v1alpha1.ReasonScaledToZero, why), true, true
	case order != nil:
		why := cmp.Or(r.openOrder().waitsFor(), errors.New("this phase is about to end"))
		report.Progress = decision.Because(string(order.Phase), fmt.Sprintf("%s: %v", model.Summary(order), why))
		report.AwaitsPerson = order.Phase == v1alpha1.PhaseHandingOver && r.State.Handover.Manual
	case next.start != nil && r.Fleet.CheckLeft() != nil:
		report.Progress = decision.IfError(v1alpha1.ReasonPending, r.Fleet.CheckLeft())
	case next.IsNone(), r.awaitsReplicas(next), next.Waits && len(report.Waiting) == 0:
		// The replicas or the checks tell of any wait.
	case next.Waits:
		report.Progress, report.IsHeld = decision.Because(v1alpha1.ReasonWaitingForWindow, r.describeWindows(report.Waiting)), true
	case next.Order == nil && !r.pauseHoldsStart(next):
		report.Progress = decision.Because(v1alpha1.ReasonPending, "the replicas are about to be brought up to date with the spec")
	case r.Spec.Set.Spec.Paused:
		report.Progress, report.IsHeld, report.AwaitsPerson = decision.IfError(v1alpha1.ReasonPaused, errPaused), true, true
	default:
		why := cmp.Or(r.checkMayIssue(next.Order), errors.New("the next step is about to begin"))
		report.Progress = decision.IfError(v1alpha1.ReasonBetweenSteps, why)
	}
	return report
}
