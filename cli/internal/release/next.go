package release

import (
	"fmt"
	"strings"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/plan"
)

// NothingToDo begins what Next says of a release that needs nobody.
const NothingToDo = "Nothing"

// Next says what a person should do about a status, if anything. program is how the CLI is called.
func (r Resource) Next(s Status, program string) string {
	run := func(verb string, flags ...string) string {
		return `"` + strings.Join(append([]string{program, verb, s.Name, "-n", s.Namespace}, flags...), " ") + `"`
	}
	remedy := r.remedy()
	isHandingOver := s.Step != nil && s.Step.Phase == v1alpha1.PhaseHandingOver
	switch {
	case s.State == StateControllerAway:
		return "Ask the cluster's administrator to bring PolyPod's controller back. The rest of this status may be out of date."
	case r.ReplicaOf() != "":
		return fmt.Sprintf(`Its set steers it; see "%s status %s -n %s".`, program, r.ReplicaOf(), s.Namespace)
	case r.unseen() != "", s.State == v1alpha1.ReasonPending && r.missingPod() != "":
		return NothingToDo + ". If this lasts, ask the cluster's administrator whether PolyPod's controller runs."
	case s.Step != nil && s.Step.Overdue:
		return "This phase should have ended by now. Ask the cluster's administrator whether PolyPod's controller runs."
	case s.Outcome == Released:
		return ""
	case s.State == v1alpha1.ReasonInfeasible, s.State == v1alpha1.ReasonInvalidSpec:
		return fmt.Sprintf(`Change the spec as the message says, or revert the edit. "%s plan -f FILE" tries an edit out first.`, program)
	case isHandingOver && (r.Spec().Handover.Manual || s.Outcome == Stalled):
		return fmt.Sprintf("Once the step's users are on %s, run %s. If none has moved or will, add --refuse.",
			s.Step.To, run("approve", "--step", s.Step.ID))
	case s.State == v1alpha1.ReasonHandoverRefused:
		return fmt.Sprintf("Revert the edit, or change the spec in any way to try the step again; %s and then %s will do.",
			run("pause"), run("resume"))
	case s.Outcome == RolledBack:
		return fmt.Sprintf("Fix the template or revert it. To release the same one again, run %s.", run("retry"))
	case s.State == v1alpha1.ReasonPaused, s.State == v1alpha1.ReasonCheckFailed && s.Step == nil && r.Spec().Paused:
		return fmt.Sprintf("Run %s.", run("resume"))
	case s.Outcome == Stalled && s.State == v1alpha1.ReasonCheckFailed && r.IsBeingChecked():
		return fmt.Sprintf("Revert the template, check the step again with %s, or accept it with %s.", run("retry"), run("promote"))
	case remedy != nil && s.State != v1alpha1.ReasonCheckFailed:
		return remedy(run)
	case s.Outcome == Stalled:
		return fmt.Sprintf("Fix what the message names, or revert the edit; it then goes on by itself. %s has the Events.", run("describe"))
	case s.State == v1alpha1.ReasonScaledToZero:
		return "Raise spec.replicas."
	case s.State == v1alpha1.ReasonWaitingForWindow:
		return NothingToDo + "; it goes on when the window opens. To move a tenant sooner, remove its window."
	case s.State == string(v1alpha1.PhaseChecking) && r.waitsOnlyForTime():
		return NothingToDo + fmt.Sprintf("; it goes on by itself. %s passes the check now.", run("promote"))
	case s.State == string(v1alpha1.PhaseChecking):
		return NothingToDo + fmt.Sprintf(" yet; it goes on if the check passes. %s passes it now.", run("promote"))
	case r.Spec().Paused && s.Step != nil:
		return fmt.Sprintf("It pauses after this step, until you run %s.", run("resume"))
	case r.waitsOnlyForTime():
		return NothingToDo + "; it goes on by itself."
	}
	return NothingToDo + " yet; it goes on once the wait in the message has ended."
}

// waitsOnlyForTime reports whether the open order is draining, or is being watched with no metric to read at the end.
func (r Resource) waitsOnlyForTime() bool {
	switch order := r.Order(); {
	case order == nil:
		return false
	case order.Phase == v1alpha1.PhaseChecking && !order.Undo && order.Check != nil:
		return order.Check.Since != nil && len(plan.Checks(r.Set).Metrics) == 0
	default:
		return order.Phase == v1alpha1.PhaseDraining
	}
}
