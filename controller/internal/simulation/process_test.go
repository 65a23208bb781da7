package simulation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/cluster"
	"github.com/polypod/polypod/controller/internal/handover"
	"github.com/polypod/polypod/controller/internal/kube"
	noderole "github.com/polypod/polypod/controller/internal/node"
	"github.com/polypod/polypod/controller/internal/prometheus"
	"github.com/polypod/polypod/controller/internal/rollout"
	"github.com/polypod/polypod/controller/internal/set"
)

var errLost = errors.New("the connection was lost")

// process is one run of a role.
type process struct {
	w *world
	// node is nil for the cluster role.
	node           *node
	polypods, sets queue
	heartbeats     *cluster.Heartbeats
	cache          cache
	nodes          [2]nodeState
	// calls are the handover's, and queries those to Prometheus, which have been started
	// and have yet to arrive.
	calls, queries []func(context.Context)
	began          time.Time
	// dead is set once it has been killed.
	dead bool
}

// newProcess returns one whose first list may come from an API server that is far behind.
func (w *world) newProcess(n *node) (*process, *kube.PolyPods) {
	p := &process{w: w, node: n, cache: w.newest(), nodes: w.nodeStates(), began: time.Now()}
	if w.chance(10 * w.faultRate) {
		for _, at := range []*int{&p.cache.polypods, &p.cache.pods, &p.cache.sets, &p.cache.routes, &p.cache.endpoints} {
			if *at > 0 {
				*at = max(0, *at-w.dice.IntN(12))
			}
		}
	}
	p.polypods.add(key.Name)
	p.noteChanges(cache{})
	polypods := &kube.PolyPods{Cache: cached{p}, Live: live{p}, Writer: live{p}}
	if w.mutant.reads != nil {
		w.mutant.reads(p, polypods)
	}
	return p, polypods
}

// startClusterRole starts one, in the place of any that is running.
func (w *world) startClusterRole() {
	if old := w.clusterRole; old != nil {
		old.dead = true
		for _, call := range old.calls { // they may be on their way already
			if w.chance(0.7) {
				call(ctx)
			}
		}
	}
	p, polypods := w.newProcess(nil)
	r := &cluster.Reconciler{
		PolyPods: polypods, Surroundings: &w.namespace, Events: p,
		Decide: rollout.Decide, NewID: w.nextID, Handovers: p.newRunner(&p.polypods),
	}
	sets := &cluster.SetReconciler{
		Cache: cached{p}, Live: live{p}, Nodes: cached{p}, Neighbors: neighbors{p}, Surroundings: &w.namespace, Writer: live{p}, Events: p,
		Decide: set.Decide, NewID: w.nextID, Handovers: p.newRunner(&p.sets),
	}
	sets.Metrics = &prometheus.Runner{Source: monitor{p}}
	sets.Metrics.Go, sets.Metrics.Wake = func(call func(context.Context)) { p.queries = append(p.queries, call) }, sets.Handovers.Wake
	if w.mutant.sets != nil {
		w.mutant.sets(sets)
	}
	if w.mutant.decide != nil {
		r.Decide = w.mutant.decide
	}
	for _, n := range w.nodes {
		r.Heartbeats.Observe(n.name, n.renewed)
	}
	p.polypods.reconciler, p.sets.reconciler, p.heartbeats, w.clusterRole = r, sets, &r.Heartbeats, p
}

// newRunner returns one whose answers wake a queue.
func (p *process) newRunner(q *queue) *handover.Runner {
	runner := &handover.Runner{Handover: webhook{p}}
	runner.Go = func(call func(context.Context)) { p.calls = append(p.calls, call) }
	runner.Wake = func(key client.ObjectKey) { q.add(key.Name) }
	return runner
}

func (w *world) startNodeRole(n *node) {
	n.stopRole()
	p, polypods := w.newProcess(n)
	p.polypods.reconciler = &noderole.Reconciler{
		PolyPods: polypods, Agent: n.Client(p.callAgent), Node: n.name, Heartbeats: true, MemoryBytes: 8 << 30,
	}
	n.role = p
	for _, watch := range n.watches {
		if watch.sent != nil {
			p.polypods.add(watch.name)
		}
	}
}

func (n *node) stopRole() {
	if n.role != nil {
		n.role.dead, n.role = true, nil
	}
}

// Eventf implements events.EventRecorder.
func (p *process) Eventf(about, _ runtime.Object, kind, reason, _, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if replica, isPolyPod := about.(*kube.PolyPod); isPolyPod && replica.Spec.Replica != nil {
		p.w.tally["replica's "+reason]++
		p.w.detailf("%s Event %s of %s: %s", kind, reason, replica.Name, message)
		return
	}
	if p.w.tally[reason]++; reason == v1alpha1.EventReplicaLeaving {
		for why, phrase := range map[string]string{
			"laggards": "cannot follow", "lost replicas": "node is not Ready",
			"evicted replicas": "being evicted", "crowded replicas": "shares its node",
			"disrupted replicas": "has been stopped", "held-up replicas": "slow to exit",
		} {
			if strings.Contains(message, phrase) {
				p.w.tally[why+" replaced"]++
			}
		}
	}
	if reason == v1alpha1.EventStepCommitted {
		p.w.committed = append(p.w.committed, message)
	}
	p.w.logf("  %s Event %s: %s", kind, reason, message)
}

// request is a call to the API server.
func (p *process) request(do func() error) error {
	p.w.tally["requests"]++
	return p.call(do)
}

// callAgent is a call to the node's agent.
func (p *process) callAgent(do func() error) error {
	return p.call(func() error {
		before := p.node.states()
		err := do()
		for _, state := range before {
			p.w.checkAgent(p.node, state)
		}
		p.w.checkTraffic()
		return err
	})
}

// call makes a call, before which anything may happen. It may be lost on its way
// there or back, and its process may be killed at either point.
func (p *process) call(do func() error) error {
	w := p.w
	w.meanwhile()
	if p.dead {
		return errLost
	}
	if !w.chance(w.faultRate) {
		return do()
	}
	w.tally["lost calls"]++
	w.lostAt = time.Now()
	if w.chance(0.5) {
		_ = do() // its answer is what is lost
	}
	if w.chance(0.4) {
		w.restart(p)
	}
	return errLost
}

func (w *world) restart(p *process) {
	if w.tally["crashes"]++; p.node == nil {
		w.logf("the cluster role is killed, and starts again")
		w.startClusterRole()
	} else {
		w.logf("the node role on %s is killed, and starts again", p.node.name)
		w.startNodeRole(p.node)
	}
}

// actions returns what the process could do now.
func (p *process) actions() (actions []func()) {
	newest := p.w.newest()
	if p.node != nil { // it watches only PolyPods
		at := p.cache.polypods
		p.cache = newest
		p.cache.polypods = at
	}
	if p.cache != newest {
		actions = append(actions, p.catchUp)
	}
	if p.node == nil && p.w.set() != nil && p.nodes != p.w.nodeStates() {
		actions = append(actions, func() { p.nodes = p.w.nodeStates(); p.sets.add(key.Name) })
	}
	for _, pending := range []*[]func(context.Context){&p.calls, &p.queries} {
		if len(*pending) == 0 || pending == &p.calls && p.w.router.hangs {
			continue
		}
		actions = append(actions, func() {
			call := (*pending)[0]
			*pending = (*pending)[1:]
			call(ctx)
		})
	}
	return append(append(actions, p.polypods.actions()...), p.sets.actions()...)
}

// catchUp brings each watch some or all of the way.
func (p *process) catchUp() {
	advance := func(at *int, newest int) {
		if *at < newest && p.w.chance(5*p.w.faultRate) {
			newest = *at + p.w.dice.IntN(newest-*at+1)
		}
		*at = newest
	}
	before, newest := p.cache, p.w.newest()
	advance(&p.cache.polypods, newest.polypods)
	advance(&p.cache.pods, newest.pods)
	advance(&p.cache.services, newest.services)
	advance(&p.cache.sets, newest.sets)
	advance(&p.cache.routes, newest.routes)
	advance(&p.cache.endpoints, newest.endpoints)
	p.noteChanges(before)
}

// noteChanges queues what the watches have brought since the cache was at before.
func (p *process) noteChanges(before cache) {
	for polypod := range changes(p.w.polypods, before.polypods, p.cache.polypods) {
		if p.node == nil || polypod.Status.Node == p.node.name {
			p.polypods.add(polypod.Name)
		}
		if p.node == nil {
			p.sets.add(polypod.ReplicaOf())
		}
	}
	if p.node != nil {
		return
	}
	for pod := range changes(p.w.pods, before.pods, p.cache.pods) {
		p.polypods.add(pod.Labels[v1alpha1.LabelName])
	}
	for service := range changes(p.w.services, before.services, p.cache.services) {
		p.polypods.add(service.Labels[v1alpha1.LabelName])
		p.sets.add(setBeside(service))
	}
	for s := range changes(p.w.sets, before.sets, p.cache.sets) {
		p.sets.add(s.Name)
	}
	for route := range changes(p.w.routes, before.routes, p.cache.routes) {
		p.sets.add(setBeside(route))
	}
	for slice := range changes(p.w.endpoints, before.endpoints, p.cache.endpoints) {
		p.sets.add(slice.set)
		for _, polypod := range p.w.polypods[p.cache.polypods] {
			if polypod.ReplicaOf() == slice.set {
				p.polypods.add(polypod.Name)
			}
		}
	}
}

// noteLease takes a node role's heartbeat, and queues its PolyPods if it had been silent.
func (p *process) noteLease(n *node) {
	if !p.heartbeats.Observe(n.name, n.renewed) {
		return
	}
	for _, polypod := range p.w.polypods[p.cache.polypods] {
		if polypod.Status.Node == n.name {
			p.polypods.add(polypod.Name)
		}
	}
}
