// Package plan decides how a PolyPod gets from its current counts to its spec.
// It does no I/O.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/convert/document"
	"github.com/polypod/polypod/internal/explain"
	"github.com/polypod/polypod/internal/semantic"
	"github.com/polypod/polypod/internal/units"
	"github.com/polypod/polypod/internal/validation"
)

// Action is one thing to do: Accept, Order or nothing.
type Action struct {
	// Accept has no revision yet.
	Accept *v1alpha1.Accepted
	// Order has only From, To, Users and Leave.
	Order *v1alpha1.Order
	// Unaccepted is set if this or a later action accepts the spec.
	Unaccepted bool
}

// ErrInfeasible marks a spec that is valid, but out of the budget's reach.
var ErrInfeasible = errors.New("no plan fits the budget")

func infeasible(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInfeasible, fmt.Sprintf(format, args...))
}

// Start returns what a new PolyPod accepts. It starts at its desired counts.
func Start(spec v1alpha1.Spec) (*v1alpha1.Accepted, error) {
	accepted, err := start(spec)
	return accepted, withRemedies(err, spec, inNewPolyPod, func(other v1alpha1.Spec) error {
		_, err := start(other)
		return err
	})
}

func start(spec v1alpha1.Spec) (*v1alpha1.Accepted, error) {
	agentSpec := document.AgentSpec(spec)
	if err := validation.CheckRunnable(agentSpec); err != nil {
		return nil, err
	}
	return document.Accept(spec, spec.Versions), admit("holding these users", costmodel.PolyPod{}, convert.ToCostModel(agentSpec, convert.DesiredCounts(agentSpec)))
}

// Next returns the first action on the way to spec, or none if it has been
// reached. It tries out the whole way first, and fails if any of it would.
//
// Whatever frees room comes before whatever takes it: empty versions go, users
// are removed, the new spec is accepted, users move, and users are added.
func Next(spec v1alpha1.Spec, accepted *v1alpha1.Accepted, counts convert.Counts) (Action, error) {
	itself := func(version string) string { return version }
	action, err := next(spec, accepted, counts, itself)
	return action, withRemedies(err, spec, inNewPolyPod, func(other v1alpha1.Spec) error {
		_, err := next(other, accepted, counts, itself)
		return err
	})
}

func next(spec v1alpha1.Spec, accepted *v1alpha1.Accepted, counts convert.Counts, family func(string) string) (Action, error) {
	if _, err := start(spec); err != nil {
		return Action{}, err
	}
	w := &way{spec: spec, accepted: accepted, counts: maps.Clone(counts), desired: desiredCounts(spec), family: family}
	for _, stage := range []func() error{w.checkTemplates, w.retire, w.remove, w.accept, w.move, w.accept, w.add} {
		if err := stage(); err != nil {
			return Action{}, err
		}
	}
	return w.first, nil
}

// way is the state that the actions so far would lead to.
type way struct {
	spec            v1alpha1.Spec
	accepted        *v1alpha1.Accepted
	counts, desired convert.Counts
	first           Action
	// family is the same for the versions that are revisions of one another. Users
	// leave a family only if it has too many.
	family func(version string) string
}

func desiredCounts(spec v1alpha1.Spec) convert.Counts {
	return convert.DesiredCounts(document.AgentSpec(spec))
}

// surplus returns how many more users a version's family has than it wants.
func (w *way) surplus(version string) (n int64) {
	for _, v := range w.accepted.Versions {
		if w.family(v.Name) == w.family(version) {
			n += w.counts[v.Name]
		}
	}
	for _, v := range w.spec.Versions {
		if w.family(v.Name) == w.family(version) {
			n -= v.Users
		}
	}
	return n
}

func (w *way) do(a Action) { w.first = cmp.Or(w.first, a) }

func (w *way) model() costmodel.PolyPod {
	return convert.ToCostModel(document.AcceptedSpec(w.spec.Budget, w.accepted), w.counts)
}

// Version returns the named version, or nil.
func Version(versions []v1alpha1.Version, name string) *v1alpha1.Version {
	if i := slices.IndexFunc(versions, func(v v1alpha1.Version) bool { return v.Name == name }); i >= 0 {
		return &versions[i]
	}
	return nil
}

// outgoing reports whether an accepted version must be emptied before the spec
// can be in force: it has users, and has left the spec or has another template.
func (w *way) outgoing(old v1alpha1.Version) bool {
	v := Version(w.spec.Versions, old.Name)
	return w.counts[old.Name] > 0 && (v == nil || !semantic.Equal(v.Template, old.Template))
}

func (w *way) checkTemplates() error {
	for _, v := range w.accepted.Versions {
		if w.outgoing(v) && w.desired[v.Name] > 0 {
			return fmt.Errorf("the template of %q is immutable while it has users; restore it, and add a new version", v.Name)
		}
	}
	return nil
}

// retire drops the versions that have left the spec and have no users.
func (w *way) retire() error {
	next := w.withoutRetired()
	if len(next.Versions) == 0 { // the last one goes when its successor is accepted
		return nil
	}
	return w.adopt(next)
}

func (w *way) withoutRetired() *v1alpha1.Accepted {
	next := w.accepted.DeepCopy()
	next.Versions = slices.DeleteFunc(next.Versions, func(v v1alpha1.Version) bool {
		return Version(w.spec.Versions, v.Name) == nil && w.counts[v.Name] == 0
	})
	return next
}

// remove takes away the users that no version wants, from the oldest first.
func (w *way) remove() error {
	excess := total(w.counts) - total(w.desired)
	for _, v := range w.accepted.Versions {
		if n := min(excess, w.counts[v.Name]-w.desired[v.Name], w.surplus(v.Name)); n > 0 {
			excess -= n
			if err := w.set(v.Name, w.counts[v.Name]-n); err != nil {
				return err
			}
		}
	}
	return w.retire()
}

// accept takes up the spec, but leaves outgoing versions as they are.
func (w *way) accept() error {
	before := w.accepted
	err := w.adopt(document.Accept(w.spec, w.withOutgoing()))
	w.first.Unaccepted = w.first.Unaccepted || w.accepted != before
	return err
}

// withOutgoing returns the spec's versions and the outgoing ones, oldest first.
func (w *way) withOutgoing() []v1alpha1.Version {
	versions := slices.Clone(w.spec.Versions)
	for i, v := range w.accepted.Versions {
		if !w.outgoing(v) {
			continue
		}
		v.Users = 0
		if edited := Version(versions, v.Name); edited != nil {
			*edited = v
		} else {
			versions = slices.Insert(versions, min(i, len(versions)), v)
		}
	}
	return versions
}

// Same reports whether two accepted specs differ in their revisions at most.
func Same(a, b *v1alpha1.Accepted) bool {
	if a == nil || b == nil {
		return a == b
	}
	other := *b
	other.Revision = a.Revision
	return semantic.Equal(*a, other)
}

func (w *way) adopt(next *v1alpha1.Accepted) error {
	if Same(w.accepted, next) {
		return nil
	}
	before := w.model()
	w.accepted = next
	w.do(Action{Accept: next})
	// The agent also wants the desired counts to fit, beside the versions that are leaving.
	spec := document.AcceptedSpec(w.spec.Budget, next)
	return cmp.Or(admit("taking up the new versions and sizes", before, w.model()),
		admit("holding these users beside the removed versions", costmodel.PolyPod{}, convert.ToCostModel(spec, convert.DesiredCounts(spec))))
}

// add gives each version the users that it still lacks.
func (w *way) add() error {
	for _, v := range w.accepted.Versions {
		if w.counts[v.Name] >= w.desired[v.Name] {
			continue
		}
		if err := w.set(v.Name, w.desired[v.Name]); err != nil {
			return err
		}
		if n := w.spec.ReserveStep; n > 0 {
			if verdict, err := costmodel.AdmitReserve(w.model(), v.Name, n); err != nil {
				return err
			} else if !verdict.Admitted {
				return infeasible("with %d on %s, the step of %d that reserveStep keeps room for %s", v.Users, v.Name, n, explain.Shortfall(verdict))
			}
		}
	}
	return nil
}

func (w *way) set(version string, users int64) error {
	before := w.model()
	w.counts[version] = users
	w.do(Action{Order: &v1alpha1.Order{To: version, Users: users}})
	return admit(fmt.Sprintf("giving %s %s", version, units.Count(users, "user")), before, w.model())
}

func admit(what string, before, after costmodel.PolyPod) error {
	v, err := costmodel.AdmitChange(before, after)
	if err != nil || v.Admitted {
		return err
	}
	return infeasible("%s %s", what, explain.Shortfall(v))
}

func total(counts convert.Counts) (n int64) {
	for _, users := range counts {
		n += users
	}
	return n
}
