// Package rollout decides what the cluster role does with a PolyPod. It does no
// I/O and reads no clock: values and a time go in, and a Decision comes out.
//
// Whatever acts on the world, a Pod or a handover, follows from the status as it
// was saved. What Decide changes in the status takes effect only in a later
// call, once that has been saved in turn. The role can thus be killed at any
// moment.
package rollout

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/objects"
)

// Observed is all that a decision depends on. Decide changes none of it.
type Observed struct {
	PolyPod *v1alpha1.PolyPod
	// DecodeErr is set if the stored resource does not fit the Go types.
	DecodeErr error
	// Pods and Services are those with the PolyPod's label, whoever owns them.
	Pods     []*corev1.Pod
	Services []*corev1.Service
	// EndpointsSince has the Pods that are ready endpoints of their Services, and
	// when each was first seen to be.
	EndpointsSince map[types.UID]time.Time
	// LastHeartbeat is when the node role on status.node was last heard from.
	LastHeartbeat time.Time
	Handover      handover.Status
	// Failures are the writes that failed at their last try, by Batch.Name or
	// CheckpointWrite.
	Failures     map[string]Failure
	Installation objects.Installation

	Now time.Time
	// NewID is 12 random characters, for a step's id or an anchor's name.
	NewID string
}

// Failure is a write that the API server did not take.
type Failure struct {
	Message string
	// Rejected is set if it was found at fault, and not merely unlucky.
	Rejected bool
	RetryAt  time.Time
}

// Decision is what to do, in this order. What follows Status is done only if
// that could be saved.
type Decision struct {
	Changes    Changes
	Status     v1alpha1.Status
	Events     []Event
	Checkpoint Checkpoint
	// Handover is nil if there is nothing to ask of one now.
	Handover *handover.Request
	// WakeAt is when to decide again even if nothing changes, or zero.
	WakeAt time.Time
}

// Changes are writes of Pods and Services.
type Changes struct {
	Update []Update
	Delete []Deletion
	Create []Batch
}

// Empty reports whether there is nothing to write.
func (c Changes) Empty() bool { return len(c.Update)+len(c.Delete)+len(c.Create) == 0 }

func (c Changes) and(more Changes) Changes {
	return Changes{slices.Concat(c.Update, more.Update), slices.Concat(c.Delete, more.Delete), slices.Concat(c.Create, more.Create)}
}

// Update is an object as it is, and as it should be.
type Update struct{ Before, After client.Object }

// Deletion is that of just this object, and not of a namesake.
type Deletion struct {
	Object client.Object
	// GraceSeconds is nil for the object's own.
	GraceSeconds *int64
}

// Batch is objects to create, in order, and all or none.
type Batch struct {
	Name    string
	Objects []client.Object
	// mayBeRejected is set if a rejection is likely to pass by itself.
	mayBeRejected bool
}

// Event is a Kubernetes Event about the PolyPod.
type Event struct{ Type, Reason, Message string }

func normal(reason, format string, args ...any) Event {
	return Event{corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...)}
}

// view is what was observed, together with one state of the status. Its methods
// change nothing.
type view struct {
	*Observed
	spec      *v1alpha1.Spec
	status    v1alpha1.Status
	placement Placement
}

func newView(o *Observed, status v1alpha1.Status) *view {
	return &view{Observed: o, spec: &o.PolyPod.Spec, status: status, placement: newPlacement(o, status)}
}

// Decide takes a PolyPod one move closer to its spec.
func Decide(o Observed) Decision {
	saved := newView(&o, o.PolyPod.Status)
	if o.DecodeErr != nil {
		status, events := saved.withUnreadableSpec()
		return Decision{Status: status, Events: events}
	}
	wanted, syncEvents := saved.syncObjects()

	status, placementEvents := saved.withPlacement()
	status, endEvents := withoutEndedOrder(status, o.PolyPod.Generation)
	placed := newView(&o, status)
	next := placed.plan()
	status, stepEvents := placed.withProgress(next)
	progressed := newView(&o, status)
	status, conditionEvents := progressed.withConditions(next, wanted.Create)

	due := wanted
	due.Create = slices.DeleteFunc(slices.Clone(wanted.Create), func(b Batch) bool { return !saved.reached(o.Failures[b.Name].RetryAt) })
	progressed.status = status
	return Decision{
		Changes: due, Status: status, Events: slices.Concat(syncEvents, placementEvents, endEvents, stepEvents, conditionEvents),
		Checkpoint: progressed.checkpoint(), Handover: progressed.handoverRequest(), WakeAt: progressed.nextWakeUp(),
	}
}

// reached reports whether a moment has come. Every moment that is asked about
// must be among those of nextWakeUp.
func (v *view) reached(moment time.Time) bool { return !v.Now.Before(moment) }

// nextWakeUp returns the first moment to come at which a decision could change.
func (v *view) nextWakeUp() time.Time {
	moments := []time.Time{v.Handover.RetryAt}
	for _, failure := range v.Failures {
		moments = append(moments, failure.RetryAt)
	}
	if v.status.Report.Heartbeats {
		moments = append(moments, v.silentAt())
	}
	if since := v.status.WaitingSince; since != nil {
		moments = append(moments, v.deadline(since.Time))
	}
	if order := v.status.Order; order != nil {
		moments = append(moments, v.orderDeadline(), v.drainedAt(), order.Since.Add(maxCheckpointLag))
	}
	for _, pod := range v.ownPods() {
		switch {
		case isTerminating(pod):
			moments = append(moments, pod.DeletionTimestamp.Time, lostAt(pod))
		case isTerminal(pod):
			moments = append(moments, v.replaceAt(pod))
		case isReady(pod):
			moments = append(moments, v.stableAt(pod), v.EndpointsSince[pod.UID].Add(proxyDelay))
		default:
			moments = append(moments, v.deadline(unreadySince(pod)), giveUpSchedulingAt(pod))
		}
	}
	if moments = slices.DeleteFunc(moments, v.reached); len(moments) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(moments, time.Time.Compare)
}
