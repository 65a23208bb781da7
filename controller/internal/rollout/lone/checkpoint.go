package lone

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/checkpoint"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/rollout/placement"
)

// This file keeps the checkpoint. No handover begins until that has its step.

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
func (r *Release) savedCheckpoint() string {
	text := checkpoint.On(r.placement.PolyPod)
	for _, pod := range slices.Backward(r.placement.OwnPods) {
		if text == "" && objects.IsAnchor(pod) {
			text = checkpoint.On(pod)
		}
	}
	if checkpoint.IsOfAnother(text, r.placement.PolyPod.Name) {
		return ""
	}
	return text
}

// currentCheckpoint returns a checkpoint of the counts, and of a step unless that is nil.
func (r *Release) currentCheckpoint(step *v1alpha1.Order) string {
	p := r.placement
	return checkpoint.New(p.PolyPod.Name, p.Status.Accepted.Versions, p.Counts(), step, r.spec.Versions).String()
}

// checkpointText returns what the annotation should be now.
func (r *Release) checkpointText() string {
	p, saved := r.placement, r.savedCheckpoint()
	isGrowing := r.order != nil && r.order.Phase == v1alpha1.PhaseGrowing
	switch {
	case !p.HasStarted():
		return saved
	case placement.UsersMayHaveMoved(r.order), isGrowing && p.CheckDestination(r.order) == nil:
		return r.currentCheckpoint(r.order)
	}
	current := r.currentCheckpoint(nil)
	if isGrowing && checkpoint.AfterStep(saved) == current && !p.Clock.Reached(r.order.Since.Add(maxCheckpointLag)) {
		return saved
	}
	return current
}

// Checkpoint returns the writes that bring the annotation up to date.
func (r *Release) Checkpoint() Checkpoint {
	p, c := r.placement, Checkpoint{Text: r.checkpointText()}
	if c.Text == "" || !p.Clock.Reached(r.Failures[decision.CheckpointWrite].RetryAt) {
		return c
	}
	c.ToPolyPod = checkpoint.On(p.PolyPod) != c.Text
	// A cache may show the anchor with this text from before its last write, so the two are written together.
	if p.IsAnchored() && (c.ToPolyPod || checkpoint.On(p.Anchor) != c.Text) && p.Clock.Reached(r.Failures[AnchorCheckpointWrite].RetryAt) {
		c.ToAnchor = p.Anchor
	}
	return c
}

// restore returns what the checkpoint says to start with, or nil. Where the checkpoint has no
// template, that is the spec's, or the one that the spec had a moment ago.
func (r *Release) restore() (*checkpoint.Restored, error) {
	if r.placement.HasStarted() || r.savedCheckpoint() == "" {
		return nil, nil
	}
	accepted := cmp.Or(r.placement.Status.Accepted, &v1alpha1.Accepted{})
	return checkpoint.Restore(r.savedCheckpoint(), slices.Concat(r.spec.Versions, accepted.Versions))
}
