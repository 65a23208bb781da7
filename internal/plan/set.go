package plan

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/semantic"
	"github.com/polypod/polypod/internal/sizing"
	"github.com/polypod/polypod/internal/units"
)

// SetState is where a set is.
type SetState struct {
	Budget   v1alpha1.Resources
	Accepted *v1alpha1.Accepted
	// Counts include the users of Tenants.
	Counts  convert.Counts
	Tenants Roster
	// Numbers and LastSteps are those of each v1alpha1.RevisionStatus.
	Numbers, LastSteps map[string]int64
	Failed             []v1alpha1.FailedRevision
	// Down are the revisions that have no Ready Pod, or keep crashing on every replica.
	Down []string

	// Windows says of each tenant that has one whether it is open.
	Windows map[string]bool
	// OneStep is set if all users must move at once, as behind a plain Service.
	OneStep bool
	// Primary, if set, is a revision beside which only one other can have users, as in a route of two backends.
	Primary string
	// Ramp has the steps that are checked start at one user, and at most double.
	Ramp bool
	// Trust takes some moves out of Ramp, Windows and the spec's steps.
	Trust Trust
	// LargestStep, unless 0, limits a step. Like Ramp, it yields if no such step can be taken.
	LargestStep int64

	// isTrial saves choosing a step, when all that matters is whether there is a way.
	isTrial bool
}

// IsRollback reports whether a move is to an earlier revision of the same version, by their numbers.
func IsRollback(numbers map[string]int64, from, to string) bool {
	return VersionOf(from) == VersionOf(to) && numbers[to] > 0 && numbers[to] < numbers[from]
}

// SetAction is one thing to do, or nothing.
type SetAction struct {
	// Accept has no revision yet.
	Accept *v1alpha1.Accepted
	// Order has only From, To, Users, Leave, Tenants and an empty Check.
	Order *v1alpha1.SetOrder
	// NewBudget is to take up the spec's.
	NewBudget bool
	// NewSizing is to go from declared sizes to measured ones, or back. It has the running revision, and its users.
	NewSizing *sizing.Sizing
	// Waits is set if there is more to do, once a window opens or a failed revision is retried.
	Waits bool
	// Detour is set with Waits if users must first gather on revisions that run, to make room. It has each tenant's seat there.
	Detour *Roster
}

// Start returns what a new set accepts. Its remedies also leave room for a release, which
// with oneStep is of all users at once.
func (s Set) Start(oneStep bool) (*v1alpha1.Accepted, error) {
	start := s.goal(SetState{}).spec
	try := func(other Spec) error { return s.with(other).checkReleases(oneStep) }
	return &start.Accepted, withRemedies(checkStart(start.Sizing), s.Spec, withBudgetOf, try)
}

// CheckReleasable fails unless a set that has reached its spec could release each of its
// versions again, at the sizes that it has.
func (s Set) CheckReleasable(oneStep bool) error {
	s.Steps = nil
	try := func(other Spec) error { return s.with(other).checkReleases(oneStep) }
	return withRemedies(try(s.Spec), s.Spec, withBudgetOf, try)
}

// LeastBudget returns the smallest budget from some floor on in which the set can be released.
func (s Set) LeastBudget(floor v1alpha1.Resources, oneStep bool) (_ v1alpha1.Resources, isFound bool) {
	return leastBudget(floor, func(edit func(*Spec)) bool {
		edited := s.Spec
		edit(&edited)
		return s.with(edited).checkReleases(oneStep) == nil
	})
}

func (s Set) checkReleases(oneStep bool) error {
	s.Steps = nil // they need not be for that release
	now := s.goal(SetState{})
	if err := checkStart(now.spec.Sizing); err != nil {
		return err
	}
	at := now.reached()
	at.OneStep, at.isTrial = oneStep, true
	for _, v := range now.spec.Versions {
		if _, err := at.straight(now.renamed(v.Name, VersionOf(v.Name)+"-next")); err != nil {
			return err
		}
	}
	return nil
}

// renamed returns a goal with another revision in the place of one.
func (g goal) renamed(was, name string) goal {
	g.spec.Versions, g.tenants = slices.Clone(g.spec.Versions), maps.Clone(g.tenants)
	Version(g.spec.Versions, was).Name = name
	for tenant, seat := range g.tenants {
		if seat.Revision == was {
			g.tenants[tenant] = Seat{name, seat.Users}
		}
	}
	return g
}

// reached returns the state of a set that has reached the goal.
func (g goal) reached() SetState {
	return SetState{Budget: g.spec.Limit, Accepted: &g.spec.Accepted, Counts: g.spec.Users(), Tenants: g.tenants}
}

// Next returns the first action on the way from a state to the set's spec. Users stay within their version where they can.
func (s Set) Next(at SetState) (SetAction, error) {
	s.Steps = s.StepsAt(at.Counts, at.Trust)
	action, err := at.next(s.goal(at))
	if !errors.Is(err, ErrInfeasible) {
		return action, err
	}
	var others []string
	if stepwise := at; at.OneStep {
		stepwise.OneStep = false
		if _, err := stepwise.next(s.goal(at)); err == nil {
			others = []string{"in smaller steps, with spec.handover.route"}
		}
	}
	at.isTrial = true
	return action, withRemedies(err, s.Spec, withBudgetOf, func(other Spec) error {
		_, err := at.next(s.with(other).goal(at))
		return err
	}, others...)
}

// HasStraightWay reports whether the spec can be reached from a state with no user moving anywhere else first.
func (s Set) HasStraightWay(at SetState) bool {
	if s.IsMeasured() != (at.Accepted.Measured != nil) {
		return false
	}
	s.Steps, at.isTrial = s.StepsAt(at.Counts, at.Trust), true
	_, err := at.straight(s.goal(at))
	return err == nil
}

func withBudgetOf(budget, _ v1alpha1.Resources) string {
	return "with spec.budget {cpu: " + units.CPU(budget.CPU.MilliValue()) + ", memory: " + units.Mebibytes(budget.Memory.Value()) + "}"
}

// next takes up a new budget first, unless the users must move before they fit in it.
func (at SetState) next(to goal) (SetAction, error) {
	if to.spec.IsMeasured() != (at.Accepted.Measured != nil) || at.hasRewritten(to) {
		return at.inOtherSizing(to)
	}
	if err := checkStart(to.spec.Sizing); err != nil {
		return SetAction{}, err
	}
	action, err := at.withinBudget(to)
	if semantic.Equal(to.spec.Limit, at.Budget) {
		return action, err
	}
	if unfit := checkStart(sizing.OfStatus(to.spec.Limit, at.Accepted).WithUsers(at.Counts)); unfit != nil {
		err = cmp.Or(err, unfit)
	} else if err == nil {
		return SetAction{NewBudget: true}, nil
	}
	to.spec.Limit = at.Budget
	if action, errBefore := at.withinBudget(to); errBefore == nil {
		return action, nil
	}
	return SetAction{}, err
}

// withinBudget goes straight for a goal if it can. After an edit in mid-release,
// there may be room for a third revision only once one of the two has gone.
func (at SetState) withinBudget(to goal) (SetAction, error) {
	action, err := at.straight(to)
	if err == nil || len(at.Accepted.Versions) == 1 {
		return action, err
	}
	newestFirst := slices.Clone(at.Accepted.Versions)
	slices.Reverse(newestFirst)
	for _, revisions := range [][]v1alpha1.Version{at.Accepted.Versions, newestFirst} {
		via := at.gathered(to.spec, revisions)
		first, err := at.straight(via)
		if err != nil || first == (SetAction{}) {
			continue
		}
		then := via.reached()
		then.OneStep = at.OneStep
		if _, err := then.straight(to); err == nil {
			return first, nil
		}
	}
	return SetAction{}, err
}

// gathered returns a goal in which each version's users are all on the first of
// some revisions that has users, is not down and has not failed.
func (at SetState) gathered(spec Spec, revisions []v1alpha1.Version) goal {
	via := at.rehosted(spec.Limit, spec.Steps, func(revision string) string {
		i := slices.IndexFunc(revisions, func(other v1alpha1.Version) bool {
			isSound := !slices.Contains(at.Down, other.Name) && !at.hasFailed(other.Name)
			return VersionOf(other.Name) == VersionOf(revision) && at.Counts[other.Name] > 0 && isSound
		})
		if i < 0 {
			return revision
		}
		return revisions[i].Name
	})
	via.spec.Versions, via.isDetour = slices.DeleteFunc(via.spec.Versions, func(r v1alpha1.Version) bool { return r.Users == 0 }), true
	return via
}

// rehosted returns the goal of the users that there are, with each revision's on its host.
func (at SetState) rehosted(budget v1alpha1.Resources, steps []int64, hostOf func(revision string) string) goal {
	counts, hosts := convert.Counts{}, map[string]string{}
	for _, r := range at.Accepted.Versions {
		hosts[r.Name] = hostOf(r.Name)
		counts[hosts[r.Name]] += at.Counts[r.Name]
	}
	g := goal{spec: Spec{sizing.OfStatus(budget, at.Accepted).WithUsers(counts), steps}, tenants: make(Roster, len(at.Tenants))}
	for tenant, seat := range at.Tenants {
		g.tenants[tenant] = Seat{hosts[seat.Revision], seat.Users}
	}
	return g
}

// straight goes for a goal with no detour. It adds new users first, as far as the moves still fit.
func (at SetState) straight(to goal) (SetAction, error) {
	if at.OneStep {
		to.spec.Steps = []int64{min(convert.Total(at.Counts), convert.Total(to.spec.Users()))}
	}
	try := func(earlyRoom int64) (*walk, error) {
		w := newWalk(to, at)
		w.earlyRoom = earlyRoom
		return w, w.run()
	}
	w, err := try(costmodel.MaxUsers)
	if tooMuch := w.tookEarly; err != nil && tooMuch > 0 {
		if _, err = try(0); err == nil {
			w, err = try(bisect(0, tooMuch, func(room int64) bool { _, err := try(room); return err == nil }))
		}
	}
	if err != nil {
		return SetAction{}, err
	}
	return w.first, nil
}
