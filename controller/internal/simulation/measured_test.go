package simulation

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/podtemplate"
)

// This file has measured sets: what their members use, what their nodes have left, and what must hold of them.

var measuredSchedules = flag.Int("measured-schedules", 10, "how many random schedules of a measured set to run")

// usualMebibytes fit twice in what newMeasuredSpec requests. With tenants, a member takes perUserMebibytes for each user on top.
const usualMebibytes, perUserMebibytes = 40, 10

func requesting(milliCPU, mebibytes, limitMebibytes int64) corev1.ResourceRequirements {
	requests, limits := size(milliCPU, mebibytes), size(0, limitMebibytes)
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: requests.CPU, corev1.ResourceMemory: requests.Memory},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: limits.Memory},
	}
}

func measuredTemplate(image string, resources corev1.ResourceRequirements) *runtime.RawExtension {
	container := corev1.Container{Name: "app", Image: image, Ports: []corev1.ContainerPort{{ContainerPort: 8080}}, Resources: resources}
	raw, _ := json.Marshal(corev1.PodTemplateSpec{ // it cannot fail
		ObjectMeta: metav1.ObjectMeta{Labels: appLabels}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}},
	})
	template := &runtime.RawExtension{Raw: raw}
	podtemplate.Normalize([]v1alpha1.Version{{Template: template}})
	return template
}

func containerOf(template *runtime.RawExtension) corev1.Container {
	typed, _ := podtemplate.Decode(template.Raw) // the simulation's templates are valid
	return typed.Spec.Containers[0]
}

func newMeasuredSpec() v1alpha1.SetSpec {
	return v1alpha1.SetSpec{
		Replicas: new(int32(2)), ProgressDeadlineSeconds: 90, Template: measuredTemplate("first", requesting(100, 200, 400)),
	}
}

func isMeasuredIn(status v1alpha1.SetStatus) bool {
	return status.Accepted != nil && status.Accepted.Measured != nil
}

// isMeasured reports whether a Pod is of a measured replica.
func (w *world) isMeasured(pod *corev1.Pod) bool {
	p := named(last(w.polypods), pod.Labels[v1alpha1.LabelName])
	return p != nil && p.Spec.Measured != nil
}

// noteTemplates follows every write of a replica.
func (w *world) noteTemplates(p *kube.PolyPod) {
	for _, version := range p.Spec.Versions {
		if _, isKnown := w.ledger.measured[version.Name][p.Name]; version.IsMeasured() && !isKnown {
			w.noteMeasured(version.Name)
			w.ledger.measured[version.Name][p.Name] = containerOf(version.Template).Resources
		}
	}
}

func (w *world) noteMeasured(revision string) {
	if w.ledger.measured[revision] == nil {
		w.ledger.measured[revision] = map[string]corev1.ResourceRequirements{}
	}
}

// hasBeenMeasured reports whether a Pod's revision has been a measured one. Its users may then be counted in other units.
func (w *world) hasBeenMeasured(pod *corev1.Pod) bool {
	return w.ledger.measured[versionOf(pod)] != nil
}

// usageOf returns what a measured replica's Pod needs now. Its tenants take their memory a while after it has started.
func (w *world) usageOf(pod *corev1.Pod) int64 {
	if versionOf(pod) == "" {
		return 0
	}
	mebibytes := cmp.Or(w.usage[pod.Spec.Containers[0].Image], usualMebibytes)
	if since, runs := runningSince(pod); runs && time.Since(since) > 2*period && len(w.router.tenants) > 0 {
		mebibytes += perUserMebibytes * w.router.users[versionOf(pod)]
	}
	return mebibytes * mib
}

func plus(a, b cgroup.Limits) cgroup.Limits {
	return cgroup.Limits{MilliCPU: a.MilliCPU + b.MilliCPU, MemoryBytes: a.MemoryBytes + b.MemoryBytes}
}

// reserved returns what a node has granted to the Pods that pass a test.
func (w *world) reserved(counts func(*corev1.Pod) bool) (sum cgroup.Limits) {
	for _, pod := range last(w.pods) {
		if pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodFailed && counts(pod) {
			inForce, _ := objects.InForce(pod)
			if versionOf(pod) != "" {
				inForce = resourcesOf(pod)
			}
			sum = plus(sum, requestsOf(inForce))
		}
	}
	return sum
}

func (w *world) reservedBy(p *kube.PolyPod) cgroup.Limits {
	return w.reserved(func(pod *corev1.Pod) bool {
		return pod.Labels[v1alpha1.LabelName] == p.Name && pod.Annotations[objects.AnnotationAnchor] == p.Status.Anchor
	})
}

func (w *world) noteCapacities() {
	for _, n := range w.nodes {
		if !n.full {
			n.capacity = nil
		} else if n.capacity == nil {
			n.capacity = new(w.reserved(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == n.name }))
		}
	}
}

// hasRoomFor reports whether a node could grant a Pod what its spec asks for.
func (w *world) hasRoomFor(n *node, pod *corev1.Pod) bool {
	others := w.reserved(func(other *corev1.Pod) bool { return other.Spec.NodeName == n.name && other.Name != pod.Name })
	return covers(*cmp.Or(n.capacity, &cgroup.Limits{MilliCPU: 8000, MemoryBytes: 8 << 30}), plus(others, requestsOf(resourcesOf(pod))))
}

// checkMeasuredLimits follows every action. A member has its template's limits, in its own spec too unless the namespace has policies.
func (w *world) checkMeasuredLimits() {
	for _, pod := range last(w.pods) {
		if pod.Spec.NodeName == "" || versionOf(pod) == "" || !w.isMeasured(pod) {
			continue
		}
		container, runs := w.node(pod.Spec.NodeName).Container(string(pod.UID))
		want := limitsOf(w.ledger.measured[versionOf(pod)][pod.Labels[v1alpha1.LabelName]])
		isInSpec := askedOf(pod) == want || len(w.namespace.limitRanges) > 0
		if !isInSpec || runs && (container.Limits.MemoryBytes != want.MemoryBytes || container.Limits.MilliCPU > 0) {
			w.fail("limits", "%s asks for %+v and has %+v, and its template has %+v", pod.Name, askedOf(pod), container.Limits, want)
		}
	}
}

// canResize reports whether nothing would hold up a replica's anchor in giving up room.
func (w *world) canResize(p *kube.PolyPod) bool {
	anchor := named(last(w.pods), p.Status.Anchor)
	if anchor == nil || !isReady(anchor) || anchor.DeletionTimestamp != nil {
		return false
	}
	n := w.node(anchor.Spec.NodeName)
	return !n.isOld && !n.resizesHang && n.role != nil && !n.agentDown && p.Status.Replica.Resize == nil
}

// checkReservesNoMoreThanPods is for a controller that knows all that has happened.
func (w *world) checkReservesNoMoreThanPods(p *kube.PolyPod) {
	live, most := map[string]bool{}, cgroup.Limits{}
	for _, pod := range w.members(p.Name) {
		live[versionOf(pod)] = true
	}
	for _, version := range cmp.Or(p.Status.Accepted, &v1alpha1.Accepted{}).Versions {
		live[version.Name] = true
	}
	for revision := range live {
		most = plus(most, requestsOf(w.ledger.measured[revision][p.Name]))
	}
	for _, pod := range w.members(p.Name) {
		isInItsPlace := func(other *corev1.Pod) bool { return versionOf(other) == versionOf(pod) && other.Name != pod.Name }
		if pod.DeletionTimestamp != nil && slices.ContainsFunc(w.members(p.Name), isInItsPlace) {
			most = plus(most, requestsOf(w.ledger.measured[versionOf(pod)][p.Name]))
		}
	}
	if w.canResize(p) && !covers(most, w.reservedBy(p)) {
		w.fail("reserved", "%s reserves %+v, and the Pods of its revisions would %+v", p.Name, w.reservedBy(p), most)
	}
}

// checkStepHasRoom follows the write that lets a step's users move. A new revision may not have been measured
// yet, so each member counts with the least that any of them took as it started.
func (w *world) checkStepHasRoom() {
	for _, p := range w.replicas(v1alpha1.ReplicaServing) {
		members, least := int64(0), int64(math.MaxInt32)
		for _, pod := range w.members(p.Name) {
			if isReady(pod) && pod.DeletionTimestamp == nil && p.Spec.Measured != nil {
				atStart := cmp.Or(w.usage[pod.Spec.Containers[0].Image], usualMebibytes) * mib
				members, least = members+1, min(least, atStart, requestsOf(w.ledger.measured[versionOf(pod)][p.Name]).MemoryBytes)
			}
		}
		if reserved := w.reservedBy(p).MemoryBytes; members*least > reserved && !w.ledger.harmed && w.tally["changes of usage"] == 0 {
			w.fail("admitted", "users may move in %s, which has %dMi for %d members of %dMi", p.Name, reserved/mib, members, least/mib)
		}
	}
}

// checkBackAtRequests is for a set that has reached its spec.
func (w *world) checkBackAtRequests() {
	template := w.set().Spec.Template
	if template == nil {
		return
	}
	want, got, token := requestsOf(containerOf(template).Resources), cgroup.Limits{}, cgroup.Limits{MilliCPU: 1, MemoryBytes: 4 * mib}
	isBack := w.runUntil(5*time.Minute, func() bool {
		for _, p := range w.replicas(v1alpha1.ReplicaServing) {
			// Under a kubelet that cannot resize, a replica is not replaced for the sake of a token.
			got = w.reservedBy(p)
			if isOld := p.Status.Node != "" && w.node(p.Status.Node).isOld; got != want && (!isOld || !covers(plus(want, token), got)) {
				return false
			}
		}
		return true
	})
	if !isBack {
		w.fail("back", "a replica reserves %+v, and its template requests %+v", got, want)
	}
}

// defaultLimit has anchors cover their members.
var defaultLimit = corev1.LimitRangeItem{Default: requesting(0, 0, 512).Limits}

func (w *world) limitBy(item corev1.LimitRangeItem) {
	item.Type = corev1.LimitTypeContainer
	w.namespace.limitRanges = []corev1.LimitRange{{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}}}
}

func (w *world) editResources() {
	w.obstructResizes()
	resources := requesting(pick[int64](w, 50, 100, 200), pick[int64](w, 120, 200, 300), pick[int64](w, 300, 400))
	w.editSet(fmt.Sprintf("it requests %+v, up to %+v", requestsOf(resources), limitsOf(resources)), func(spec *v1alpha1.SetSpec) {
		spec.Template = measuredTemplate(containerOf(spec.Template).Image, resources)
	})
}

func (w *world) randomUsage() int64 { return pick[int64](w, 20, 40, 40, 80, 140, 250) }

// changeUsage proves the estimates wrong.
func (w *world) changeUsage() {
	image := pick(w, "first", "second")
	w.usage[image] = w.randomUsage()
	w.logf("the image %s takes %dMi", image, w.usage[image])
	w.tally["changes of usage"]++
}

// switchSizing makes a measured set a declared one with the same image, or the reverse.
func (w *world) switchSizing() {
	w.tally["changes of sizing"]++
	w.editSet("the other way of sizing", func(spec *v1alpha1.SetSpec) {
		if spec.Template == nil {
			spec.Template = measuredTemplate(containerOf(spec.Versions[0].Template).Image, requesting(100, 200, 400))
			spec.Versions, spec.Budget = nil, v1alpha1.Resources{}
			return
		}
		version := newSetVersion(v1alpha1.MeasuredVersion, 4)
		version.Template = setTemplate(containerOf(spec.Template).Image)
		spec.Template, spec.Versions, spec.Budget = nil, []v1alpha1.SetVersion{version}, size(2000, 600)
		if len(spec.Handover.RouteRefs) > 0 { // the API server would refuse them
			spec.Handover = v1alpha1.SetHandover{Route: newRoute(""), DrainSeconds: spec.Handover.DrainSeconds}
		}
	})
}

// playMeasured runs one schedule of a set that begins as a measured one.
func (w *world) playMeasured() {
	like, spec := w.randomSetSpec(), newMeasuredSpec()
	spec.Replicas, spec.ProgressDeadlineSeconds = like.Replicas, like.ProgressDeadlineSeconds
	spec.Handover, spec.Checks = like.Handover, like.Checks
	for _, tenant := range like.Tenants {
		tenant.Version = ""
		spec.Tenants = append(spec.Tenants, tenant)
	}
	w.usage["first"] = w.randomUsage()
	w.usage["second"] = pick(w, w.usage["first"], w.randomUsage())
	if w.seed%5 == 0 {
		w.limitBy(defaultLimit)
	}
	w.logf("it is measured, and its images take %v", w.usage)
	w.createUsersService()
	if w.seed%3 != 0 {
		w.playFrom(spec, w.switchSizing)
		return
	}
	if w.createUsersRoute(); w.seed%60 == 3 {
		w.playRoutePutBack()
		return
	}
	useRouteRefs(&spec)
	if w.users.putBackRate = pick(w, 0, 1.0, 4); w.users.putBackRate > 0 && spec.Checks != nil {
		spec.Checks.Seconds = 15 // a check that is shorter than the proxies' delay cannot be cut short
	}
	w.playFrom(spec, w.switchSizing, w.editUsersRoute, w.editUsersRoute, w.putRouteBack, func() {
		if w.set().Spec.Template != nil {
			w.editSet("routeRefs", useRouteRefs)
		}
	})
}

func TestRandomMeasuredSchedules(t *testing.T) {
	runSchedules(t, (*world).playMeasured, *measuredSchedules,
		"reached", "crashes", "lost calls", "races", "restores", "changes of usage", "changes of sizing", "steps of tenants",
		"steps of the one Service", "steps by a route", "anchors resized", "resizes deferred", "resizes over a quota",
		"steps by the user's route", "edits of a split route", "split routes put back",
	)
}
