package simulation

import (
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// queue is a reconciler's work queue. Different names may be reconciled at once.
type queue struct {
	reconciler reconcile.Reconciler
	items      []*item
}

type item struct {
	name string
	// queued is set if there is news. due is when it has asked to run again, or zero.
	queued, running bool
	due             time.Time
	backoff         time.Duration
}

func keyOf(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: key.Namespace, Name: name}
}

func (q *queue) add(name string) {
	if i := slices.IndexFunc(q.items, func(it *item) bool { return it.name == name }); i >= 0 {
		q.items[i].queued = true
	} else if name != "" {
		q.items = append(q.items, &item{name: name, queued: true})
	}
}

func (it *item) isDue() bool { return !it.due.IsZero() && !time.Now().Before(it.due) }

// actions returns the reconciles that could begin now.
func (q *queue) actions() (actions []func()) {
	for _, it := range q.items {
		if !it.running && (it.queued || it.isDue()) {
			actions = append(actions, func() { q.reconcile(it) })
		}
	}
	return actions
}

func (q *queue) reconcile(it *item) {
	if it.queued, it.running = false, true; it.isDue() {
		it.due = time.Time{}
	}
	result, err := q.reconciler.Reconcile(ctx, ctrl.Request{NamespacedName: keyOf(it.name)})
	it.running = false
	if it.backoff = min(2*it.backoff+100*time.Millisecond, 30*time.Second); err == nil {
		it.backoff = 0
	} else {
		result.RequeueAfter = it.backoff
	}
	// It keeps the earliest time that it has been given.
	if due := time.Now().Add(result.RequeueAfter); result.RequeueAfter > 0 && (it.due.IsZero() || due.Before(it.due)) {
		it.due = due
	}
	q.items = slices.DeleteFunc(q.items, func(it *item) bool { return !it.queued && !it.running && it.due.IsZero() })
}
