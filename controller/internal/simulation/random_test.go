package simulation

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/internal/plan"
)

var schedules = flag.Int("schedules", 30, "how many random schedules of a lone PolyPod to run")

func (w *world) randomSpec() v1alpha1.Spec {
	spec := newSpec()
	spec.Budget = size(1000, 170+w.dice.Int64N(60))
	spec.Handover = pick(w, spec.Handover, spec.Handover, spec.Handover, v1alpha1.Handover{Manual: true}, v1alpha1.Handover{})
	spec.Handover.DrainSeconds = pick[int32](w, 0, 0, 3)
	if w.chance(0.25) {
		spec.Resize, spec.Budget = v1alpha1.Restart, size(1000, 260+w.dice.Int64N(80))
	}
	return spec
}

func (w *world) randomEdit() {
	versions := w.polypod().Spec.Versions
	i := w.dice.IntN(len(versions))
	name := versions[i].Name
	switch n := w.dice.IntN(12); {
	case n < 6:
		users := make([]int64, len(versions))
		users[i] = pick[int64](w, 4, 4, 4, 4, 2, 3)
		users[w.dice.IntN(len(users))] += pick[int64](w, 0, 0, 1)
		w.setUsers(users...)
	case n == 6:
		w.edit("the sizes of "+name, func(spec *v1alpha1.Spec) {
			spec.Versions[i].Base, spec.Versions[i].PerUser = size(20, 12+w.dice.Int64N(12)), size(50, 20+w.dice.Int64N(8))
		})
	case n == 7:
		image := pick(w, neverReady, exits, overflows, "other", name)
		if countsOf(w.polypod())[name] > 0 { // a version that has users cannot be mended
			image = "other"
		}
		w.edit(name+" runs "+image, func(spec *v1alpha1.Spec) { spec.Versions[i].Template = template(image) })
	case n == 8 && w.mayRemoveVersions():
		w.edit("a new version takes the place of "+name, func(spec *v1alpha1.Spec) {
			name := fmt.Sprint("v", w.polypod().Generation, w.tally["restores"]+w.tally["orphanings"])
			spec.Versions = append(slices.Delete(spec.Versions, i, i+1), newVersion(name, versions[i].Users))
		})
	case n == 9:
		w.edit("paused or not", func(spec *v1alpha1.Spec) { spec.Paused = !spec.Paused })
	default:
		steps := pick(w, nil, []int64{1, 1, 1, 1, 1}, []int64{1, 2, 1})
		w.edit(fmt.Sprint("steps ", steps), func(spec *v1alpha1.Spec) { spec.Steps = steps })
	}
}

// mayRemoveVersions reports whether the controller has read the spec. Until then, a
// checkpoint needs the templates that are there.
func (w *world) mayRemoveVersions() bool { return w.polypod().Status.Accepted != nil }

// hasCheckpoint reports whether a PolyPod could start again from an object's
// annotation. The annotation follows edits, and users that come and go, with a lag.
func (w *world) hasCheckpoint(object client.Object) bool {
	var checkpoint struct {
		Versions []struct {
			Name     string
			Users    int64
			Template json.RawMessage
		}
	}
	p := w.polypod()
	isSettingUsers := p.Status.Order != nil && p.Status.Order.From == ""
	if json.Unmarshal([]byte(object.GetAnnotations()[v1alpha1.AnnotationCheckpoint]), &checkpoint) != nil || isSettingUsers {
		return false
	}
	var missing int64
	for _, users := range w.router.users {
		missing += users
	}
	for _, v := range checkpoint.Versions {
		if missing -= v.Users; v.Template == nil && plan.Version(p.Spec.Versions, v.Name) == nil {
			return false
		}
	}
	return missing == 0
}

// clusterMishaps returns what may go wrong for a PolyPod and for a set alike.
func (w *world) clusterMishaps() []func() {
	anyNode := func() *node { return pick(w, w.nodes...) }
	withPod := func(what string, do func(*corev1.Pod)) func() {
		return func() {
			pod := pick(w, last(w.pods)...)
			if pod == nil || pod.DeletionTimestamp != nil || !isReady(pod) {
				return
			}
			w.logf("%s %s", pod.Name, what)
			do(pod)
		}
	}
	return []func(){
		func() { w.restart(pick(w, w.processes()...)) },
		func() { w.stopPolyPod(anyNode(), w.chance(0.3)) },
		func() { w.powerOff(anyNode()) },
		func() { w.evictAll(anyNode()) },
		func() { anyNode().tainted = true },
		withPod("is deleted", func(pod *corev1.Pod) { w.harm(); w.delete(pod, nil) }),
		withPod("crashes", w.crash),
		withPod("is evicted for passing its own limits", func(pod *corev1.Pod) { w.evict(pod, "Evicted") }),
		withPod("is evicted under pressure", w.evictUnderPressure),
		withPod("is preempted", w.preempt),
		func() { w.taintNoExecute(anyNode()) },
		withPod("fills its memory", func(pod *corev1.Pod) {
			n := w.node(pod.Spec.NodeName)
			container, _ := n.Container(string(pod.UID))
			n.Use(string(pod.UID), container.Limits.MemoryBytes*8/10)
		}),
		func() { w.answerHandover(false) },
		func() { w.router.refusalRate = pick(w, 0, 0.5) },
	}
}

// mishaps returns all that may go wrong for a lone PolyPod.
func (w *world) mishaps() []func() {
	return append(w.clusterMishaps(),
		func() { w.closeStepByHand(w.polypod()) },
		func() {
			if w.hasCheckpoint(w.polypod()) {
				w.restoreFromBackup()
			}
		},
		func() {
			if anchor := w.pod(""); anchor != nil && w.hasCheckpoint(anchor) {
				spec := w.orphan()
				for range w.dice.IntN(10) {
					w.act()
				}
				w.create(spec, nil)
				// Were the anchor lost before it has been read, the counts would be too.
				w.runUntil(time.Hour, func() bool { return w.polypod().Annotations[v1alpha1.AnnotationCheckpoint] != "" })
			}
		},
	)
}

// closeStepByHand commits or aborts a PolyPod's open step at the agent.
func (w *world) closeStepByHand(p *kube.PolyPod) {
	if p == nil || p.Status.Node == "" || p.Status.Order == nil {
		return
	}
	n, id := w.node(p.Status.Node), p.Status.Order.ID+"."+p.Status.Anchor
	var err error
	if w.chance(0.5) {
		_, err = n.agent().CommitStep(ctx, &pb.CommitStepRequest{Ref: refTo(p.Name), Id: id})
	} else {
		_, err = n.agent().AbortStep(ctx, &pb.AbortStepRequest{Ref: refTo(p.Name), Id: id})
	}
	if err == nil {
		w.logf("step %s is closed at the agent", p.Status.Order.ID)
		w.tally["steps closed by hand"]++
		n.closedByHand = append(n.closedByHand, n.state(p.Name).GetUid())
	}
}

// play runs one schedule.
func (w *world) play() {
	w.create(w.randomSpec(), nil)
	if w.chance(0.8) {
		w.runUntil(time.Minute, func() bool { return w.is(v1alpha1.ConditionReady) })
	}
	// Each seed has only some of the mishaps, so that those meet each other more often.
	mishaps := slices.DeleteFunc(w.mishaps(), func(func()) bool { return w.chance(0.7) })
	w.faultRate, w.busyRate = pick(w, 0.01, 0.04, 0.1), pick(w, 0, 0.1, 0.4)
	if w.seed%10 == 0 {
		w.router.refusalRate = 0.5
	}
	w.setUsers(0, 4)
	for range 250 {
		switch {
		case w.broken != "":
			return
		case w.chance(0.015):
			w.randomEdit()
		case w.chance(0.03) && len(mishaps) > 0:
			pick(w, mishaps...)()
		case w.chance(0.03):
			w.repair(pick(w, w.nodes...))
		case w.chance(0.2) && w.polypod().Spec.Handover.Manual:
			w.answerHandover(true)
		case w.chance(w.faultRate / 2): // everyone is slow
			time.Sleep(time.Duration(w.dice.IntN(8)) * time.Second)
		default:
			w.step()
		}
	}
	w.settle()
}

func (w *world) endFaults() {
	w.logf("the faults end")
	w.faultRate, w.busyRate, w.router.refusalRate, w.exitTime = 0, 0, 0, 0
	for _, n := range w.nodes {
		w.repair(n)
		for _, pod := range last(w.pods) {
			n.Use(string(pod.UID), 0)
		}
	}
}

// settle ends the faults, and has a person follow the conditions' advice. Whatever
// went before, the spec must then be reached, or be said to be out of reach.
func (w *world) settle() {
	w.endFaults()
	w.edit("mend all", func(spec *v1alpha1.Spec) {
		spec.Paused = false
		for i, v := range spec.Versions {
			if isBroken(v) && w.mayRemoveVersions() { // it may have users by now
				spec.Versions[i] = newVersion("mended-"+v.Name, v.Users)
			} else if isBroken(v) {
				spec.Versions[i] = newVersion(v.Name, v.Users)
			}
		}
	})
	var quietSince time.Time
	settled := w.runUntil(30*time.Minute, func() bool {
		switch state := w.state(); {
		case state == v1alpha1.ReasonHandoverRefused:
			w.edit("try again", func(*v1alpha1.Spec) {})
		case state == v1alpha1.ReasonRunning, w.isOutOfReach() && w.polypod().Status.Order == nil:
			if quietSince.IsZero() {
				quietSince = time.Now()
			}
			return time.Since(quietSince) >= period
		case w.polypod().Spec.Handover.Manual, w.is(v1alpha1.ConditionStalled):
			w.answerHandover(true)
		}
		quietSince = time.Time{}
		return false
	})
	switch {
	case !settled:
		w.fail("recovery", "it does not settle: %+v", w.condition(v1alpha1.ConditionReady))
	case w.isOutOfReach():
		w.tally["out of reach"]++
	default:
		w.checkReached()
	}
}

func isBroken(v v1alpha1.Version) bool {
	return slices.ContainsFunc([]string{neverReady, exits, overflows}, func(image string) bool { return hasImage(v.Template, image) })
}

// isOutOfReach reports whether the status says so, and the planner agrees.
func (w *world) isOutOfReach() bool {
	p := w.polypod()
	if state := w.state(); state != v1alpha1.ReasonInfeasible && state != v1alpha1.ReasonInvalidSpec {
		return false
	}
	_, err := plan.Start(plan.OfPolyPod(&p.Spec))
	if len(p.Status.Versions) > 0 {
		_, err = plan.Next(plan.OfPolyPod(&p.Spec), p.Status.Accepted, countsOf(p))
	}
	return err != nil
}

// checkReached holds the spec against the router and the containers.
func (w *world) checkReached() {
	w.tally["reached"]++
	p, desired := w.polypod(), map[string]int64{}
	for _, v := range p.Spec.Versions {
		desired[v.Name] = v.Users
		pod := w.pod(v.Name)
		if pod == nil || !isReady(pod) {
			w.fail("truth", "it is Ready, and %s is not", v.Name)
			return
		}
		container, _ := w.node(pod.Spec.NodeName).Container(string(pod.UID))
		if want := v.Base.Memory.Value() + v.Users*v.PerUser.Memory.Value(); container.Limits.MemoryBytes < want {
			w.fail("truth", "it is Ready, and %s has %d bytes of %d", v.Name, container.Limits.MemoryBytes, want)
		}
	}
	if !sameCounts(desired, w.router.users) {
		w.fail("truth", "it is Ready, and the router has %v", w.router.users)
	}
}

func TestRandomSchedules(t *testing.T) {
	runSchedules(t, (*world).play, *schedules,
		"reached", "crashes", "lost calls", "races", "restores", "orphanings", "steps closed by hand",
		v1alpha1.EventStepCommitted, v1alpha1.EventStepAborted, v1alpha1.EventUsersSet, v1alpha1.EventRebuilding,
		v1alpha1.ReasonHandoverRefused,
	)
}
