//go:build e2e

package sets

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// These tests restart the agent while some container is being stopped. A registration with NRI
// then freezes containerd until that container has exited.

// promptStart is how long an ordinary Pod may take to start. A frozen node takes minutes.
const promptStart = 10 * time.Second

// withoutReports has the agent register at once, as it does about a stop that it is not told of.
const withoutReports = "agent.extraArgs={--stop-wait=0}"

func TestNodeKeepsWorking(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft")
	c := kube.Start(t, 1, kube.Images())
	c.Install(t, "controller.replicas=1")
	t.Run("slow-stop", func(t *testing.T) { testSlowStop(t, c) })
	t.Run("ending-replica", func(t *testing.T) { testEndingReplica(t, newPlainSet(t, c, "ending").open(t)).WantGraceful(t) })

	c.Install(t, "controller.replicas=1", withoutReports)
	t.Run("ending-replica-unreported", func(t *testing.T) {
		testEndingReplica(t, newPlainSet(t, c, "unreported").open(t)).WantGraceful(t)
	})
	t.Run("freeze-is-named", func(t *testing.T) { testFreezeIsNamed(t, c) })
}

// newPlainSet returns a set of one replica and one Service, with the default preStop hook.
func newPlainSet(t *testing.T, c *kube.Cluster, namespace string) *set {
	s := newSet(t, c, namespace)
	s.Spec.Replicas, s.Spec.Handover.Route, s.Spec.Budget.CPU, s.Spec.PreStopSeconds = new(int32(1)), nil, oneStepCPU, nil
	return s
}

// workloadPod returns an ordinary Pod for a node, which runs test/workload.
func workloadPod(namespace, node string, args ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "ordinary-"},
		Spec: corev1.PodSpec{
			NodeName: node, RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
			Containers: []corev1.Container{{Name: "app", Image: lab.WorkloadImage, Args: args}},
		},
	}
}

// startOrdinaryPods starts one Pod after another on a node, until it is stopped. Each must start within a limit.
func startOrdinaryPods(t *testing.T, c *kube.Cluster, namespace, node string, limit time.Duration) (stop func()) {
	var (
		stopping = make(chan struct{})
		running  sync.WaitGroup
		took     []time.Duration
	)
	running.Go(func() {
		for {
			pod, start := workloadPod(namespace, node, "exit", "at once"), time.Now()
			err := c.Client.Create(t.Context(), pod)
			if err == nil {
				err = wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, limit, false, kube.HasStarted(c, pod))
			}
			if err != nil {
				t.Errorf("an ordinary Pod did not start on %s within %v: %v", node, limit, err)
				return
			}
			took = append(took, time.Since(start).Round(100*time.Millisecond))
			select {
			case <-stopping:
				t.Logf("ordinary Pods started on %s in %v", node, took)
				return
			case <-time.After(time.Second):
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopping)
		if running.Wait(); t.Failed() {
			t.FailNow()
		}
	})
	t.Cleanup(stop)
	return stop
}

// testEndingReplica deletes a set, and then its node's agent. It returns how the set's Pods end.
func testEndingReplica(t *testing.T, s *set) *kube.Ends {
	anchor, _ := s.servingPods(t)
	node := s.Node(anchor.Spec.NodeName)
	ends := s.WatchEnds(t, s.ns(), map[string]string{v1alpha1.LabelSet: s.Name})
	s.kubectl(t, "delete", "polypodset", s.Name)
	kube.Await(t, s.Cluster, s.ns(), anchor.Name, "is being deleted", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	s.RestartAgent(t, node)
	if pod := kube.Get[corev1.Pod](t, s.Cluster, s.ns(), anchor.Name); pod.Status.Phase != corev1.PodRunning {
		t.Fatalf("the anchor has ended before the agent was back")
	}

	stop := startOrdinaryPods(t, s.Cluster, s.ns(), node.Name, promptStart)
	lab.Eventually(t, "the anchor has gone, or a Pod has not started", func() error {
		if err := s.Client.Get(t.Context(), client.ObjectKeyFromObject(anchor), &corev1.Pod{}); err == nil && !t.Failed() {
			return errors.New("it is still there")
		}
		return nil
	})
	stop()
	s.AwaitAgent(t, node)
	return ends
}

// beginSlowStop deletes a Pod that will not exit until it is killed.
func beginSlowStop(t *testing.T, c *kube.Cluster, namespace string) *corev1.Pod {
	pod := workloadPod(namespace, c.Nodes[0].Name)
	pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "IGNORE_SIGTERM", Value: "true"}}
	pod.Spec.TerminationGracePeriodSeconds = new(int64(600))
	lab.Check(t, c.Client.Create(t.Context(), pod))
	pod = kube.Await(t, c, namespace, pod.Name, "is Ready", kube.Ready)
	lab.Check(t, c.Client.Delete(t.Context(), pod))
	lab.Eventually(t, "the Pod has had SIGTERM", func() error {
		return wantPhrase(c.Kubectl(t, "logs", pod.Name, "--namespace", namespace), "SIGTERM")
	})
	return pod
}

func wantPhrase(text, phrase string) error {
	if !strings.Contains(text, phrase) {
		return fmt.Errorf("%q is missing from:\n%s", phrase, text)
	}
	return nil
}

// testSlowStop has a stranger's Pod take long to exit. The members wait for it, and the node does not.
func testSlowStop(t *testing.T, c *kube.Cluster) {
	s, node := newPlainSet(t, c, "slow-stop"), c.Nodes[0]
	s.Spec.PreStopSeconds = new(int64(0))
	slow := beginSlowStop(t, c, s.ns())
	c.RestartAgent(t, node)
	startOrdinaryPods(t, c, s.ns(), node.Name, promptStart)()

	s.create(t)
	s.awaitState(t, v1alpha1.ReasonReplicaNotReady, "waits for a Pod on this node to stop")

	// The runtime goes on stopping a Pod that the API server no longer has.
	lab.Check(t, c.Client.Delete(t.Context(), slow, client.GracePeriodSeconds(0)))
	c.RestartAgent(t, node)
	startOrdinaryPods(t, c, s.ns(), node.Name, promptStart)()
	lab.Check(t, wantPhrase(c.Doctor(t, node), "PodStopping"))
	node.KillTask(t, slow)
	s.awaitSettled(t)
	if created := s.kubectl(t, "get", "events", "--field-selector=reason=ReplicaCreated", "-o", "name"); strings.Count(created, "\n") != 1 {
		t.Errorf("the replica had to be replaced:\n%s", created)
	}
}

// testFreezeIsNamed freezes the node on purpose, and follows doctor's remedy.
func testFreezeIsNamed(t *testing.T, c *kube.Cluster) {
	namespace, node := c.Namespace(t, "frozen"), c.Nodes[0]
	slow, agent := beginSlowStop(t, c, namespace), c.AgentPod(t, node)
	node.Kill(t, agent, "agent")
	lab.Eventually(t, "the agent's metrics show the freeze", func() error {
		metrics, err := lab.Get("http://" + agent.Status.PodIP + ":9470/metrics")
		if err == nil && !regexp.MustCompile(`\npolypod_runtime_frozen_seconds [1-9]`).MatchString(metrics) {
			return errors.New("they do not")
		}
		return err
	})
	lab.Check(t, wantPhrase(c.Doctor(t, node), "the runtime is frozen"))

	node.KillTask(t, slow)
	c.AwaitGone(t, slow)
	if report := c.Doctor(t, node); strings.Contains(report, "frozen") || !strings.Contains(report, "nri.sock") {
		t.Errorf("doctor says:\n%s", report)
	}
}
