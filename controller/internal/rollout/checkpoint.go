package rollout

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/checkpoint"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
)

// This file keeps the checkpoint. No handover begins until that has its step. A
// set's replica has none, as its spec says as much.

const (
	// AnchorCheckpointWrite is the name of a write of the anchor's copy which a policy
	// has rejected. Only orphans need that copy, so no step waits for it.
	AnchorCheckpointWrite = "the anchor's checkpoint"
	// maxCheckpointLag is how long a checkpoint may show the last step as open while
	// the next is Growing. That saves a write in each step, and a restore from it
	// only repeats a handover.
	maxCheckpointLag = 30 * time.Second
)

// Checkpoint is a value of v1alpha1.AnnotationCheckpoint, and where to write it. The
// PolyPod's own comes last, as that is the one which lets a handover begin.
type Checkpoint struct {
	Text string
	// ToAnchor is nil if that needs no write.
	ToAnchor  *corev1.Pod
	ToPolyPod bool
}

// savedCheckpoint returns the PolyPod's own annotation, or else its latest anchor's,
// unless that is known to be of another name.
func (v *view) savedCheckpoint() string {
	text := checkpoint.On(v.PolyPod)
	for _, pod := range slices.Backward(v.ownPods()) {
		if text == "" && objects.IsAnchor(pod) {
			text = checkpoint.On(pod)
		}
	}
	if v.isReplica() || checkpoint.IsOfAnother(text, v.PolyPod.Name) {
		return ""
	}
	return text
}

// currentCheckpoint returns the counts, and with a step that too.
func (v *view) currentCheckpoint(step *v1alpha1.Order) string {
	return checkpoint.New(v.PolyPod.Name, v.status.Accepted.Versions, v.counts(), step, v.spec.Versions).String()
}

func (v *view) hasCheckpointOf(step *v1alpha1.Order) bool {
	return v.isReplica() || checkpoint.On(v.PolyPod) == v.currentCheckpoint(step)
}

// checkpointText returns what the annotation should be now.
func (v *view) checkpointText() string {
	saved, order := v.savedCheckpoint(), v.status.Order
	growing := order != nil && order.Phase == v1alpha1.PhaseGrowing
	switch {
	case !v.hasStarted(), v.isReplica():
		return saved
	case usersMayHaveMoved(order), growing && v.checkDestination(order) == nil:
		return v.currentCheckpoint(order)
	}
	current := v.currentCheckpoint(nil)
	if growing && !v.reached(order.Since.Add(maxCheckpointLag)) && checkpoint.AfterStep(saved) == current {
		return saved
	}
	return current
}

// checkpoint returns the writes that bring the annotation up to date.
func (v *view) checkpoint() Checkpoint {
	c := Checkpoint{Text: v.checkpointText()}
	if c.Text == "" || !v.reached(v.Failures[decision.CheckpointWrite].RetryAt) {
		return c
	}
	if v.placement.isAnchored() && checkpoint.On(v.placement.Anchor) != c.Text && v.reached(v.Failures[AnchorCheckpointWrite].RetryAt) {
		c.ToAnchor = v.placement.Anchor
	}
	c.ToPolyPod = checkpoint.On(v.PolyPod) != c.Text
	return c
}

// restore returns what the checkpoint says to start with, or nil. Where it has no
// template, that is the spec's, or the one that the spec had a moment ago.
func (v *view) restore() (*checkpoint.Restored, error) {
	text, known := v.savedCheckpoint(), v.spec.Versions
	if text == "" || v.hasStarted() {
		return nil, nil
	}
	if v.status.Accepted != nil {
		known = slices.Concat(known, v.status.Accepted.Versions)
	}
	return checkpoint.Restore(text, known)
}
