package cluster

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/convert/document"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/units"
)

// decide moves the open order on, or takes the next action.
func (s *pass) decide(ctx context.Context) {
	if refusal := s.status.Refusal; refusal != nil && refusal.Generation != s.p.Generation {
		s.status.Refusal = nil
	}
	if order := s.status.Order; order != nil && order.ID == s.status.Report.Done {
		s.noteEnd(order)
		s.status.Order = nil
	}
	s.next, s.specErr = s.plan()

	switch {
	case s.status.Order != nil:
		s.advance(ctx, s.status.Order)
	case s.specErr != nil:
	case s.next.Accept != nil && (s.unstarted() || s.reported()):
		s.accept(s.next.Accept)
	case s.next.Order != nil && s.mayOrder(s.next.Order):
		s.order(*s.next.Order)
	}
}

// unstarted reports whether no node has ever held any users.
func (s *pass) unstarted() bool { return s.status.Node == "" && len(s.status.Versions) == 0 }

func (s *pass) plan() (plan.Action, error) {
	spec, accepted := s.p.Spec, s.status.Accepted
	for _, v := range spec.Versions {
		if _, err := objects.Member(s.p, &v, ""); err != nil {
			return plan.Action{}, err
		}
	}
	if accepted != nil && len(s.status.Versions) > 0 {
		return plan.Next(spec, accepted, document.Counts(s.p))
	}
	start, err := plan.Start(spec)
	if err != nil || plan.Same(start, accepted) {
		return plan.Action{}, err
	}
	return plan.Action{Accept: start, Unaccepted: true}, nil
}

func (s *pass) accept(next *v1alpha1.Accepted) {
	next = next.DeepCopy()
	if next.Revision = 1; s.status.Accepted != nil {
		next.Revision += s.status.Accepted.Revision
	}
	s.status.Accepted = next
}

func (s *pass) mayOrder(order *v1alpha1.Order) bool {
	if s.p.Spec.Paused || s.status.Refusal != nil || !s.budgetInForce() {
		return false
	}
	// A removal does not wait for the node to take up a spec, as it may be what
	// makes room for it.
	if v := s.versionStatus(order.To); v == nil || order.From != "" || order.Users > v.Users {
		if s.status.Report.Accepted != s.status.Accepted.Revision || len(s.members[order.To]) == 0 {
			return false
		}
	}
	// The destination is about to change size anyway, and a replacement that
	// never becomes Ready must not block the way back.
	return !slices.ContainsFunc(s.status.Accepted.Versions, func(v v1alpha1.Version) bool { return v.Name != order.To && s.replacing(v.Name) })
}

func (s *pass) order(order v1alpha1.Order) {
	order.ID, order.Target = rand.String(12), s.target(order.To)
	order.Users = plan.Fit(&order, s.p.Spec, s.status.Versions)
	s.status.Order = &order
	if order.From == "" {
		s.enter(v1alpha1.PhaseSetting)
		return
	}
	s.enter(v1alpha1.PhaseGrowing)
	s.note("StepBegun", "%s", summary(&order))
}

func (s *pass) enter(phase v1alpha1.Phase) {
	s.status.Order.Phase, s.status.Order.Since = phase, metav1.Now().Rfc3339Copy()
}

// target is a hash of what an order is for: the desired counts, and all that
// could make its destination Ready.
func (s *pass) target(to string) string {
	var versions []v1alpha1.Version
	for _, v := range s.p.Spec.Versions {
		if v.Name != to {
			v = v1alpha1.Version{Name: v.Name, Users: v.Users}
		}
		if v.Name == to || v.Users > 0 {
			versions = append(versions, v)
		}
	}
	return objects.Hash(versions)
}

// advance moves an order to its next phase, if it is time.
func (s *pass) advance(ctx context.Context, order *v1alpha1.Order) {
	switch order.Phase {
	case v1alpha1.PhaseSetting, v1alpha1.PhaseGrowing:
		if order.Target != s.target(order.To) || plan.Fit(order, s.p.Spec, s.status.Versions) < order.Users {
			s.enter(v1alpha1.PhaseAborting)
		} else if s.waiting = s.unprepared(order); s.waiting == "" {
			s.beginHandover()
		}
	case v1alpha1.PhaseHandingOver:
		s.handOver(ctx, order)
	default:
		s.waiting = s.nodeProblem()
	}
}

// unprepared says why users cannot move to an order's destination yet.
func (s *pass) unprepared(order *v1alpha1.Order) string {
	if !s.reported() || s.status.Report.Begun != order.ID {
		return s.nodeProblem()
	}
	why := s.unfit(order.To)
	if why == "" && !s.serves(s.members[order.To][0]) {
		return order.To + " has only just become Ready"
	}
	return why
}

// nodeProblem says what the node is waiting for.
func (s *pass) nodeProblem() string {
	if report := s.status.Report; report.Anchor == s.status.Anchor && report.Problem != "" {
		return report.Problem
	}
	return "waiting for the node"
}

func (s *pass) noteEnd(order *v1alpha1.Order) {
	switch {
	case order.Phase == v1alpha1.PhaseSetting:
		s.note("UsersSet", "%s", summary(order))
	case order.Phase == v1alpha1.PhaseCommitting:
		s.note("StepCommitted", "%s", summary(order))
	case order.Phase != v1alpha1.PhaseAborting:
		s.note("StepClosedByHand", "%s", summary(order))
	case order.From != "":
		s.note("StepAborted", "%s", summary(order))
	}
}

func summary(order *v1alpha1.Order) string {
	if order.From == "" {
		return fmt.Sprintf("%s to have %s", order.To, units.Count(order.Users, "user"))
	}
	return fmt.Sprintf("step %s, %s from %s to %s", order.ID, units.Count(order.Users, "user"), order.From, order.To)
}
