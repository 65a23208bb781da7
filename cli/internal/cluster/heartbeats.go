package cluster

import (
	"context"
	"maps"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cli/internal/release"
)

// heartbeatPoll is a small part of the time for which a Lease lasts.
const heartbeatPoll = 5 * time.Second

// heartbeats returns the controller's, by namespace. A user who may not read them is told nothing of the controller.
func (c Client) heartbeats(ctx context.Context) map[string]release.Heartbeat {
	resource := coordinationv1.SchemeGroupVersion.WithResource("leases")
	leases, _ := list[coordinationv1.Lease](ctx, c, resource, "metadata.name="+v1alpha1.HeartbeatLease)
	all := map[string]release.Heartbeat{}
	for _, lease := range leases {
		if renewed, seconds := lease.Spec.RenewTime, lease.Spec.LeaseDurationSeconds; renewed != nil && seconds != nil {
			all[lease.Namespace] = release.Heartbeat{Renewed: renewed.Time, Lasts: time.Duration(*seconds) * time.Second}
		}
	}
	return all
}

// followHeartbeats dates each renewal by when it is seen, so that a wrong clock cannot keep a watch waiting for ever.
func (f *Feed) followHeartbeats(ctx context.Context, c Client) {
	for stored := f.first.heartbeats; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeatPoll):
		}
		latest := c.heartbeats(ctx)
		seen := maps.Clone(latest)
		for namespace, beat := range latest {
			if was, isKnown := stored[namespace]; isKnown && was.Renewed.Equal(beat.Renewed) {
				seen[namespace] = (*f.heartbeats.Load())[namespace]
			} else if isKnown {
				seen[namespace] = release.Heartbeat{Renewed: time.Now(), Lasts: beat.Lasts}
			}
		}
		f.heartbeats.Store(&seen)
		stored = latest
	}
}
