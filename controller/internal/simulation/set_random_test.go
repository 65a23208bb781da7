package simulation

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/checkpoint"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/plan"
)

var setSchedules = flag.Int("set-schedules", 10, "how many random schedules of a set to run")

func (w *world) randomHandover(drainSeconds *int32) v1alpha1.SetHandover {
	route, hook := newRoute(pick(w, "", "", v1alpha1.GRPCRoute)), &v1alpha1.Webhook{Service: "router"}
	if w.chance(0.15) {
		route.Kind, route.Paths, route.AllowMoreRoutes = "", manyPaths(), w.chance(0.7)
	}
	h := pick(w, []v1alpha1.SetHandover{
		{Route: route}, {Route: route}, {Route: route}, {Route: route, Webhook: hook}, {Webhook: hook}, {Manual: true}, {}, {},
	}...)
	h.DrainSeconds = drainSeconds
	return h
}

// randomBudget is mostly just enough for a release.
func (w *world) randomBudget(spec *v1alpha1.SetSpec) v1alpha1.Resources {
	mebibytes := 160 + w.dice.Int64N(70) + 16*int64(len(spec.Versions)-1)
	if isOneService(spec.Handover) {
		mebibytes += 60
	}
	if len(spec.Tenants) > 0 {
		mebibytes += 24
	}
	if spec.Resize == v1alpha1.Restart {
		mebibytes += 110
	}
	return size(1000, mebibytes)
}

func (w *world) randomSetSpec() v1alpha1.SetSpec {
	spec := newSetSpec()
	spec.Replicas, spec.ProgressDeadlineSeconds = new(pick[int32](w, 1, 2, 2, 2, 2, 2, 3)), pick[int32](w, 20, 40, 90)
	// The time to drain is the user's word for how long the proxies may take.
	drainSeconds := pick[int32](w, 0, 3, 10)
	w.network.proxyLag = time.Duration(min(drainSeconds, 5)) * time.Second
	spec.Handover = w.randomHandover(&drainSeconds)
	if w.chance(0.15) {
		spec.Versions = []v1alpha1.SetVersion{newSetVersion("web", 3), newSetVersion("beta", 1)}
		if isOneService(spec.Handover) {
			spec.Versions[1].Users = 0
		}
	}
	if w.chance(0.15) {
		spec.Resize = v1alpha1.Restart
	}
	if w.chance(0.08) {
		spec.Versions[0].Template = setTemplate(neverReady)
	}
	if !isOneService(spec.Handover) && w.chance(0.5) {
		spec.Versions[0].Users = pick[int64](w, 0, 0, 1)
		for _, name := range tenantNames[:2+w.dice.IntN(2)] {
			spec.Tenants = append(spec.Tenants, w.randomTenant(name, &spec))
		}
	}
	if w.chance(0.5) {
		spec.Checks = w.randomChecks()
	}
	spec.Budget = w.randomBudget(&spec)
	return spec
}

// setEdits returns all that a set's author may do. There are few images, so that many
// an edit is a revert.
func (w *world) setEdits() []func() {
	editVersion := func(what string, edit func(*v1alpha1.SetSpec, int)) {
		i := w.dice.IntN(len(versionsOf(w.set())))
		w.editSet(versionsOf(w.set())[i].Name+" "+what, func(spec *v1alpha1.SetSpec) { edit(spec, i) })
	}
	// bySizing chooses by the way of sizing that the set has when the edit is made.
	bySizing := func(measured, declared func()) func() {
		return func() { map[bool]func(){true: measured, false: declared}[w.set().Spec.Template != nil]() }
	}
	run := func(images ...string) func() {
		return func() {
			image := pick(w, images...)
			editVersion("runs "+image, func(spec *v1alpha1.SetSpec, i int) { giveImage(spec, i, image) })
			if s := w.set(); s.Status.Order != nil && plan.Version(plan.Revisions(&s.PolyPodSet), s.Status.Order.From) != nil {
				w.tally["reverts in mid-step"]++
			}
		}
	}
	return []func(){
		run("first"), run("first", "second", "third"), run(neverReady, neverReady, exits, overflows), run(answers500), w.restartSet,
		w.editTenant, w.editTenant, w.retry, pick(w, w.promote, w.promoteFully),
		func() {
			checks := w.randomChecks()
			w.editSet(fmt.Sprintf("checks %+v", checks), func(spec *v1alpha1.SetSpec) { spec.Checks = checks })
		},
		bySizing(w.editResources, func() {
			base, perUser := size(20, 12+w.dice.Int64N(12)), size(50, 20+w.dice.Int64N(8))
			what := fmt.Sprintf("needs %v and %v a user", &base.Memory, &perUser.Memory)
			editVersion(what, func(spec *v1alpha1.SetSpec, i int) { spec.Versions[i].Base, spec.Versions[i].PerUser = base, perUser })
		}),
		bySizing(w.changeUsage, func() {
			users := make([]int64, len(w.set().Spec.Versions))
			users[w.dice.IntN(len(users))] = pick[int64](w, 2, 3, 4)
			users[w.dice.IntN(len(users))] += pick[int64](w, 0, 1)
			w.editSet(fmt.Sprint("users ", users), func(spec *v1alpha1.SetSpec) {
				for i, n := range users {
					spec.Versions[i].Users = n
				}
			})
		}),
		func() { w.scale(pick[int32](w, 1, 2, 3)) },
		func() { w.scale(pick[int32](w, 0, 0, 2)) },
		bySizing(w.obstructResizes, w.editBudget), bySizing(w.obstructResizes, w.editBudget),
		func() {
			class := pick(w, "", "high")
			w.editSet("the anchors' priority is "+class, func(spec *v1alpha1.SetSpec) { spec.Anchor.PriorityClassName = class })
		},
		func() { w.editSet("paused or not", func(spec *v1alpha1.SetSpec) { spec.Paused = !spec.Paused }) },
		func() {
			steps := pick(w, nil, []int64{1, 1, 1, 1, 1}, []int64{1, 2, 1})
			w.editSet(fmt.Sprint("steps ", steps), func(spec *v1alpha1.SetSpec) { spec.Steps = steps })
		},
		func() {
			h := w.randomHandover(w.set().Spec.Handover.DrainSeconds)
			w.editSet("the handover is "+describeHandover(h), func(spec *v1alpha1.SetSpec) { spec.Handover = h })
		},
	}
}

// obstructResizes may have a node or a quota begin to stand in their way.
func (w *world) obstructResizes() {
	switch n := pick(w, w.nodes...); w.dice.IntN(6) {
	case 0, 1:
		w.logf("the nodes are full")
		w.nodes[0].full, w.nodes[1].full = true, true
	case 2:
		w.logf("resizes hang on %s", n.name)
		n.resizesHang = true
	case 3:
		w.useUpQuota()
	}
}

func (w *world) editBudget() {
	w.obstructResizes()
	budget := w.randomBudget(&w.set().Spec)
	budget.CPU = pick(w, budget.CPU, budget.CPU, resource.MustParse("900m"), resource.MustParse("1100m"))
	w.setBudget(budget)
}

func describeHandover(h v1alpha1.SetHandover) string {
	return fmt.Sprintf("{route: %v, routeRefs: %d, webhook: %v, manual: %v}", h.Route != nil, len(h.RouteRefs), h.Webhook != nil, h.Manual)
}

// hasSetCheckpoint reports whether the annotation has the users and the tenants that there are. It
// follows those that come and go with a lag.
func (w *world) hasSetCheckpoint() bool {
	s := w.set()
	restored, _ := checkpoint.Restore(checkpoint.On(s), nil) // there may be none
	if restored == nil || s.Status.Accepted == nil {
		return false
	}
	tenants := map[string]bool{}
	for _, revision := range restored.Record.Revisions {
		for tenant := range revision.Tenants {
			tenants[tenant] = true
		}
	}
	hasSameTenants := maps.EqualFunc(tenants, w.router.tenants, func(bool, string) bool { return true })
	return convert.Total(restored.Counts()) == convert.Total(w.router.users) && hasSameTenants
}

// hasRunningReplica reports whether a set with no status could start from one.
func (w *world) hasRunningReplica() bool {
	return w.set().Status.Accepted != nil && len(w.replicas(v1alpha1.ReplicaServing)) > 0
}

// setMishaps returns all that may go wrong for a set.
func (w *world) setMishaps() []func() {
	withReplica := func(do func(*kube.PolyPod)) func() {
		return func() {
			if p := pick(w, last(w.polypods)...); p != nil {
				do(p)
			}
		}
	}
	sicken := withReplica(func(p *kube.PolyPod) { w.sicken(p.Name) })
	return append(w.clusterMishaps(),
		w.drift, w.applyWithoutWebhook,
		func() { w.drain(pick(w, w.nodes...)) },
		func() { w.drain(pick(w, w.nodes...)) },
		func() { w.cutOff(pick(w, w.nodes...)) },
		func() { pick(w, w.nodes...).full = true },
		sicken, sicken,
		withReplica(func(p *kube.PolyPod) {
			w.logf("someone deletes %s", p.Name)
			w.harm()
			w.remove(p)
		}),
		func() {
			w.gateway.down = !w.gateway.down
			w.logf("whether the gateway's controller is down is %v", w.gateway.down)
		},
		w.useUpQuota,
		func() {
			w.trials.prometheusDown = !w.trials.prometheusDown
			w.logf("whether Prometheus is down is %v", w.trials.prometheusDown)
		},
		func() {
			if w.hasSetCheckpoint() {
				w.restoreSetFromBackup()
			}
		},
		func() {
			if w.hasRunningReplica() {
				w.recreateSet()
				// Were the replicas lost before they have been read, the counts would be too.
				w.runUntil(time.Hour, func() bool { return w.set().Status.Accepted != nil })
			}
		},
	)
}

func (w *world) repairAny() {
	w.repair(pick(w, w.nodes...))
	if w.chance(0.5) && (w.admit != nil || w.gateway.down || w.gateway.missing || w.trials.prometheusDown) {
		w.logf("the quota, the gateway and Prometheus are repaired")
		w.admit, w.gateway.down, w.gateway.missing, w.trials.prometheusDown = nil, false, false, false
	}
}

// playSet runs one schedule of a set. One in four is aimed at its steps.
func (w *world) playSet() {
	if w.seed%4 == 1 {
		w.playAimed()
		return
	}
	if w.seed%30 == 10 {
		w.playClosedWindow()
		return
	}
	if w.seed%3 == 0 {
		w.createUsersService()
	}
	spec := w.randomSetSpec()
	if w.seed%30 == 16 {
		spec.Budget = size(1000, 100) // too little for most releases
	}
	w.playFrom(spec)
}

// playFrom runs a schedule from a spec, which may have some edits besides those of all sets.
func (w *world) playFrom(spec v1alpha1.SetSpec, moreEdits ...func()) {
	w.network.controllerLag, w.gateway.lag = pick(w, 0, time.Second, 12*time.Second), pick(w, 0, 2*time.Second, 15*time.Second)
	w.gateway.missing, w.gateway.wantsEndpoints, w.keepsMemory = w.chance(0.05), w.chance(0.3), w.chance(0.25)
	w.trials.prometheusDown, w.nodes[1].isOld = w.seed%8 == 0, w.seed%7 == 0
	if w.seed%3 == 2 {
		w.exitTime = 28 * time.Second
	}
	w.logf("%d replicas, %v, %s, resize %q, proxies take %v, keeps its memory: %v",
		*spec.Replicas, &spec.Budget.Memory, describeHandover(spec.Handover), spec.Resize, w.network.proxyLag, w.keepsMemory)
	w.createSet(spec, nil)
	if w.chance(0.85) {
		w.runUntil(time.Minute, func() bool { return w.is(v1alpha1.ConditionReady) && !w.ledger.harmed })
	}
	// Each seed has only some of the edits and the mishaps, so that those meet each other more often.
	edits := slices.DeleteFunc(append(w.setEdits(), moreEdits...), func(func()) bool { return w.chance(0.6) })
	mishaps := slices.DeleteFunc(w.setMishaps(), func(func()) bool { return w.chance(0.8) })
	w.release(pick(w, "second", "second", "second", answers500))
	for range w.dice.IntN(200) {
		w.step()
	}
	w.faultRate, w.busyRate = pick(w, 0, 0.005, 0.02, 0.06), pick(w, 0, 0.1, 0.3)
	spoilRate := pick(w, 0, 0, 0.05)
	for turn, at := 0, time.Now(); turn < 300; turn++ {
		rate := 0.008
		if !at.Equal(time.Now()) { // few turns are waits, but most of the time is
			rate, at = 0.1, time.Now()
		}
		switch {
		case w.broken != "":
			return
		case w.chance(rate) && len(edits) > 0:
			pick(w, edits...)()
		case w.chance(rate) && len(mishaps) > 0:
			pick(w, mishaps...)()
		case w.chance(rate * w.users.putBackRate):
			w.putRouteBack()
		case w.chance(spoilRate):
			w.spoilDestination()
		case w.chance(rate / 2):
			w.repairAny()
		case w.chance(0.2) && w.set().Status.Handover.Manual:
			w.answerHandover(true)
		case w.chance(w.faultRate / 4): // everyone is slow
			time.Sleep(time.Duration(w.dice.IntN(8)) * time.Second)
		default:
			w.step()
		}
	}
	if w.chance(0.5) {
		w.endFaults()
		w.runFor(time.Minute) // long enough for a rollback
	}
	w.settleSet()
	if w.broken == "" && w.chance(0.2) {
		w.deleteSet()
		if w.tally["deletions"]++; !w.runUntil(time.Minute, w.isCleared) {
			w.fail("deletion", "%d objects are left", len(w.objects()))
		}
	}
}

func TestRandomSetSchedules(t *testing.T) {
	runSchedules(t, (*world).playSet, *setSchedules,
		"reached", "crashes", "lost calls", "races", "restores", "orphanings", "deletions", "drifts", "strangers' objects",
		v1alpha1.EventAdopted, "restarts", "reverts in mid-step", "hazards aimed at a step",
		"steps by a route", "steps by a webhook", "steps by a webhook and a route", "steps by hand", "steps of the one Service",
		"steps among 3 revisions", "steps by restarts", "destinations checked", "joins in mid-step", "laggards replaced",
		"replicas left sick", "budgets taken from the advice", "steps of tenants", "moves in a window", "sign-ups in mid-release",
		"rollbacks outside a window", "checks passed by metrics",
		"anchors resized", "resizes deferred", "resizes over a quota",
		"evictions under pressure", "preemptions", "NoExecute taints", "disrupted replicas replaced",
		"evictions held", "drains", "evicted replicas replaced", "lost replicas replaced", "crowded replicas replaced",
		v1alpha1.EventRestarting, "unknown metrics", v1alpha1.EventStepUndone, v1alpha1.ReasonRolledBack, v1alpha1.EventRetrying,
		v1alpha1.EventStepCommitted, v1alpha1.EventStepAborted, v1alpha1.EventUsersSet, "replica's "+v1alpha1.EventRebuilding,
	)
}
