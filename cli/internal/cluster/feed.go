package cluster

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/polypod/polypod/cli/internal/release"
)

// Feed follows sets and PolyPods with one watch of each kind. It outlasts a restart of the API server.
type Feed struct {
	// Changed receives after each change, or once for several.
	Changed chan struct{}

	first      Snapshot
	stores     []*store
	heartbeats atomic.Pointer[map[string]release.Heartbeat]
}

type store struct {
	cache.Store
	// problem is why the last call failed, if it did.
	problem atomic.Pointer[error]
}

// Watch returns a feed that is up to date, and stays so until ctx ends.
func (c Client) Watch(ctx context.Context) (*Feed, error) {
	first, err := c.List(ctx)
	if err != nil {
		return nil, err
	}
	f := &Feed{Changed: make(chan struct{}, 1), first: first}
	f.heartbeats.Store(&first.heartbeats)
	go f.followHeartbeats(ctx, c)
	ctx = logr.NewContext(ctx, logr.Discard()) // Problem reports what an informer would log
	for _, kind := range first.kinds {
		s := &store{}
		var informer cache.Controller
		s.Store, informer = cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: f.listWatch(c, kind, s), ObjectType: &unstructured.Unstructured{}, Transform: transform,
			Handler: cache.ResourceEventHandlerFuncs{
				AddFunc: func(any) { f.notify() }, UpdateFunc: func(_, _ any) { f.notify() }, DeleteFunc: func(any) { f.notify() },
			},
		})
		f.stores = append(f.stores, s)
		go informer.RunWithContext(ctx)
		for !informer.HasSynced() {
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-informer.HasSyncedChecker().Done():
			case <-f.Changed:
				if err := f.Problem(); err != nil {
					return nil, err
				}
			}
		}
	}
	return f, nil
}

func (f *Feed) listWatch(c Client, kind string, s *store) cache.ListerWatcher {
	note := func(err error) {
		s.problem.Store(&err)
		f.notify()
	}
	return listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.ResourceVersion = "" // a stale list could show the last release as the one that is done
			list, err := c.resource(kind).List(ctx, options)
			note(err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := c.resource(kind).Watch(ctx, options)
			note(err)
			return w, err
		},
	}}
}

// listThenWatch keeps an informer from first trying a streaming list, which some servers refuse.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func transform(item any) (any, error) {
	if stored, isRaw := item.(*unstructured.Unstructured); isRaw {
		return decode(stored), nil
	}
	return item, nil
}

func (f *Feed) notify() {
	select {
	case f.Changed <- struct{}{}:
	default:
	}
}

// Snapshot returns the latest that is known.
func (f *Feed) Snapshot() Snapshot {
	now := f.first
	now.objects, now.heartbeats = nil, *f.heartbeats.Load()
	for _, s := range f.stores {
		for _, item := range s.List() {
			now.objects = append(now.objects, item.(*object))
		}
	}
	return now
}

// Problem says why that may be out of date.
func (f *Feed) Problem() error {
	for _, s := range f.stores {
		if err := s.problem.Load(); err != nil && *err != nil && !errors.Is(*err, context.Canceled) {
			return *err
		}
	}
	return nil
}
