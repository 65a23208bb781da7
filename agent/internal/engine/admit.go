package engine

import (
	"context"
	"fmt"

	"github.com/polypod/polypod/agent/internal/ledger"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/explain"
	"github.com/polypod/polypod/internal/units"
	"github.com/polypod/polypod/internal/validation"
)

// admitStep judges a step against the record and all that is held, after making
// room for it if it can.
func (p *polyPod) admitStep(ctx context.Context, step costmodel.Step) error {
	p.makeRoom(ctx, func(l *ledger.Ledger) costmodel.Verdict {
		v, _ := costmodel.Admit(l.StepModel(step), step) // one that is invalid is not admitted
		return v
	})
	p.mu.Lock()
	l := p.ledgerLocked()
	m, trimmed := l.StepModel(step), l.Trimmed(l.Instances()...).StepModel(step)
	blocked, holders, isWayBack := p.checkGrowthLocked(l), p.describeHoldersLocked(l, step.To), l.IsWayBack(step)
	p.mu.Unlock()

	v, err := costmodel.Admit(m, step)
	switch {
	case err != nil:
		return validation.Invalid("users", "%v", err)
	case blocked != nil:
		return blocked
	case v.Admitted || isWayBack:
		return nil
	}
	// A smaller step would have room made for it too.
	if best, _ := costmodel.Admit(trimmed, step); !best.Admitted {
		v = best
	}

	what := fmt.Sprintf("moving %s from %s to %s", units.Count(step.Users, "user"), step.From, step.To)
	settled := convert.ToCostModel(p.record.SizedSpec(), p.record.Users)
	later, _ := costmodel.Admit(settled, step)
	if p.record.IsMeasured() {
		return p.refuseMeasuredStep(what, m, step, v, later)
	} else if later.Admitted {
		return refuseHeld(what, v, holders)
	}
	remedy := stepRemedy(settled, step, v, later)
	if v.DeadEnd {
		return refuse(refusalFromVerdict(pb.RefusalReason_REFUSAL_REASON_DEAD_END, v),
			"%s fits, but after it %s could not get down to %s; %s", what, step.From, units.Count(step.Leave, "user"), remedy)
	}
	return refuse(refusalFromVerdict(pb.RefusalReason_REFUSAL_REASON_BUDGET, v), "%s %s; %s", what, explain.Shortfall(v), remedy)
}

// admitChange judges every change that is not a step, a new spec or new counts,
// after making room for it if it can. Its refusals name field.
func (p *polyPod) admitChange(ctx context.Context, field string, spec *pb.Spec, users convert.Counts) error {
	if p.record.IsMeasured() {
		return p.admitMeasuredChange(field, spec, users)
	}
	after := convert.ToCostModel(spec, users)
	if p.fitsOnceSettled(after) {
		p.makeRoom(ctx, func(l *ledger.Ledger) costmodel.Verdict {
			v, _ := costmodel.AdmitChange(l.ChangeModel(after), after) // one that is invalid is not admitted
			return v
		})
	}
	return p.judgeChange(field, spec, users)
}

// judgeChange is admitChange with the limits as they are.
func (p *polyPod) judgeChange(field string, spec *pb.Spec, users convert.Counts) error {
	p.mu.Lock()
	l := p.ledgerLocked()
	after := convert.ToCostModel(spec, users)
	before, settled := l.ChangeModel(after), l.SettledModel()
	blocked, holders := p.checkGrowthLocked(l), p.describeHoldersLocked(l, "")
	p.mu.Unlock()

	v, err := costmodel.AdmitChange(before, after)
	if err != nil {
		return validation.Invalid(field, "%v", err)
	} else if v.Admitted { // perhaps only as it asks for no more than is held, which may be more than the budget
		v, _ = costmodel.AdmitChange(settled, after)
		holders = nil // it is then a retired version that is in the way
	}
	switch {
	case blocked != nil && l.IsOutgrownBy(after):
		return blocked
	case v.Admitted:
		return nil
	case p.fitsOnceSettled(after):
		return refuseHeld(field+": the change", v, holders)
	}
	remedy := "ask for less, or shrink another version first"
	if after.Resize == costmodel.Restart {
		remedy = "under Restart the old and the new Pod both count, so " + remedy
	}
	return refuse(refusalFromVerdict(pb.RefusalReason_REFUSAL_REASON_BUDGET, v),
		"%s: the change %s; %s", field, explain.Shortfall(v), remedy)
}

// fitsOnceSettled reports whether a change would be admitted if every version held only the size of its users.
func (p *polyPod) fitsOnceSettled(after costmodel.PolyPod) bool {
	v, _ := costmodel.AdmitChange(convert.ToCostModel(p.record.Spec.Spec, p.record.Users), after)
	return v.Admitted
}

// admitCounts refuses counts that a declared budget cannot hold even at rest.
func admitCounts(field string, spec *pb.Spec, users convert.Counts) error {
	if spec.GetMeasured() != nil {
		return nil
	}
	v, err := costmodel.AdmitChange(costmodel.PolyPod{}, convert.ToCostModel(spec, users))
	if err != nil {
		return validation.Invalid(field, "%v", err)
	}
	if !v.Admitted {
		return refuse(refusalFromVerdict(pb.RefusalReason_REFUSAL_REASON_BUDGET, v),
			"%s: holding these users %s; lower users, perUser or base", field, explain.Shortfall(v))
	}
	return nil
}

// checkGrowthLocked refuses growth while the budget is not in force or not kept.
func (p *polyPod) checkGrowthLocked(l *ledger.Ledger) error {
	if err := l.OverBudget(); err != nil {
		return refuse(refusalWithReason(pb.RefusalReason_REFUSAL_REASON_OVER_BUDGET),
			"nothing grows while the PolyPod is over budget: %v", err)
	}
	if p.node.parentErr != nil {
		return refuse(refusalWithReason(pb.RefusalReason_REFUSAL_REASON_PARENT),
			"nothing grows until the budget is in force: %v", p.node.parentErr)
	}
	return nil
}
