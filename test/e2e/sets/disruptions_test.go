//go:build e2e

package sets

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

var disruptions = []disruption{
	{name: "memory pressure from a Pod", prepare: (*round).leaveLittleMemory, strike: (*round).startGreedyPod},
	{
		name: "memory pressure from the node", kills: true, prepare: (*round).leaveLittleMemory, strike: (*round).useUpMemory,
		exceptions: bothSets, // a member goes first, before the node has its taint, and so its successor may start there too
	},
	{name: "disk pressure", kills: true, prepare: func(r *round) { r.node.LeaveDisk(r, spare) }, strike: func(r *round) {
		r.node.UseDisk(r, 2*spare)
		r.awaitVictimsEnded()
	}},
	{name: "preemption with a budget", prepare: (*round).startBatchPod, strike: (*round).preemptBesideBudgets},
	{name: "preemption", isCostly: true, strike: func(r *round) {
		r.preempt()
		r.awaitVictimsEnded()
	}},
	{name: "a NoExecute taint", isCostly: true, strike: func(r *round) {
		r.Kubectl(r, "taint", "node", r.node.Name, "maintenance:NoExecute")
		r.Cleanup(func() { r.Kubectl(r, "taint", "node", r.node.Name, "maintenance-") })
		r.awaitVictimsEnded()
	}},
	{name: "a deleted member", strike: func(r *round) {
		r.deleteVictims()
		r.awaitVictimsEnded()
	}},
	{name: "a deleted anchor", isCostly: true, strike: (*round).deleteAnchors},
	{name: "a drain", strike: func(r *round) {
		r.Cleanup(func() { r.Kubectl(r, "uncordon", r.node.Name) })
		drain(r.T, r.Cluster, r.node.Name)()
	}},
	{name: "a reboot", kills: true, strike: (*round).reboot, exceptions: bothSets}, // a replica has up to three Pods to start
	{name: "a restart of containerd", strike: (*round).restartContainerd},
	{name: "a deleted namespace", strike: (*round).deleteNamespaces},
	{name: "the agent is away", strike: (*round).takeAgentAway},
	{
		name: "a deleted member with no agent", strike: (*round).deleteVictimsWithoutAgent,
		exceptions: []string{declaredSet}, // only the agent gives a member its size
	},
	{name: "the controller is away", strike: (*round).takeControllerAway},
	{
		name: "a deleted member with no controller", strike: (*round).deleteVictimsWithoutController,
		exceptions: bothSets, // only the controller replaces a set's Pods
	},
}

var bothSets = []string{measuredSet, declaredSet}

// agentAway is a label that keeps the agent off a node, and that the controller knows nothing of.
const agentAway = "example.com/agent-away"

func prepareForDisruptions(t *testing.T, c *kube.Cluster) {
	c.Kubectl(t, "create", "priorityclass", "urgent", "--value=1000")
	c.Kubectl(t, "patch", "daemonset/polypod", "--namespace", kube.System, "-p", `{"spec": {"template": {"spec": {"affinity": {
		"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
			{"matchExpressions": [{"key": "`+agentAway+`", "operator": "DoesNotExist"}]}]}}}}}}}`)
	c.Kubectl(t, "rollout", "status", "daemonset/polypod", "--namespace", kube.System, "--timeout", lab.Patience.String())
}

// awaitEnded waits until a Pod has gone, or the kubelet has given it up.
func (r *round) awaitEnded(pod *corev1.Pod) {
	r.Helper()
	lab.Eventually(r, pod.Name+" has ended", func() error {
		var now corev1.Pod
		if err := r.Client.Get(r.Context(), client.ObjectKeyFromObject(pod), &now); err != nil {
			return client.IgnoreNotFound(err)
		} else if now.Status.Phase != corev1.PodFailed && now.Status.Phase != corev1.PodSucceeded {
			return fmt.Errorf("it is %s", now.Status.Phase)
		}
		return nil
	})
}

func (r *round) awaitVictimsEnded() {
	r.each(func(c *contender) {
		for _, pod := range c.victims {
			r.awaitEnded(&pod)
		}
	})
}

func (r *round) deleteAll(pods []corev1.Pod) {
	for _, pod := range pods {
		lab.Check(r, r.Client.Delete(r.Context(), &pod))
	}
}

func (r *round) deleteVictims() { r.each(func(c *contender) { r.deleteAll(c.victims) }) }

// deleteAnchors deletes a Deployment's own Pods.
func (r *round) deleteAnchors() {
	r.each(func(c *contender) {
		pods := c.victims
		if c.way != deployment {
			pods = slices.DeleteFunc(c.pods(r.T, v1alpha1.LabelRole, v1alpha1.RoleAnchor), r.isElsewhere)
		}
		r.deleteAll(pods)
	})
	r.awaitVictimsEnded()
}

func (r *round) isElsewhere(pod corev1.Pod) bool { return pod.Spec.NodeName != r.node.Name }

// startNeighbor starts a Pod on the node, with some more fields of its spec and of its container.
func (r *round) startNeighbor(name, pod, container string) *corev1.Pod {
	namespace := r.Namespace(r, r.id+"-"+name)
	r.Apply(r, namespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s},
  spec: {nodeSelector: {kubernetes.io/hostname: %s}, containers: [{name: main, image: %q, args: [":8080"], %s}], %s}}`,
		name, r.node.Name, lab.WorkloadImage, container, pod))
	return kube.Get[corev1.Pod](r, r.Cluster, namespace, name)
}

// spare is what a node has left before it comes under pressure. It is enough for all the contenders.
const spare = 1 << 30

func (r *round) leaveLittleMemory() { r.node.LeaveMemory(r, spare) }

// useUpMemory takes so much that evicting some of the contenders does not end the pressure.
func (r *round) useUpMemory() {
	r.node.UseMemory(r, spare+spare/2)
	r.awaitVictimsEnded()
}

// startGreedyPod starts one that uses more than it requests. Its priority would have any other such Pod evicted first.
func (r *round) startGreedyPod() {
	greedy := r.startNeighbor("greedy", "priorityClassName: urgent", "")
	greedy = kube.Await(r, r.Cluster, greedy.Namespace, greedy.Name, "is Ready", kube.Ready)
	r.node.AwaitStatistics(r, greedy) // until then the kubelet takes it to use nothing
	lab.Eventually(r, "it takes the memory", func() error {
		_, err := lab.Get(fmt.Sprintf("http://%s:8080/anon?mib=%d", greedy.Status.PodIP, spare>>20))
		if isEvicted(kube.Get[corev1.Pod](r, r.Cluster, greedy.Namespace, greedy.Name)) {
			return nil // the pressure begins before it has taken all, so it may never answer
		}
		return err
	})
	kube.Await(r, r.Cluster, greedy.Namespace, greedy.Name, "has been evicted", isEvicted)
}

// isEvicted looks at the conditions, as a Pod that exits with 0 when it is evicted has no reason in its status.
func isEvicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == corev1.PodReasonTerminationByKubelet
	})
}

func requesting(milliCPU int64) string {
	return fmt.Sprintf("resources: {requests: {cpu: %dm}}", milliCPU)
}

// cpuBeside returns what the node has beside PolyPod's own Pods.
func (r *round) cpuBeside() int64 {
	all := kube.Get[corev1.Node](r, r.Cluster, "", r.node.Name).Status.Allocatable
	return all.Cpu().MilliValue() - kube.Reserved(r.AgentPod(r, r.node)).MilliCPU
}

// startBatchPod starts one that has no PodDisruptionBudget. Among equals, the scheduler would preempt the contenders, as they start later.
func (r *round) startBatchPod() {
	batch := r.startNeighbor("batch", "", requesting(r.cpuBeside()/2))
	kube.Await(r, r.Cluster, batch.Namespace, batch.Name, "is Ready", kube.Ready)
}

// preempt starts a Pod that needs all of the node.
func (r *round) preempt() {
	r.startNeighbor("urgent", "priorityClassName: urgent", requesting(r.cpuBeside()))
}

// preemptBesideBudgets starts a Pod that needs the room of either the contenders or the batch Pod.
func (r *round) preemptBesideBudgets() {
	r.each(func(c *contender) {
		limit := map[int]string{1: "maxUnavailable: 0", 2: "minAvailable: 100%"}[c.replicas]
		if c.way == deployment && r.isReleasing { // its surge Pod counts as one to spare
			limit = fmt.Sprint("minAvailable: ", c.wanted)
		}
		c.Apply(r, c.ns(), `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: hello},
  spec: {selector: {matchLabels: {app: hello}}, `+limit+`}}`)
	})
	r.each(func(c *contender) {
		lab.Eventually(r, c.ns()+" is protected", func() error {
			var budgets policyv1.PodDisruptionBudgetList
			lab.Check(r, r.Client.List(r.Context(), &budgets, client.InNamespace(c.ns())))
			counted := slices.DeleteFunc(budgets.Items, func(b policyv1.PodDisruptionBudget) bool { return b.Status.DesiredHealthy == 0 })
			if len(counted) < 2 && (c.way != deployment || len(counted) < 1) {
				return fmt.Errorf("%d budgets ask for a healthy Pod", len(counted))
			}
			return nil
		})
	})
	urgent := r.startNeighbor("urgent", "priorityClassName: urgent", requesting(r.cpuBeside()/2))
	kube.Await(r, r.Cluster, urgent.Namespace, urgent.Name, "is Ready", kube.Ready)
}

func (r *round) reboot() {
	r.node.PowerOff()
	r.node.PowerOn()
	r.each(func(c *contender) {
		for _, victim := range c.victims {
			lab.Eventually(r, victim.Name+" runs again, or has been replaced", func() error {
				err := r.Client.Get(r.Context(), client.ObjectKeyFromObject(&victim), &victim)
				if err == nil && (mainStatus(&victim).RestartCount == 0 || !kube.Ready(&victim)) {
					return errors.New("it does not")
				}
				return client.IgnoreNotFound(err)
			})
		}
	})
	// A member that has started before the agent is replaced, which must cost nothing more.
	r.AwaitAgent(r, r.node)
	for _, c := range r.sets() {
		lab.Eventually(r, "the members of "+c.ns()+" are placed", func() error {
			placed := c.kubectl(r.T, "get", "polypods", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Placed")].status}`)
			if placed != strings.TrimSpace(strings.Repeat("True ", c.replicas)) {
				return fmt.Errorf("whether they are is %s", placed)
			}
			return nil
		})
	}
}

func (r *round) restartContainerd() {
	r.node.Containerd.Stop(syscall.SIGTERM)
	r.node.StartContainerd()
	r.AwaitAgent(r, r.node)
	witness := r.startNeighbor("witness", "", "")
	kube.Await(r, r.Cluster, witness.Namespace, witness.Name, "is Ready", kube.Ready)
}

// deleteNamespaces takes the time until each has gone for its time to recover.
func (r *round) deleteNamespaces() {
	began, left := time.Now(), slices.Clone(r.contenders)
	r.each(func(c *contender) {
		c.traffic.Stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.traffic, c.wanted, c.downFrom = nil, 0, began
		lab.Check(r, r.Client.Delete(r.Context(), kube.Get[corev1.Namespace](r, r.Cluster, "", c.ns())))
	})
	lab.Eventually(r, "the namespaces have gone", func() error {
		left = slices.DeleteFunc(left, func(c *contender) bool {
			c.downUntil = time.Now()
			return r.Client.Get(r.Context(), client.ObjectKey{Name: c.ns()}, &corev1.Namespace{}) != nil
		})
		if len(left) > 0 {
			return fmt.Errorf("%s has not", left[0].ns())
		}
		return nil
	})
}

func (r *round) withoutAgent(meanwhile func()) {
	agent := r.AgentPod(r, r.node)
	r.Kubectl(r, "label", "node", r.node.Name, agentAway+"=true")
	defer r.AwaitAgent(r, r.node)
	defer r.Kubectl(r, "label", "node", r.node.Name, agentAway+"-")
	r.AwaitGone(r, agent)
	meanwhile()
}

// takeAgentAway does so until every replica on the node says that it is.
func (r *round) takeAgentAway() {
	r.withoutAgent(func() {
		for _, c := range r.sets() {
			c.kubectl(r.T, "wait", "polypods", "--field-selector=status.node="+r.node.Name,
				"--for=condition=Anchored=Unknown", "--timeout", lab.Patience.String())
		}
	})
}

func (r *round) deleteVictimsWithoutAgent() {
	r.withoutAgent(func() {
		r.deleteVictims()
		r.awaitVictimsEnded()
	})
}

func (r *round) withoutController(meanwhile func()) {
	scale := func(replicas string) {
		r.Kubectl(r, "scale", "deployment/polypod-controller", "--namespace", kube.System, "--replicas", replicas)
	}
	controllers := r.Controllers(r)
	scale("0")
	defer scale("2")
	for _, pod := range controllers {
		r.AwaitGone(r, &pod)
	}
	meanwhile()
}

// wantUntrusted waits until "polypod status --watch", with a namespace's own rights, fails for each set and says why.
func (r *round) wantUntrusted(phrase string) {
	for _, c := range r.sets() {
		editor := r.EditorOf(r, c.ns())
		lab.Eventually(r, fmt.Sprintf("the status of %s says %q", c.ns(), phrase), func() error {
			watch := r.Command(lab.Bin("polypod"), "status", "hello", "--watch", "--timeout=500ms", "--kubeconfig", editor)
			if out, err := watch.CombinedOutput(); err == nil || !strings.Contains(string(out), phrase) {
				return fmt.Errorf("it ends with %v, and prints: %s", err, out)
			}
			return nil
		})
	}
}

// takeControllerAway does so until the CLI says that it is.
func (r *round) takeControllerAway() {
	r.withoutController(func() { r.wantUntrusted("controller is away") })
}

func (r *round) deleteVictimsWithoutController() {
	r.withoutController(func() {
		r.deleteVictims()
		if r.awaitVictimsEnded(); !r.isReleasing {
			r.wantUntrusted("has no running Pod")
		}
	})
}
