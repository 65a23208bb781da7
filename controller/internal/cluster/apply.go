package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/rollout"
)

// applyChanges writes Pods and Services. A creation that fails is remembered, and
// is not among the errors returned.
func (r *Reconciler) applyChanges(ctx context.Context, p *kube.PolyPod, changes rollout.Changes) error {
	var errs []error
	note := func(err error) {
		if !kube.IsOutdated(err) {
			errs = append(errs, err)
		}
	}
	writer := r.PolyPods.Writer
	for _, update := range changes.Update {
		note(writer.Update(ctx, update.Before, update.After))
	}
	for _, deletion := range changes.Delete {
		note(writer.Delete(ctx, deletion.Object, deletion.GraceSeconds))
	}
	for _, batch := range changes.Create {
		made, err := r.createAll(ctx, batch.Objects)
		r.memories.of(p).noteResult(batch.Name, err)
		if err == nil {
			continue
		}
		for _, object := range made {
			note(writer.Delete(ctx, object, nil))
		}
	}
	return errors.Join(errs...)
}

// createAll returns the objects that it made before any error.
func (r *Reconciler) createAll(ctx context.Context, all []client.Object) ([]client.Object, error) {
	for i, object := range all {
		if err := r.PolyPods.Writer.Create(ctx, object); kube.IsRejection(err) {
			return all[:i], fmt.Errorf("%s was rejected: %w", nameOf(object), err)
		} else if err != nil {
			return all[:i], fmt.Errorf("%s could not be created: %w", nameOf(object), err)
		}
	}
	return all, nil
}

func nameOf(object client.Object) string {
	version := object.GetLabels()[v1alpha1.LabelVersion]
	if _, ok := object.(*corev1.Service); ok {
		return "the Service of " + version
	} else if version != "" {
		return "the Pod of " + version
	}
	return "the anchor"
}

// publish saves the status, and then does what depends on its being saved. It
// returns when to reconcile again, or zero.
func (r *Reconciler) publish(ctx context.Context, p *kube.PolyPod, decision rollout.Decision) (time.Time, error) {
	p, err := r.PolyPods.SaveStatus(ctx, p, decision.Status)
	if kube.IsOutdated(err) {
		return time.Time{}, nil
	} else if err != nil {
		return time.Time{}, err
	}
	for _, event := range decision.Events {
		ctrl.LoggerFrom(ctx).Info(event.Message, "reason", event.Reason)
		r.Events.Eventf(p, nil, event.Type, event.Reason, "Reconcile", "%s", event.Message)
	}
	if decision.Handover != nil {
		r.Handovers.Submit(*decision.Handover)
	}
	if len(decision.Checkpoint.To) == 0 {
		return decision.WakeAt, nil
	}
	err = r.writeCheckpoint(ctx, p, decision.Checkpoint)
	if r.memories.of(p).noteResult(rollout.CheckpointWrite, err); err != nil {
		return time.Now(), nil // to say so
	}
	return decision.WakeAt, nil
}

func (r *Reconciler) writeCheckpoint(ctx context.Context, p *kube.PolyPod, checkpoint rollout.Checkpoint) error {
	for _, object := range checkpoint.To {
		var err error
		if _, isAnchor := object.(*corev1.Pod); isAnchor {
			err = r.PolyPods.Writer.Annotate(ctx, object, v1alpha1.AnnotationCheckpoint, checkpoint.Text)
			if kube.IsRejection(err) {
				ctrl.LoggerFrom(ctx).Error(err, "the anchor cannot be annotated, so its counts would be out of date if it were orphaned")
				r.memories.of(p).noteResult(rollout.AnchorCheckpointWrite, err)
				continue
			}
		} else {
			err = r.PolyPods.Annotate(ctx, p, v1alpha1.AnnotationCheckpoint, checkpoint.Text)
		}
		if err != nil {
			return fmt.Errorf("the annotation %s could not be written to %s: %w", v1alpha1.AnnotationCheckpoint, object.GetName(), err)
		}
	}
	return nil
}
