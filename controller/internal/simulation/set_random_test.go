package simulation

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/checkpoint"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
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

// isCleared reports whether the API server and the agents have nothing of the set.
func (w *world) isCleared() bool {
	left := slices.DeleteFunc(w.setsObjects(), isStray)
	isOnANode := slices.ContainsFunc(w.nodes, func(n *node) bool { return len(n.states()) > 0 })
	return len(left) == 0 && !isOnANode && w.areUsersObjectsAsWritten()
}

// settleSet ends the faults, and has a person follow the conditions' advice. Whatever
// went before, the spec must then be reached.
func (w *world) settleSet() {
	w.endFaults()
	isSick := func(p *kube.PolyPod) bool { return w.sick[p.Name] }
	healthy := slices.DeleteFunc(slices.Clone(last(w.polypods)), isSick)
	if len(last(w.polypods))-len(healthy) == 1 && desiredReplicas(w.set()) > 1 {
		w.tally["replicas left sick"]++ // its peers show that the spec is feasible
	} else {
		w.cure()
	}
	w.admit, w.gateway.down, w.gateway.missing, w.trials.prometheusDown = nil, false, false, false
	w.editSet("mend all", func(spec *v1alpha1.SetSpec) {
		spec.Paused = false
		for i, v := range versionsOf(w.set()) {
			if isBroken(v) || hasImage(v.Template, answers500) {
				giveImage(spec, i, "mended")
			}
		}
	})
	edits := w.set().Generation
	settled := w.runUntil(30*time.Minute, func() bool {
		if w.set().Generation < edits+5 {
			w.followAdvice()
		}
		if w.is(v1alpha1.ConditionStalled) && w.set().Status.Order == nil { // a Pod that is only not Ready is left to a person
			w.cure()
		}
		return w.is(v1alpha1.ConditionReady) && w.network.isAtRest() && !w.ledger.harmed && !w.hasLeftovers() && w.isSpread()
	})
	if !settled {
		w.fail("recovery", "it does not settle: %+v", w.condition(v1alpha1.ConditionReady))
		return
	}
	w.checkReady()
	w.checkBackAtRequests()
	w.tally["reached"]++
}

// setsObjects returns all but the user's own, and the orphans that nobody wants.
func (w *world) setsObjects() []client.Object {
	return slices.DeleteFunc(w.objects(), func(object client.Object) bool { return isUsersOwn(object) || w.isAbandoned(object) })
}

// hasLeftovers reports whether there is any object that the spec does not call for.
func (w *world) hasLeftovers() bool {
	s, versions := w.set(), versionsOf(w.set())
	want := desiredReplicas(s)*(2+len(versions)) + len(versions) // a PolyPod, an anchor and members for each, and Services
	have := slices.DeleteFunc(w.setsObjects(), isUnlabelled)
	if s.Spec.Handover.Route != nil {
		want += len(versions) // its backends
		have = slices.DeleteFunc(have, func(object client.Object) bool {
			_, isRoute := objects.AsRoute(object)
			return isRoute && w.isCalledFor(object)
		})
	}
	if len(s.Spec.Handover.RouteRefs) > 0 || named(have, secondService) != nil {
		want++
	}
	kept := named(last(w.services), key.Name)
	needsOwn := isOneService(s.Spec.Handover) && s.Spec.Template == nil && len(s.Spec.Handover.Services) == 0
	if needsOwn || kept != nil && !isUnlabelled(kept) && !w.isAbandoned(kept) {
		want++
	}
	return len(have) > want || len(have) < want && desiredReplicas(s) > 0
}

// isCalledFor reports whether a route is the one for each of its tenants, and the spec has those.
func (w *world) isCalledFor(route client.Object) bool {
	for name := range weightsOf(route) {
		isWanted := slices.ContainsFunc(w.set().Spec.Tenants, func(t v1alpha1.Tenant) bool { return t.Name == name }) ||
			name == "" && slices.ContainsFunc(versionsOf(w.set()), func(v v1alpha1.Version) bool { return v.Users > 0 })
		if !isWanted || w.route(name) != route {
			return false
		}
	}
	return true
}

// isUnlabelled reports whether someone has hidden an object from the set.
func isUnlabelled(object client.Object) bool { return object.GetLabels()[v1alpha1.LabelSet] == "" }

// isStray reports whether an orphan was hidden before the set could adopt it.
func isStray(object client.Object) bool {
	return isUnlabelled(object) && metav1.GetControllerOfNoCopy(object) == nil
}

var budgetAdvice = regexp.MustCompile(`spec.budget \{cpu: (\w+), memory: (\w+)\}`)

// followAdvice does what the Ready condition asks of a person, if anything.
func (w *world) followAdvice() {
	s, ready := w.set(), w.condition(v1alpha1.ConditionReady)
	says := func(phrase string) bool { return strings.Contains(ready.Message, phrase) }
	switch {
	case isSetIn(s.Status.Order, v1alpha1.PhaseHandingOver) && desiredReplicas(s) > 0:
		if s.Status.Handover.Manual || w.is(v1alpha1.ConditionStalled) {
			w.answerHandover(true)
		}
	case says("polypod retry"):
		isRetried := func(f v1alpha1.FailedRevision) bool { return f.Retry != s.Annotations[v1alpha1.AnnotationRetry] }
		if !slices.ContainsFunc(s.Status.Failed, isRetried) {
			w.retry()
		}
	case ready.Reason == v1alpha1.ReasonHandoverRefused:
		w.editSet("try again", func(spec *v1alpha1.SetSpec) { spec.ProgressDeadlineSeconds++ })
	case says("undo this edit until"):
		w.switchSizing()
	case says("spec.replicas is above 0"):
		w.scale(1)
	case says("spec.budget {"):
		w.checkInfeasible()
		budget := budgetAdvice.FindStringSubmatch(ready.Message)
		w.setBudget(v1alpha1.Resources{CPU: resource.MustParse(budget[1]), Memory: resource.MustParse(budget[2])})
	case says("spec.steps"):
		w.editSet("no steps", func(spec *v1alpha1.SetSpec) { spec.Steps = nil })
	case says("allowMoreRoutes"):
		w.editSet("more routes", func(spec *v1alpha1.SetSpec) { spec.Handover.Route.AllowMoreRoutes = true })
	case says("give spec.handover"):
		w.editSet("a route", func(spec *v1alpha1.SetSpec) {
			spec.Handover.Route, spec.Handover.RouteRefs, spec.Handover.TenantHeader = newRoute(""), nil, ""
		})
	case says("delete or rename"):
		for _, object := range w.objects() {
			if isStray(object) && !isUsersOwn(object) {
				w.harm()
				w.remove(object)
			}
		}
	}
}

// checkInfeasible does without the planner: a budget is enough if it holds all that runs
// and all that is asked for at once, and under Restart, twice over.
func (w *world) checkInfeasible() {
	w.tally["budgets taken from the advice"]++
	s := w.set()
	var bytes int64
	for _, v := range plan.Revisions(&s.PolyPodSet) {
		bytes += sizeFor(v, v.Users).MemoryBytes
	}
	for name, users := range revisionCounts(s.Status) {
		bytes += sizeFor(*plan.Version(s.Status.Accepted.Versions, name), users).MemoryBytes
	}
	if s.Spec.Resize == v1alpha1.Restart {
		bytes *= 2
	}
	if bytes < s.Spec.Budget.Memory.Value() && !isMeasuredIn(s.Status) { // a measured revision has no sizes to add
		w.fail("recovery", "%dMi would do, and it says: %s", bytes/mib, w.condition(v1alpha1.ConditionReady).Message)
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
