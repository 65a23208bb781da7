package cluster

import (
	"context"
	"maps"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/release"
)

// heartbeatPoll is a small part of the time for which a Lease lasts.
const heartbeatPoll = 5 * time.Second

// heartbeats returns the controller's, by namespace. A user who may not read them is told nothing of the controller.
func (c Client) heartbeats(ctx context.Context) map[string]release.Heartbeat {
	resource := coordinationv1.SchemeGroupVersion.WithResource("leases")
	leases, _ := list[coordinationv1.Lease](ctx, c, resource, metav1.ListOptions{FieldSelector: "metadata.name=" + v1alpha1.HeartbeatLease})
	all := map[string]release.Heartbeat{}
	for _, lease := range leases {
		if renewed, seconds := lease.Spec.RenewTime, lease.Spec.LeaseDurationSeconds; renewed != nil && seconds != nil {
			all[lease.Namespace] = release.Heartbeat{Renewed: renewed.Time, Lasts: time.Duration(*seconds) * time.Second}
		}
	}
	return all
}

// followHeartbeats keeps the feed's up to date.
func (f *Feed) followHeartbeats(ctx context.Context, c Client) {
	for seen := newSeenHeartbeats(f.first.heartbeats); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeatPoll):
			f.heartbeats.Store(new(seen.update(c.heartbeats(ctx), time.Now())))
		}
	}
}

// seenHeartbeats dates each renewal by when it is seen, so that a wrong clock cannot keep a watch waiting for ever.
type seenHeartbeats struct{ stored, dated map[string]release.Heartbeat }

func newSeenHeartbeats(first map[string]release.Heartbeat) seenHeartbeats {
	return seenHeartbeats{stored: maps.Clone(first), dated: maps.Clone(first)}
}

// update returns every heartbeat that has been seen. A Lease that has gone, or cannot be read, is no sign of life.
func (s seenHeartbeats) update(latest map[string]release.Heartbeat, now time.Time) map[string]release.Heartbeat {
	for namespace, beat := range latest {
		if !s.stored[namespace].Renewed.Equal(beat.Renewed) {
			s.stored[namespace], s.dated[namespace] = beat, release.Heartbeat{Renewed: now, Lasts: beat.Lasts}
		}
	}
	return maps.Clone(s.dated)
}
