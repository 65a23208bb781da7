package kube

import (
	"context"
	"errors"
	"net"
	"slices"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/test/lab"
)

// AgentPod returns PolyPod's Pod on a node.
func (c *Cluster) AgentPod(t lab.T, node *Node) (pod *corev1.Pod) {
	t.Helper()
	lab.Eventually(t, node.Name+" has an agent's Pod", func() error {
		pods := c.Pods(t, System, map[string]string{"app.kubernetes.io/component": "agent"})
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name && pod.DeletionTimestamp == nil })
		if i < 0 {
			return errors.New("it has none")
		}
		pod = &pods[i]
		return nil
	})
	return pod
}

// AwaitAgent waits until a node's agent is Ready, and so is registered with NRI.
func (c *Cluster) AwaitAgent(t lab.T, node *Node) {
	t.Helper()
	Await(t, c, System, c.AgentPod(t, node).Name, "is Ready", Ready)
}

// RestartAgent deletes PolyPod's Pod on a node, and waits until the next one's agent answers.
func (c *Cluster) RestartAgent(t lab.T, node *Node) {
	t.Helper()
	old := c.AgentPod(t, node)
	lab.Check(t, c.Client.Delete(context.Background(), old))
	c.AwaitGone(t, old)
	agent := node.Agent(t)
	lab.Eventually(t, "the next agent answers", func() error {
		_, err := agent.API.List(lab.Context(t), &pb.ListRequest{})
		return err
	})
}

// AgentPID returns the process id of the node's agent, as the lab sees it.
func (n *Node) AgentPID(t lab.T) (pid int) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: n.AgentSocket()})
	lab.Check(t, err)
	defer conn.Close()
	file, err := conn.File()
	lab.Check(t, err)
	defer file.Close()
	peer, err := unix.GetsockoptUcred(int(file.Fd()), unix.SOL_SOCKET, unix.SO_PEERCRED)
	lab.Check(t, err)
	return int(peer.Pid)
}

// Doctor returns what "polypod doctor" prints in the agent's container, whatever its verdict.
func (c *Cluster) Doctor(t lab.T, node *Node) string {
	out, _ := c.Command("kubectl", "exec", "--namespace", System, c.AgentPod(t, node).Name, "--", "polypod", "doctor").CombinedOutput()
	return string(out)
}

// HasStarted returns a condition that holds once a Pod's first container runs, or has run.
func HasStarted(c *Cluster, pod *corev1.Pod) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		err := c.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return err == nil && len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Waiting == nil, err
	}
}
