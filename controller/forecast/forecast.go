// Package forecast says what the controller will make of an edit, by running the controller's
// own decisions. It takes every Pod to start and every check to pass. It does no I/O.
package forecast

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/rollout/lone"
	"github.com/polypod/polypod/controller/internal/set"
	"github.com/polypod/polypod/controller/internal/set/checks"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/semantic"
	"github.com/polypod/polypod/internal/sizing"
	"github.com/polypod/polypod/internal/units"
)

// Forecast is the controller's answer to a spec. Its sizes are those of one replica.
type Forecast struct {
	// Reason and Message are those of the Stalled condition, if the spec is not reached.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Actions are all that is done, in order.
	Actions []Action `json:"actions"`
	// CutShort is set if there are too many to list. The figures are then those of the first ones.
	CutShort bool `json:"cutShort,omitempty"`
	// Steps counts the actions that move users.
	Steps int `json:"steps"`
	// Restarts is how often a set restarts a revision, at the worst, if that never gives memory back.
	Restarts int64 `json:"restarts"`
	// WaitSeconds is the time that the steps spend in draining and in checks. Pods, gateways,
	// handovers and windows take more.
	WaitSeconds int64 `json:"waitSeconds"`
	// Peak is the most that the versions hold at once, with the shared memory. A measured set has neither of these.
	Peak   Size `json:"peak"`
	Budget Size `json:"budget"`
	// Reserved is the budget with the anchor's own needs, and BlueGreen twice the versions' sizes. For a
	// measured set they are once and twice its template's requests, and a release reserves something between them.
	Reserved  Size `json:"reserved"`
	BlueGreen Size `json:"blueGreen"`
	// FreeUpToBytes is only for a measured set. While its main container peaks at this or less, a release reserves no more memory.
	FreeUpToBytes *int64 `json:"freeUpToBytes,omitempty"`
	// Notes tell of what was assumed, and of what else the edit brings about.
	Notes []string `json:"notes,omitempty"`
}

// Size is an amount of CPU and memory.
type Size struct {
	MilliCPU    int64 `json:"milliCpu"`
	MemoryBytes int64 `json:"memoryBytes"`
}

// Surroundings are what a set's answer depends on besides the set. Any object may be left out.
type Surroundings struct {
	// Services and Claims are those of its namespace.
	Services []*corev1.Service
	Claims   []*corev1.PersistentVolumeClaim
	// Now decides which tenants' windows are open.
	Now time.Time
}

const noteNeverStarted = "the earlier spec is refused itself, so what runs is not known; " +
	"this one is planned as new, and the release that gets there is not checked"

// OfSet returns what follows when next is applied over current, which is nil if there is none. If
// current has no status, it is taken to have reached its spec. If next gives no replicas,
// it keeps those of current.
func OfSet(next, current *v1alpha1.PolyPodSet, around Surroundings) Forecast {
	o := set.Observed{Now: around.Now, Metrics: checks.Metrics{IsInstalled: true}}
	o.Services, o.References.Claims = around.Services, map[string]*corev1.PersistentVolumeClaim{}
	for _, claim := range around.Claims {
		o.References.Claims[claim.Name] = claim
	}
	var notes []string
	next = next.DeepCopy()
	if next.Status = (v1alpha1.SetStatus{}); current != nil {
		current = current.DeepCopy()
		podtemplate.NormalizeSet(current)
		if next.Status = current.Status; current.Status.Accepted == nil && current.Status.ObservedGeneration <= 0 {
			o.Set = current
			if _, next.Status = set.Forecast(o, nil); next.Status.Accepted == nil {
				notes = append(notes, noteNeverStarted)
			}
		}
		if said := meta.FindStatusCondition(current.Status.Conditions, v1alpha1.ConditionReleasable); said != nil &&
			said.Reason == v1alpha1.ReasonNeedsMoreRoom {
			notes = append(notes, said.Message)
		}
		next.Spec.Replicas = cmp.Or(next.Spec.Replicas, current.Spec.Replicas)
		if was, will := plan.Replicas(current), plan.Replicas(next); was != will {
			notes = append(notes, fmt.Sprintf("it is scaled from %s to %d", units.Count(int64(was), "replica"), will))
		}
	}
	podtemplate.NormalizeSet(next)
	o.Set = next
	played, _ := set.Forecast(o, current)
	played.Notes = append(notes, played.Notes...)
	desired := sizing.OfSet(&next.Spec).WithVersions(plan.Revisions(next))
	drain := plan.DrainSeconds(next)
	return summarize(played, desired).withWaits(drain, plan.SecondsAfterDrain(plan.Checks(next), drain))
}

// OfPolyPod is OfSet for a lone PolyPod.
func OfPolyPod(next, current *v1alpha1.PolyPod) Forecast {
	var notes []string
	next = next.DeepCopy()
	if next.Status = (v1alpha1.Status{}); current != nil {
		if !semantic.Equal(next.Spec.Budget, current.Spec.Budget) {
			fault := decision.Because(v1alpha1.ReasonInvalidSpec, "spec.budget is immutable; for another, create a new PolyPod")
			return summarize(decision.Forecast{Stalled: fault}, sizing.OfPolyPod(&next.Spec))
		}
		current = current.DeepCopy()
		podtemplate.NormalizePolyPod(current)
		if next.Status = current.Status; current.Status.Accepted == nil && current.Status.ObservedGeneration <= 0 {
			if _, next.Status = lone.Forecast(current); next.Status.Accepted == nil {
				notes = append(notes, noteNeverStarted)
			}
		}
	}
	podtemplate.NormalizePolyPod(next)
	played, _ := lone.Forecast(next)
	played.Notes = append(notes, played.Notes...)
	return summarize(played, sizing.OfPolyPod(&next.Spec)).withWaits(next.Spec.Handover.DrainSeconds, 0)
}

func (f Forecast) withWaits(drainSeconds, checkSeconds int32) Forecast {
	for _, action := range f.Actions {
		if action.Kind == Step {
			f.WaitSeconds += int64(drainSeconds)
		}
		if action.Checked {
			f.WaitSeconds += int64(checkSeconds)
		}
	}
	return f
}
