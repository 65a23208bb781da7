package kube

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/semantic"
)

// CatchUpTime is how long a cache is given to catch up, before the API server is asked.
const CatchUpTime = 5 * time.Second

// ErrBehind says that the cache has an older PolyPod than the role has acted on.
// Its catching up causes a reconcile.
var ErrBehind = errors.New("the cache is behind")

// PolyPods reads from a cache, but never goes back in time: an order from an older
// status could undo a newer one. It cannot know what was seen before the process
// started, so it takes its first look at each PolyPod on the API server.
type PolyPods struct {
	Cache, Live Source
	Writer      Writer

	mu     sync.Mutex
	newest map[client.ObjectKey]sighting
}

type sighting struct {
	resourceVersion string
	at              time.Time
}

// Get returns a PolyPod, or nil if the API server itself has said that there is none.
func (r *PolyPods) Get(ctx context.Context, key client.ObjectKey) (*PolyPod, error) {
	cached, err := r.Cache.PolyPod(ctx, key)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	newest, seen := r.newest[key]
	r.mu.Unlock()
	if cached == nil || !seen {
		return r.GetLive(ctx, key)
	}
	switch order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, newest.resourceVersion); {
	case err == nil && order >= 0:
		r.note(cached)
		return cached, nil
	case err == nil && time.Since(newest.at) < CatchUpTime:
		return nil, ErrBehind
	}
	return r.GetLive(ctx, key)
}

// GetLive is Get from the API server.
func (r *PolyPods) GetLive(ctx context.Context, key client.ObjectKey) (*PolyPod, error) {
	p, err := r.Live.PolyPod(ctx, key)
	if p == nil {
		r.Forget(key)
	} else {
		r.note(p)
	}
	return p, err
}

// SaveStatus gives p a status, unless it has that already, and returns what is
// then stored. It fails with a conflict if p is out of date.
func (r *PolyPods) SaveStatus(ctx context.Context, p *PolyPod, status v1alpha1.Status) (*PolyPod, error) {
	if semantic.Equal(p.Status, status) {
		return p, nil
	}
	next := p.DeepCopy()
	status.DeepCopyInto(&next.Status)
	return next, r.wrote(next, r.Writer.UpdateStatus(ctx, p, next))
}

// Annotate sets one of p's annotations.
func (r *PolyPods) Annotate(ctx context.Context, p *PolyPod, key, value string) error {
	next := p.DeepCopy()
	return r.wrote(next, r.Writer.Annotate(ctx, next, key, value))
}

func (r *PolyPods) wrote(p *PolyPod, err error) error {
	if err == nil {
		r.note(p)
	} else if !IsOutdated(err) { // it may have been written all the same
		r.Forget(client.ObjectKeyFromObject(p))
	}
	return err
}

func (r *PolyPods) note(p *PolyPod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.newest == nil {
		r.newest = map[client.ObjectKey]sighting{}
	}
	r.newest[client.ObjectKeyFromObject(p)] = sighting{p.ResourceVersion, time.Now()}
}

// Forget has the next Get of a PolyPod ask the API server.
func (r *PolyPods) Forget(key client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.newest, key)
}
