package release

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/forecast"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/sizing"
)

// Status is what "polypod status" shows.
type Status struct {
	Kind      string  `json:"kind"`
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	Outcome   Outcome `json:"outcome"`
	// State and Message are the reason and the message of the Ready condition, once that is up to date.
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
	// UpdatedUsers are those of the spec's DesiredUsers that are where it wants them.
	UpdatedUsers int64 `json:"updatedUsers"`
	DesiredUsers int64 `json:"desiredUsers"`
	// Revisions are the versions of a lone PolyPod.
	Revisions []Revision `json:"revisions"`
	Step      *Step      `json:"step,omitempty"`
	Replicas  []Replica  `json:"replicas"`
}

// Dropped returns the revisions that an earlier status wanted users on, and this one does not.
func (s Status) Dropped(earlier Status) (names []string) {
	for _, was := range earlier.Revisions {
		isStillWanted := func(r Revision) bool { return r.Name == was.Name && r.DesiredUsers > 0 }
		if was.DesiredUsers > 0 && !slices.ContainsFunc(s.Revisions, isStillWanted) {
			names = append(names, was.Name)
		}
	}
	return names
}

// Outcome is what a pipeline needs to know.
type Outcome string

// The outcomes. All but Progressing last until someone acts, or a fault ends.
const (
	Progressing Outcome = "Progressing"
	Released    Outcome = "Released"
	RolledBack  Outcome = "RolledBack"
	Stalled     Outcome = "Stalled"
)

// Revision is one that runs, or that the spec asks for.
type Revision struct {
	Name         string `json:"name"`
	Users        int64  `json:"users"`
	DesiredUsers int64  `json:"desiredUsers"`
	// InSpec is set if the spec has its template.
	InSpec bool `json:"inSpec"`
	// Failure is what its check found, if it failed one.
	Failure string   `json:"failure,omitempty"`
	Tenants []string `json:"tenants,omitempty"`
	// Waiting are those of its tenants that are to move once their windows open.
	Waiting []v1alpha1.WaitingTenants `json:"waiting,omitempty"`
	Pods    []Pod                     `json:"pods,omitempty"`
}

// Pod is a revision in one replica.
type Pod struct {
	// Name is empty until it has a container.
	Name    string `json:"name,omitempty"`
	Replica string `json:"replica"`
	Limits  Size   `json:"limits"`
	// Problem says why users could not move to it.
	Problem string `json:"problem,omitempty"`
}

// Replica is one budget on one node.
type Replica struct {
	Name string `json:"name"`
	Node string `json:"node,omitempty"`
	// State is empty for a lone PolyPod.
	State v1alpha1.ReplicaState `json:"state,omitempty"`
	// Budget is what a measured replica has reserved for its main containers, which is memory alone.
	Budget Size `json:"budget"`
	// Allocated is what the revisions hold, with the shared memory. In a measured replica it is what they need.
	Allocated Size `json:"allocated"`
	// Reserved is set for a measured replica. It is what its Pods request together.
	Reserved *Size `json:"reserved,omitempty"`
	// UsedBytes is the memory that the revisions used when its node last reported.
	UsedBytes *int64 `json:"usedBytes,omitempty"`
}

// SharedBytes returns the part of a PolyPod's budget that is for the pages which its versions share.
func SharedBytes(p *v1alpha1.PolyPod) int64 {
	if sizes := p.Status.Report.Sizes; sizes != nil {
		return sizes.SharedBytes
	}
	return cmp.Or(p.Status.Accepted, &v1alpha1.Accepted{}).SharedMemory.Value()
}

// ReplicaFor returns what a PolyPod has of its node.
func ReplicaFor(p *v1alpha1.PolyPod) Replica {
	replica := Replica{
		Name: p.Name, Node: p.Status.Node, State: cmp.Or(p.Spec.Replica, &v1alpha1.Replica{}).State,
		Budget: SizeOf(p.Spec.Budget), Allocated: SizeOf(p.Status.Allocated),
	}
	replica.Allocated.MemoryBytes += SharedBytes(p)
	if p.Spec.Measured != nil {
		replica.Budget, replica.Reserved = SizeOf(p.Status.Report.Budget), new(Size(sizing.ReservedBy(p)))
	}
	for _, version := range p.Status.Versions {
		if used := p.Status.Report.Usage.Version(version.Name).MemoryBytes; used != nil {
			replica.UsedBytes = new(*cmp.Or(replica.UsedBytes, new(int64)) + *used)
		}
	}
	return replica
}

// Size is an amount of CPU and memory.
type Size = forecast.Size

// SizeOf converts from the API.
func SizeOf(r v1alpha1.Resources) Size {
	return Size{MilliCPU: r.CPU.MilliValue(), MemoryBytes: r.Memory.Value()}
}

// Step is the open step. While it is undone, its id and its direction are those of the way back.
type Step struct {
	ID      string         `json:"id"`
	From    string         `json:"from"`
	To      string         `json:"to"`
	Users   int64          `json:"users"`
	Tenants []string       `json:"tenants,omitempty"`
	Undo    bool           `json:"undo,omitempty"`
	Phase   v1alpha1.Phase `json:"phase"`
	Since   metav1.Time    `json:"since"`
	// Overdue is set if a controller that runs would have ended the phase by now, or said that it has stalled.
	Overdue bool `json:"overdue,omitempty"`
	// Phases are all that it goes through.
	Phases []v1alpha1.Phase `json:"phases"`
	// Check is absent if it has none.
	Check *v1alpha1.Checks `json:"check,omitempty"`
}

// Status returns what the resource says of itself.
func (r Resource) Status(now time.Time) Status {
	ready := r.condition(v1alpha1.ConditionReady)
	s := Status{
		Kind: r.Kind(), Namespace: r.Meta().Namespace, Name: r.Meta().Name,
		Outcome: Progressing, State: ready.Reason, Message: ready.Message,
		Revisions: r.revisions(), Step: r.step(), Replicas: []Replica{},
	}
	switch unseen := r.unseen(); {
	case r.whyAway(now) != "":
		s.State, s.Message = StateControllerAway, r.whyAway(now)
	case unseen != "":
		s.State, s.Message = v1alpha1.ReasonPending, "the controller has not seen the "+unseen+" yet"
	case ready.Status == metav1.ConditionTrue && r.missingPod() != "":
		s.State, s.Message = v1alpha1.ReasonPending, r.missingPod()+", which the controller has not seen yet"
	case ready.Status == metav1.ConditionTrue:
		s.Outcome = Released
	case ready.Reason == v1alpha1.ReasonRolledBack:
		s.Outcome = RolledBack
	case r.condition(v1alpha1.ConditionStalled).Status == metav1.ConditionTrue && !r.isRollingBack(now):
		s.Outcome = Stalled
	}
	isStalled := r.condition(v1alpha1.ConditionStalled).Status == metav1.ConditionTrue
	if s.Step != nil && !isStalled && s.State == string(s.Step.Phase) && r.ReplicaOf() == "" {
		s.Step.Overdue = now.Sub(s.Step.Since.Time) > r.longestTime(s.Step)
	}
	s.UpdatedUsers, s.DesiredUsers = plan.Progress(r.Spec().Versions, r.counts())
	for _, p := range r.PolyPods {
		s.Replicas = append(s.Replicas, ReplicaFor(p))
	}
	return s
}

// longestTime returns how long a step's phase lasts at most before it ends or stalls, with some to spare.
func (r Resource) longestTime(step *Step) time.Duration {
	const spare = 30 * time.Second
	spec := r.Spec()
	if step.Phase == v1alpha1.PhaseDraining {
		return time.Duration(spec.Handover.DrainSeconds)*time.Second + spare
	}
	return checkTime(step, 0) + plan.ProgressDeadline(spec.ProgressDeadlineSeconds) + spare
}

// revisions returns those of the spec first.
func (r Resource) revisions() []Revision {
	all, counts, desired := []Revision{}, r.counts(), r.Spec().Versions
	for _, version := range desired {
		all = append(all, Revision{Name: version.Name, DesiredUsers: version.Users, InSpec: true})
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if plan.Version(desired, name) == nil {
			all = append(all, Revision{Name: name})
		}
	}
	for i := range all {
		revision := &all[i]
		revision.Users, revision.Pods = counts[revision.Name], r.pods(revision.Name)
		if failure := r.failure(revision.Name); failure != nil {
			revision.Failure = failure.Message
		}
		if r.Set == nil {
			continue
		}
		for _, status := range r.Set.Status.Revisions {
			if status.Name == revision.Name {
				revision.Tenants = slices.Sorted(maps.Keys(status.Tenants))
			}
		}
		revision.Waiting = slices.DeleteFunc(slices.Clone(r.Set.Status.Waiting),
			func(w v1alpha1.WaitingTenants) bool { return w.Revision != revision.Name })
	}
	return all
}

func (r Resource) pods(revision string) (all []Pod) {
	for _, p := range r.PolyPods {
		i := slices.IndexFunc(p.Status.Versions, func(v v1alpha1.VersionStatus) bool { return v.Name == revision })
		if i < 0 {
			continue
		}
		pod, instances := Pod{Replica: p.Name}, p.Status.Versions[i].Instances
		if p.Spec.Replica != nil {
			pod.Problem = p.Status.Replica.Version(revision).Problem
		}
		if len(instances) == 0 {
			pod.Problem = cmp.Or(pod.Problem, "no container runs")
			all = append(all, pod)
		}
		for _, instance := range instances {
			pod.Name, pod.Limits = instance.PodName, SizeOf(instance.Limits)
			all = append(all, pod)
		}
	}
	return all
}

func (r Resource) step() *Step {
	order := r.Order()
	if order == nil || order.From == "" {
		return nil
	}
	move, handover := order.Handover(), r.Spec().Handover
	step := &Step{
		ID: move.ID, From: move.From, To: move.To, Users: move.Users, Tenants: slices.Sorted(maps.Keys(order.Tenants)),
		Undo: order.Undo, Phase: order.Phase, Since: order.Since,
	}
	if order.Check != nil && !order.Undo {
		step.Check = new(plan.Checks(r.Set))
	}
	hasRouter := handover.Manual || handover.Webhook != nil
	for _, phase := range []struct {
		name    v1alpha1.Phase
		applies bool
	}{
		{v1alpha1.PhaseGrowing, !order.Undo},
		{v1alpha1.PhaseHandingOver, hasRouter},
		{v1alpha1.PhaseRouting, r.Set != nil && (!hasRouter || plan.HasRoutes(r.Set.Status.Handover))},
		{v1alpha1.PhaseDraining, handover.DrainSeconds > 0},
		{v1alpha1.PhaseChecking, step.Check != nil},
		{v1alpha1.PhaseCommitting, !order.Undo},
	} {
		if phase.applies || phase.name == order.Phase {
			step.Phases = append(step.Phases, phase.name)
		}
	}
	if !slices.Contains(step.Phases, order.Phase) { // it is being aborted
		step.Phases = []v1alpha1.Phase{order.Phase}
	}
	return step
}
