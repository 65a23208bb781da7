package set

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/checkpoint"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/convert/document"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/semantic"
)

// This file is the ways in which a set gets its counts without steps: from its spec while
// nobody is served, or from what is left of a status that was lost.

// start is counts to take at once.
type start struct {
	budget v1alpha1.Resources
	// accepted has the counts as its users.
	accepted *v1alpha1.Accepted
	// restoredFrom is empty for the spec.
	restoredFrom string
	// step, if any, was open. mayHaveMoved is set if it may have been past Growing.
	step         *v1alpha1.Order
	mayHaveMoved bool
}

func (s *start) counts() convert.Counts {
	return convert.DesiredCounts(document.AcceptedSpec(s.budget, s.accepted))
}

// mayTakeSpecAtOnce reports whether nothing but the set would have to learn of new counts.
func (v *view) mayTakeSpecAtOnce() bool { return !hasRouter(v.status.Handover) && !v.spec.Paused }

// isResettingRoute reports whether the order changes no count. It is there to take the route from
// the weights that it had before a start, for which the new replicas are not sized.
func (v *view) isResettingRoute() bool {
	order := v.status.Order
	return order != nil && order.From == "" && order.Users == v.counts()[order.To]
}

var errOldWeights = errors.New("the gateway's proxies may still have the route's earlier weights")

// isStopped reports whether the set is scaled to 0, and so can take any spec at once.
func (v *view) isStopped() bool {
	return v.mayTakeSpecAtOnce() && v.desiredReplicas() == 0 && len(v.staying()) == 0
}

// hasFalseStart reports whether no revision with users has ever run, and an edit has
// replaced one. There is then nothing to keep up, and the mended spec should not need
// the room for a release.
func (v *view) hasFalseStart() bool {
	revisions := v.withUsers(v.counts())
	hasRun := func(r v1alpha1.RevisionStatus) bool { return r.HasRun || v.isServed(r.Name) }
	isReplaced := func(r v1alpha1.RevisionStatus) bool { return plan.Version(v.desired, r.Name) == nil }
	return v.mayTakeSpecAtOnce() && (v.status.Order == nil || v.isIn(v1alpha1.PhaseGrowing) || v.isResettingRoute()) &&
		!slices.ContainsFunc(revisions, hasRun) && slices.ContainsFunc(revisions, isReplaced) &&
		v.checkSpec() == nil && v.startAtSpec().err == nil
}

// startAtSpec returns the action that takes the spec at once, or none if it is in force.
func (v *view) startAtSpec() nextAction {
	accepted, err := plan.StartSet(v.Set, isOneService(v.spec.Handover))
	if err != nil {
		return nextAction{err: err}
	}
	s := &start{budget: v.spec.Budget, accepted: accepted}
	hasRun := slices.ContainsFunc(v.status.Revisions, func(r v1alpha1.RevisionStatus) bool { return r.HasRun })
	isInForce := plan.Same(accepted, v.status.Accepted) && maps.Equal(s.counts(), v.counts()) && semantic.Equal(s.budget, v.status.Budget)
	if isInForce && (v.status.Order == nil || v.isResettingRoute()) && !hasRun {
		return nextAction{}
	}
	return nextAction{start: s}
}

// withStart returns the status at a start's counts.
func (v *view) withStart(s *start) (v1alpha1.SetStatus, []decision.Event) {
	status, events := v.accepting(s.accepted, s.counts())
	status.Budget, status.Order, status.Refusal = s.budget, nil, nil
	for i, revision := range status.Revisions {
		status.Revisions[i].HasRun = s.restoredFrom != "" && (revision.HasRun || revision.Users > 0)
	}
	if _, hasRoute := v.route(); hasRoute && len(v.serving()) == 0 && (v.status.Order != nil || !maps.Equal(s.counts(), v.counts())) {
		first := status.Revisions[max(0, slices.IndexFunc(status.Revisions, func(r v1alpha1.RevisionStatus) bool { return r.Users > 0 }))]
		status.Order = v.issued(v1alpha1.Order{ID: v.NewID, To: first.Name, Users: first.Users}, v1alpha1.PhaseRouting)
	}
	if s.restoredFrom == "" {
		return status, events
	}
	if s.step != nil {
		status.Order = v.issued(*s.step, v.restoredPhase(s))
	}
	return status, []decision.Event{decision.Normal(v1alpha1.EventRestored, "it starts from %s, with %s", s.restoredFrom, decision.Users(s.accepted.Versions, s.counts()))}
}

// restoredPhase returns the one in which a restored step goes on.
func (v *view) restoredPhase(s *start) v1alpha1.Phase {
	switch _, hasRoute := v.route(); {
	case v.routeHasMoved(s):
	case !s.mayHaveMoved:
		return v1alpha1.PhaseGrowing
	case hasRouter(v.status.Handover): // only that can say where its users are
		return v1alpha1.PhaseHandingOver
	case hasRoute: // it may not even list the destination yet
		return v1alpha1.PhaseGrowing
	}
	return v1alpha1.PhaseRouting
}

// routeHasMoved reports whether the route has the weight that a restored step leads to.
func (v *view) routeHasMoved(s *start) bool {
	route, exists := v.route()
	service, weight := objects.RevisionServiceName(v.Set.Name, s.step.To), s.counts()[s.step.To]+s.step.Users
	return exists && slices.ContainsFunc(route.Backends(), func(b objects.Backend) bool { return b.Service == service && int64(b.Weight) == weight })
}

// restore returns where a set with no status was, or nil if it is new.
func (v *view) restore() (*start, error) {
	if s := v.restoreFromReplicas(); s != nil {
		return s, nil
	}
	text := checkpoint.On(v.Set)
	if text == "" || checkpoint.IsOfAnother(text, v.Set.Name) {
		return nil, nil
	}
	restored, err := checkpoint.Restore(text, v.desired)
	if restored == nil {
		return nil, err
	}
	accepted, err := restored.Start(plan.AsPolyPod(v.Set))
	if err != nil {
		return nil, err
	}
	return &start{budget: v.spec.Budget, accepted: accepted, restoredFrom: "its checkpoint", step: restored.Step, mayHaveMoved: true}, nil
}

// restoreFromReplicas reads the spec of a replica that serves, which is never older than
// the checkpoint. Two of them can differ by one move of the set's. If that opened or ended
// a step, the one without the step is right whichever it was.
func (v *view) restoreFromReplicas() *start {
	running := slices.DeleteFunc(v.serving(), func(r replica) bool { return len(r.Status.Versions) == 0 })
	if len(running) == 0 {
		return nil
	}
	slices.Reverse(running) // the newest has the newest budget
	r := running[max(0, slices.IndexFunc(running, func(r replica) bool { return r.Spec.Replica.Step == nil }))]
	versions := slices.Clone(r.Spec.Versions)
	if fewest := fewestUsers(running); total(fewest) < total(specCounts(r)) {
		for i, version := range versions {
			versions[i].Users = fewest[version.Name]
		}
	}
	s := &start{budget: r.Spec.Budget, accepted: document.Accept(r.Spec, versions), restoredFrom: "replica " + r.Name}
	if step := r.Spec.Replica.Step; step != nil {
		s.step = &v1alpha1.Order{ID: step.ID, From: step.From, To: step.To, Users: step.Users, Leave: step.Leave}
		s.mayHaveMoved = !slices.ContainsFunc(running, func(r replica) bool {
			order := r.Status.Order
			return order == nil || order.Phase != v1alpha1.PhaseHandingOver || !strings.HasPrefix(order.ID, step.ID)
		})
	}
	return s
}

// fewestUsers returns the lowest counts that any of some replicas has, or is to have. While
// users come or go, those are the ones for which all are sized.
func fewestUsers(replicas []replica) convert.Counts {
	var all []convert.Counts
	for _, r := range replicas {
		all = append(all, specCounts(r), document.Counts(r.PolyPod))
	}
	return slices.MinFunc(all, func(a, b convert.Counts) int { return cmp.Compare(total(a), total(b)) })
}

func specCounts(r replica) convert.Counts { return convert.DesiredCounts(document.AgentSpec(r.Spec)) }

func total(counts convert.Counts) (n int64) {
	for _, users := range counts {
		n += users
	}
	return n
}

// checkpointText returns what the annotation should be now. It has a step from just
// before its users may move. It has every template, as an edit of the spec must not
// leave a moment in which the old one is nowhere but in the status.
func (v *view) checkpointText() string {
	step := v.status.Order
	if step != nil && (step.From == "" || v.isIn(v1alpha1.PhaseGrowing) && cmp.Or(v.checkDestination(step.To), v.checkTraffic()) != nil) {
		step = nil
	}
	return checkpoint.New(v.Set.Name, v.status.Accepted.Versions, v.counts(), step, nil).String()
}

// checkCheckpoint fails unless the annotation is up to date.
func (v *view) checkCheckpoint() error {
	if checkpoint.On(v.Set) == v.checkpointText() {
		return nil
	}
	return errors.New(cmp.Or(v.Failures[decision.CheckpointWrite].Message, "saving the step in the checkpoint"))
}

// newCheckpoint returns the annotation if it is to be written now.
func (v *view) newCheckpoint() string {
	if !v.hasStarted() || v.checkCheckpoint() == nil || !v.reached(v.Failures[decision.CheckpointWrite].RetryAt) {
		return ""
	}
	return v.checkpointText()
}
