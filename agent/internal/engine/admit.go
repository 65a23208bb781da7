package engine

import (
	"fmt"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/model"
	"github.com/polypod/polypod/internal/units"
)

const heldRemedy = "it will fit once the deferred shrinks, and the Pods that are being replaced or removed, have given back what they hold"

// admitStep judges a step against the record and all that is held.
func (p *pod) admitStep(step costmodel.Step) error {
	p.mu.Lock()
	l := p.ledger()
	m, blocked := p.stepModel(l, step), p.checkGrowth(l)
	p.mu.Unlock()

	v, err := costmodel.Admit(m, step)
	switch {
	case err != nil:
		return model.Invalid("users", "%v", err)
	case blocked != nil:
		return blocked
	case v.Admitted:
		return nil
	}

	what := fmt.Sprintf("moving %s from %s to %s", units.Count(step.Users, "user"), step.From, step.To)
	remedy := fmt.Sprintf("the largest step that would pass is %d", v.LargestStep)
	settled := model.Of(p.record.Spec.Spec, p.record.Users)
	if later, _ := costmodel.Admit(settled, step); later.Admitted {
		return refuse(figures(pb.RefusalReason_REFUSAL_REASON_HELD, v), "%s %s; %s", what, model.Shortfall(v), heldRemedy)
	}
	plan, _ := costmodel.NewPlan(settled, costmodel.Migration{From: step.From, To: step.To, Users: p.record.Users[step.From] - step.Leave})
	if plan.Obstacle != nil {
		_, fix := model.Obstacle(plan.Obstacle)
		remedy = "no sequence of steps gets there, but " + fix
	}
	if v.DeadEnd {
		return refuse(figures(pb.RefusalReason_REFUSAL_REASON_DEAD_END, v),
			"%s fits, but after it %s could not get down to %s; %s", what, step.From, units.Count(step.Leave, "user"), remedy)
	}
	return refuse(figures(pb.RefusalReason_REFUSAL_REASON_BUDGET, v), "%s %s; %s", what, model.Shortfall(v), remedy)
}

// admitChange judges every change that is not a step: a new spec, or new
// counts. Its refusals name field.
func (p *pod) admitChange(field string, spec *pb.Spec, users model.Counts) error {
	p.mu.Lock()
	l := p.ledger()
	after := model.Of(spec, users)
	before, blocked := p.changeModel(l, after), p.checkGrowth(l)
	p.mu.Unlock()

	v, err := costmodel.AdmitChange(before, after)
	if err != nil {
		return model.Invalid(field, "%v", err)
	}
	later, _ := costmodel.AdmitChange(model.Of(p.record.Spec.Spec, p.record.Users), after)
	switch {
	case blocked != nil && l.outgrownBy(after):
		return blocked
	case v.Admitted && later.Admitted:
		return nil
	case later.Admitted:
		return refuse(figures(pb.RefusalReason_REFUSAL_REASON_HELD, v), "%s: the change %s; %s", field, model.Shortfall(v), heldRemedy)
	case v.Admitted: // it asks for no more than is held, but that is more than the budget
		v = later
	}
	remedy := "ask for less, or shrink another version first"
	if after.Resize == costmodel.Restart {
		remedy = "under Restart the old and the new Pod both count, so " + remedy
	}
	return refuse(figures(pb.RefusalReason_REFUSAL_REASON_BUDGET, v), "%s: the change %s; %s", field, model.Shortfall(v), remedy)
}

// admitCounts refuses counts that the budget cannot hold even at rest.
func admitCounts(field string, spec *pb.Spec, users model.Counts) error {
	v, err := costmodel.AdmitChange(costmodel.PolyPod{}, model.Of(spec, users))
	if err != nil {
		return model.Invalid(field, "%v", err)
	}
	if !v.Admitted {
		return refuse(figures(pb.RefusalReason_REFUSAL_REASON_BUDGET, v),
			"%s: holding these users %s; lower users, perUser or base", field, model.Shortfall(v))
	}
	return nil
}

// checkGrowth refuses growth while the budget is not in force or not kept.
// The caller holds mu.
func (p *pod) checkGrowth(l *ledger) error {
	if err := l.overBudget(); err != nil {
		return refuse(because(pb.RefusalReason_REFUSAL_REASON_OVER_BUDGET), "nothing grows while the PolyPod is over budget: %v", err)
	}
	if p.parentErr != nil {
		return refuse(because(pb.RefusalReason_REFUSAL_REASON_PARENT), "nothing grows until the budget is in force: %v", p.parentErr)
	}
	return nil
}

// outgrownBy reports whether any version that exists would become larger than
// both its size and what it holds.
func (l *ledger) outgrownBy(after costmodel.PolyPod) bool {
	for _, v := range after.Versions {
		if a := l.account(v.Name); a != nil && exceeds(v.Size(v.Users), a.desired.Max(a.live)) {
			return true
		}
	}
	return false
}
