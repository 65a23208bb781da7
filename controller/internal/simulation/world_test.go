package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/agent/agenttest"
	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/handover"
)

const (
	mib = 1 << 20
	// period is that of heartbeats, and of the agents' own reconciles.
	period = 10 * time.Second
)

var (
	ctx = context.Background()
	key = client.ObjectKey{Namespace: "default", Name: "shop"}
)

// world is a cluster with one PolyPod, or one set.
type world struct {
	apiServer
	nodes       []*node
	clusterRole *process
	router      router
	nextStart   map[types.UID]time.Time
	// noEndpoints is set while the EndpointSlice controller is down.
	noEndpoints bool
	nextPeriod  time.Time
	// sick has the PolyPods in which no container that starts becomes Ready.
	sick map[string]bool
	// evicting has the Pods whose kubelets have yet to report their evictions.
	evicting map[types.UID]bool
	// exitTime is how long a member takes to exit once it has been deleted.
	exitTime time.Duration
	// keepsMemory has each member fill most of what its users are given, and give nothing back.
	keepsMemory bool
	// usage has the MiB that a measured member of each image takes as it starts, if that is not usualMebibytes.
	usage     map[string]int64
	namespace namespace
	// cannotLowerLimits is set for the API server of Kubernetes 1.33.
	cannotLowerLimits bool
	network           network
	gateway           gateway
	ledger            ledger
	trials            trials
	users             usersObjects
	// strangers are copies that others have made of the controller's objects.
	strangers []client.Object

	seed uint64
	dice *rand.Rand
	// faultRate is the chance that a call is lost, and busyRate that something else
	// happens just before one.
	faultRate, busyRate float64
	// lostAt is when a call last was, and rejectedAt when admission last turned a new object away.
	lostAt, rejectedAt time.Time
	mutant             mutant

	began time.Time
	// trace, if set, is told what happens. tally counts it.
	trace      *strings.Builder
	tally      map[string]int
	hasDetails bool
	// committed has the message of each step that was.
	committed []string
	// broken is the first invariant that did not hold.
	broken string
}

func newWorld(seed uint64, m mutant) *world {
	w := &world{
		apiServer: newAPIServer(), sick: map[string]bool{}, usage: map[string]int64{}, evicting: map[types.UID]bool{},
		nextStart: map[types.UID]time.Time{}, seed: seed, dice: rand.New(rand.NewPCG(seed, 1)),
		mutant: m, began: time.Now(), tally: map[string]int{},
	}
	w.ledger = ledger{least: map[string]v1alpha1.Version{}, up: map[string]bool{}, born: map[string]int{}, lost: map[string]bool{}}
	w.ledger.measured = map[string]map[string]corev1.ResourceRequirements{}
	w.trials = trials{blamed: map[string]bool{}, failed: map[string]bool{}, served: map[string]bool{}}
	w.router = router{w: w, answered: map[string]handover.Outcome{}, told: map[string]*process{}}
	for i, name := range []string{"node1", "node2"} {
		n := &node{Node: &agenttest.Node{Systemd: i == 1}, name: name}
		w.nodes = append(w.nodes, n)
		w.startAgent(n)
		w.startNodeRole(n)
	}
	w.startClusterRole()
	return w
}

func (w *world) startAgent(n *node) {
	if n.agentDown = false; n.StartAgent(ctx) != nil {
		w.fail("recovery", "the agent on %s cannot start", n.name)
	}
}

func (w *world) chance(p float64) bool { return p > 0 && w.dice.Float64() < p }

func pick[T any](w *world, from ...T) (chosen T) {
	if len(from) == 0 {
		return chosen
	}
	return from[w.dice.IntN(len(from))]
}

func (w *world) logf(format string, args ...any) {
	if w.trace != nil && w.broken == "" {
		fmt.Fprintf(w.trace, "%4.0fs %s\n", time.Since(w.began).Seconds(), strings.TrimRight(fmt.Sprintf(format, args...), " "))
	}
}

// detailf is logf for the finer points of a set, which its stories leave out.
func (w *world) detailf(format string, args ...any) {
	if w.hasDetails {
		w.logf("    "+format, args...)
	}
}

func (w *world) fail(invariant, format string, args ...any) {
	if w.broken == "" {
		w.broken = "[" + invariant + "] " + fmt.Sprintf(format, args...)
	}
}

func (w *world) processes() []*process {
	all := []*process{w.clusterRole}
	for _, n := range w.nodes {
		if n.role != nil {
			all = append(all, n.role)
		}
	}
	return all
}

// act has one party do one thing, and reports whether any had something to do.
func (w *world) act() bool {
	actions := slices.Concat(w.kubernetesActions(), w.endpointActions(), w.gatewayActions(), w.drainActions())
	for _, n := range w.nodes {
		n.notify()
	}
	for _, p := range w.processes() {
		actions = append(actions, p.actions()...)
	}
	if len(actions) > 0 {
		pick(w, actions...)()
		w.checkTraffic()
	}
	return len(actions) > 0
}

// meanwhile is what happens between two calls of a role.
func (w *world) meanwhile() {
	for w.chance(w.busyRate) && w.act() {
		w.tally["races"]++
	}
}

// step acts, or if nobody can, lets time pass until somebody may.
func (w *world) step() {
	if !time.Now().Before(w.nextPeriod) {
		w.nextPeriod = time.Now().Add(period)
		for _, n := range w.nodes {
			if n.changed = true; n.role != nil {
				n.renewed = time.Now()
				w.clusterRole.noteLease(n)
			}
		}
	}
	if w.act() {
		return
	}
	moments, isRetrying := append(w.exitMoments(), w.nextPeriod, w.network.syncAt, w.gateway.actAt), false
	for _, n := range w.nodes {
		moments = append(moments, n.drainer.retryAt)
	}
	for _, p := range w.processes() {
		for _, it := range slices.Concat(p.polypods.items, p.sets.items) {
			moments, isRetrying = append(moments, it.due), isRetrying || it.backoff > 0
		}
	}
	time.Sleep(time.Until(nextMoment(time.Now(), moments)))
	if !isRetrying {
		w.checkAtRest()
	}
}

// runUntil reports whether something came to hold within some time.
func (w *world) runUntil(limit time.Duration, holds func() bool) bool {
	end := time.Now().Add(limit)
	for steps, at := 0, time.Now(); !holds(); steps++ {
		if !at.Equal(time.Now()) {
			steps, at = 0, time.Now()
		} else if steps > 5000 {
			w.fail("recovery", "it is busy without end")
		}
		if w.broken != "" || !time.Now().Before(end) {
			return false
		}
		w.step()
	}
	return true
}

func (w *world) runFor(d time.Duration) { w.runUntil(d, func() bool { return false }) }

// condition returns one that describes the latest spec, or else the zero value.
func (w *world) condition(kind string) metav1.Condition {
	var conditions []metav1.Condition
	var generation int64
	if p := w.polypod(); p != nil {
		conditions, generation = p.Status.Conditions, p.Generation
	} else if s := w.set(); s != nil && s.Status.RestartedAt == s.Annotations[v1alpha1.AnnotationRestartedAt] {
		conditions, generation = s.Status.Conditions, s.Generation
	}
	if c := meta.FindStatusCondition(conditions, kind); c != nil && c.ObservedGeneration == generation {
		return *c
	}
	return metav1.Condition{}
}

func (w *world) is(kind string) bool { return w.condition(kind).Status == metav1.ConditionTrue }

// state returns the reason of the Ready condition.
func (w *world) state() string { return w.condition(v1alpha1.ConditionReady).Reason }

// nextMoment returns the first of some moments that is yet to come, or zero.
func nextMoment(now time.Time, moments []time.Time) time.Time {
	clock := decision.NewClock(now)
	for _, moment := range moments {
		clock.WakeAt(moment)
	}
	return clock.NextWakeUp()
}
