package simulation

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/agent/agenttest"
	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
)

// This file is the kubelets and the garbage collector.

// The images that do not simply run.
const (
	// neverReady starts, and fails its probe.
	neverReady = "never-ready"
	// exits does so shortLife after each start.
	exits = "exits"
	// overflows has the kubelet evict its Pod shortLife after it starts.
	overflows = "overflows"
	// answers500 runs, and has bad metrics.
	answers500 = "answers-500"

	shortLife = 20 * time.Second
)

type node struct {
	*agenttest.Node
	name string
	// role is nil while the node role is down.
	role *process
	// down is a node with no power, and rejects one whose kubelet admits no new Pod.
	down, tainted, rejects, agentDown bool
	// Neither of these takes an anchor. Only the scheduler knows of the second.
	cordoned, full bool
	// capacity is what its Pods reserved when it became full.
	capacity *cgroup.Limits
	// resizesHang is set while its kubelet does nothing about a resize. One that isOld knows of none.
	resizesHang, isOld bool
	// sidecars, if set, is how many members it has room for.
	sidecars *int
	// deleted is one whose Node object has gone.
	deleted bool
	drainer drainer
	renewed time.Time
	// changed is set if the agent has yet to look at a change of its containers.
	changed bool
	// closedByHand has the UIDs of the agent's PolyPods in which a step was.
	closedByHand []string
	// watches are of each PolyPod that has been placed here.
	watches []*watch
}

// watch is what the role's watch of the agent last sent of a PolyPod.
type watch struct {
	name string
	sent *pb.PolyPod
}

func (n *node) agent() pb.AgentClient {
	return n.Client(func(call func() error) error { return call() })
}

func refTo(name string) *pb.Ref { return &pb.Ref{Namespace: key.Namespace, Name: name} }

// state returns one of the agent's PolyPods, or nil.
func (n *node) state(name string) *pb.PolyPod {
	resp, _ := n.agent().Get(ctx, &pb.GetRequest{Ref: refTo(name)}) // there may be none, or no agent
	return resp.GetPolypod()
}

// states returns them all.
func (n *node) states() (all []*pb.PolyPod) {
	for _, watch := range n.watches {
		if state := n.state(watch.name); state != nil {
			all = append(all, state)
		}
	}
	return all
}

func (n *node) watch(name string) {
	if !slices.ContainsFunc(n.watches, func(w *watch) bool { return w.name == name }) {
		n.watches = append(n.watches, &watch{name: name})
	}
}

// notify queues the role for each of the agent's PolyPods that has changed.
func (n *node) notify() {
	for _, watch := range n.watches {
		if now := n.state(watch.name); now != watch.sent {
			if n.role != nil && !proto.Equal(now, watch.sent) {
				n.role.polypods.add(watch.name)
			}
			watch.sent = now
		}
	}
}

func (w *world) node(name string) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.name == name })]
}

func versionOf(object client.Object) string { return object.GetLabels()[v1alpha1.LabelVersion] }

func condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return &pod.Status.Conditions[i]
	}
	return nil
}

func isReady(pod *corev1.Pod) bool {
	ready := condition(pod, corev1.PodReady)
	return ready != nil && ready.Status == corev1.ConditionTrue
}

// setReady is the kubelet's word on a Pod.
func setReady(pod *corev1.Pod, ready bool) {
	setCondition(pod, corev1.ContainersReady, ready)
	setCondition(pod, corev1.PodReady, ready)
}

func setCondition(pod *corev1.Pod, kind corev1.PodConditionType, holds bool) {
	state := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[holds]
	if was := condition(pod, kind); was == nil || was.Status != state {
		others := slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == kind || c.Type == corev1.PodScheduled
		})
		pod.Status.Conditions = append(others, corev1.PodCondition{Type: kind, Status: state, LastTransitionTime: now()})
	}
}

func runningSince(pod *corev1.Pod) (since time.Time, running bool) {
	if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 && statuses[0].State.Running != nil {
		return statuses[0].State.Running.StartedAt.Time, true
	}
	return since, false
}

// editPod stores a changed copy of a Pod.
func (w *world) editPod(pod *corev1.Pod, edit func(*corev1.Pod)) {
	pod = pod.DeepCopy()
	edit(pod)
	w.store(pod)
}

// kubernetesActions returns what Kubernetes could do now, to each object.
func (w *world) kubernetesActions() (actions []func()) {
	w.noteCapacities()
	for _, object := range w.objects() {
		if w.isGarbage(object) && object.GetDeletionTimestamp() == nil {
			actions = append(actions, func() { w.delete(object, nil) })
		} else if pod, isPod := object.(*corev1.Pod); isPod {
			if action := w.podAction(pod); action != nil {
				actions = append(actions, action)
			}
		}
	}
	for _, n := range w.nodes {
		if n.changed && !n.agentDown {
			actions = append(actions, func() { n.changed = false; n.Reconcile(ctx) })
		}
	}
	return actions
}

// isGarbage reports whether an object's owner has gone.
func (w *world) isGarbage(object client.Object) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	if s := w.set(); owner == nil || s != nil && s.UID == owner.UID {
		return false
	}
	return !slices.ContainsFunc(last(w.polypods), func(p *kube.PolyPod) bool { return p.UID == owner.UID })
}

// podAction returns the next thing that happens to a Pod, or nil.
func (w *world) podAction(pod *corev1.Pod) func() {
	if pod.Spec.NodeName == "" {
		return w.schedule(pod)
	}
	n := w.node(pod.Spec.NodeName)
	if n.down || pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil {
		return nil
	}
	container, runs := n.Container(string(pod.UID))
	since, wasRunning := runningSince(pod)
	switch image := pod.Spec.Containers[0].Image; {
	case w.evicting[pod.UID]:
		return func() { w.finishEviction(pod) }
	case pod.DeletionTimestamp != nil:
		// An anchor waits for the agent, and a shorter grace period does not reach it.
		if versionOf(pod) == "" && runs && (!container.Released || !w.isEmpty(pod)) || runs && w.isStillExiting(pod) {
			return nil
		}
		return func() { w.stop(pod); w.remove(pod) }
	case wasRunning && (!runs || image == exits && time.Since(since) >= shortLife):
		return func() { w.crash(pod) }
	case wasRunning && image == overflows && time.Since(since) >= shortLife:
		return func() { w.evict(pod, "Evicted") }
	case runs && !isReady(pod) && condition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue: // its node is back
		return func() { w.editPod(pod, func(pod *corev1.Pod) { setCondition(pod, corev1.PodReady, true) }) }
	case runs && container.UsedBytes < w.memoryNeeded(pod, container.Limits),
		runs && w.isMeasured(pod) && !w.keepsMemory && container.UsedBytes != w.usageOf(pod):
		return func() { n.Use(string(pod.UID), w.memoryNeeded(pod, container.Limits)) }
	case n.rejects && len(pod.Status.ContainerStatuses) == 0:
		return func() { w.evict(pod, "OutOfcpu") }
	case !runs && !time.Now().Before(w.nextStart[pod.UID]):
		return func() { w.start(n, pod) }
	case runs && versionOf(pod) == "":
		return w.resizeAction(n, pod)
	}
	return nil
}

// memoryNeeded returns the least that a Pod uses for the users that it has now.
func (w *world) memoryNeeded(pod *corev1.Pod, limits cgroup.Limits) int64 {
	if w.isMeasured(pod) {
		return w.usageOf(pod)
	} else if !w.keepsMemory {
		return 0
	}
	version := versionOf(pod)
	return min(limits.MemoryBytes, sizeFor(w.ledger.least[version], w.router.users[version]).MemoryBytes) / 10 * 9
}

// isEmpty reports whether none of an anchor's members runs.
func (w *world) isEmpty(anchor *corev1.Pod) bool {
	return !slices.ContainsFunc(last(w.pods), func(pod *corev1.Pod) bool {
		_, runs := w.node(anchor.Spec.NodeName).Container(string(pod.UID))
		return runs && pod != anchor && pod.Annotations[objects.AnnotationAnchor] == anchor.Name
	})
}

func (w *world) start(n *node, pod *corev1.Pod) {
	c := pod.Spec.Containers[0]
	err := n.Start(agenttest.Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID), PolyPod: pod.Labels[v1alpha1.LabelName], Version: versionOf(pod),
		Limits: askedOf(pod),
	})
	if w.isMeasured(pod) {
		n.Use(string(pod.UID), w.usageOf(pod))
	}
	n.changed, w.nextStart[pod.UID] = true, time.Now().Add(10*time.Second)
	if err != nil && len(pod.Status.ContainerStatuses) > 0 {
		return
	}
	w.editPod(pod, func(pod *corev1.Pod) {
		if len(pod.Status.ContainerStatuses) == 0 {
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: c.Name}}
		}
		status := &pod.Status.ContainerStatuses[0]
		status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now()}}
		if !n.isOld {
			status.Resources = c.Resources.DeepCopy()
		}
		if err != nil {
			status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerError"}}
		} else if status.LastTerminationState.Terminated != nil {
			status.RestartCount++
		}
		setReady(pod, err == nil && c.Image != neverReady && !w.sick[pod.Labels[v1alpha1.LabelName]])
	})
}

func (w *world) stop(pod *corev1.Pod) {
	n := w.node(pod.Spec.NodeName)
	n.Stop(string(pod.UID))
	n.changed = true
}

// crash ends a running Pod's container, which the kubelet starts again.
func (w *world) crash(pod *corev1.Pod) {
	w.harmPod(pod)
	w.stop(pod)
	w.nextStart[pod.UID] = time.Now().Add(10 * time.Second)
	w.editPod(pod, func(pod *corev1.Pod) {
		status := &pod.Status.ContainerStatuses[0]
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
			StartedAt: status.State.Running.StartedAt, FinishedAt: now(), ExitCode: 1, Reason: "Error",
		}
		status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		setReady(pod, false)
	})
}

// evict has the kubelet give a Pod up, for a fault of its own.
func (w *world) evict(pod *corev1.Pod, reason string) {
	w.harmPod(pod)
	w.stop(pod)
	w.editPod(pod, func(pod *corev1.Pod) {
		pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, reason, "by the kubelet"
		setReady(pod, false)
	})
}
