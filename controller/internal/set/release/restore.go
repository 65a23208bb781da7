package release

import (
	"cmp"
	"slices"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/checkpoint"
	"github.com/polypod/polypod/controller/internal/rollout/replica"
	"github.com/polypod/polypod/controller/internal/set/fleet"
	"github.com/polypod/polypod/controller/internal/set/model"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/convert/document"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/sizing"
)

// restore returns where a set that has no status was, or nil if it is new. It goes by the
// replicas that serve, which are never older than the checkpoint, and else by the checkpoint.
func restore(spec *model.Spec, replicas fleet.Replicas) (*start, error) {
	if running := replicas.Serving().Where(func(r fleet.Replica) bool { return len(r.Status.Versions) > 0 }); len(running) > 0 {
		return restoreFromReplicas(running), nil
	}
	text := checkpoint.On(spec.Set)
	if text == "" || checkpoint.IsOfAnother(text, spec.Set.Name) {
		return nil, nil
	}
	restored, err := checkpoint.Restore(text, spec.Revisions)
	if restored == nil {
		return nil, err
	}
	sizes, hasOwnTerms, err := restored.StartSet(spec.Plan.Sizing)
	if err != nil {
		return nil, err
	}
	s := &start{sizing: sizes, restoredFrom: "its checkpoint", usersMayHaveMoved: true}
	if hasOwnTerms {
		s.restoredFrom += " (whose budget, sharedMemory and resize hold until its open step ends)"
	}
	s.takeRecord(restored.Record, restored.Step)
	return s, nil
}

// restoreFromReplicas reads the spec of one of some replicas. Two of them can differ by one move of the
// set's. If that opened or ended a step, the replica without the step is right whichever it was.
func restoreFromReplicas(running fleet.Replicas) *start {
	slices.Reverse(running) // a successor has the newest budget, and the newest way of sizing
	isMeasured := running[0].Spec.Measured != nil
	running = running.Where(func(r fleet.Replica) bool { return (r.Spec.Measured != nil) == isMeasured })
	r := running[max(0, slices.IndexFunc(running, func(r fleet.Replica) bool { return r.Spec.Replica.Step == nil }))]
	sizes, record := sizing.OfPolyPod(&r.Spec), checkpoint.ParseRecord(r.Spec.Replica.Record)
	users := sizes.Users()
	if fewest := fewestUsers(running); convert.Total(fewest) < convert.Total(users) {
		users = fewest
	}
	if order := record.Order; order != nil && order.From == "" && hasOutdatedPod(running, order.To) {
		users[order.To] = min(users[order.To], max(0, order.Had))
	}
	s := &start{sizing: sizes.WithUsers(users), restoredFrom: "replica " + r.Name}
	var open *v1alpha1.Order
	if step := r.Spec.Replica.Step; step != nil {
		open = &v1alpha1.Order{ID: step.ID, From: step.From, To: step.To, Users: step.Users, Leave: step.Leave}
		s.usersMayHaveMoved = !running.Any(func(r fleet.Replica) bool { return !replica.HasGrownFor(&r.Status, step) })
	}
	s.takeRecord(record, open)
	return s
}

// hasOutdatedPod reports whether a revision still has a Pod of its earlier size on any of some replicas.
func hasOutdatedPod(replicas fleet.Replicas, revision string) bool {
	isOutdated := func(instance v1alpha1.Instance) bool { return instance.Outdated }
	return replicas.Any(func(r fleet.Replica) bool {
		return slices.ContainsFunc(r.Status.Versions, func(v v1alpha1.VersionStatus) bool {
			return v.Name == revision && slices.ContainsFunc(v.Instances, isOutdated)
		})
	})
}

// fewestUsers returns the lowest counts that any of some replicas has, or is to have. While
// users come or go, those are the counts for which all replicas are sized.
func fewestUsers(replicas fleet.Replicas) convert.Counts {
	var all []convert.Counts
	for _, r := range replicas {
		all = append(all, sizing.OfPolyPod(&r.Spec).Users(), document.Counts(r.PolyPod))
	}
	return slices.MinFunc(all, func(a, b convert.Counts) int { return cmp.Compare(convert.Total(a), convert.Total(b)) })
}

// takeRecord gives a start that has its counts all the rest. step may be nil.
func (s *start) takeRecord(record checkpoint.Record, step *v1alpha1.Order) {
	s.tenants, s.numbers, s.failed = plan.Roster{}, map[string]int64{}, record.Failed
	for _, version := range s.sizing.Versions {
		s.tenants.Put(version.Name, record.Revisions[version.Name].Tenants)
		s.numbers[version.Name] = record.Revisions[version.Name].Number
	}
	users, order := s.sizing.Users(), cmp.Or(record.Order, &checkpoint.Order{})
	if order.From == "" && order.Users == users[order.To] { // every replica is sized for it
		s.tenants.Put(order.To, order.Tenants)
	}
	for revision := range users { // a replica that is behind may have a tenant who has left the others
		users[revision] = max(users[revision], convert.Total(s.tenants.On(revision)))
	}
	s.sizing = s.sizing.WithUsers(users)
	if step == nil {
		return
	}
	s.step = &v1alpha1.SetOrder{Order: *step}
	if isRecorded := order.From == step.From && order.To == step.To && order.Users == step.Users; !isRecorded {
		return
	}
	s.step.Tenants = order.Tenants
	if order.IsChecked {
		s.step.Check, s.step.Undo, s.isHandedBack = &v1alpha1.StepCheck{}, order.Undo, order.IsHandedBack
	}
}
