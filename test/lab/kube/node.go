package kube

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	agentclient "github.com/polypod/polypod/api/client"
	"github.com/polypod/polypod/test/lab"
)

const (
	runtimeSocket = "/run/containerd/containerd.sock"
	// StaticPods is where a node's kubelet looks for Pods to run.
	StaticPods = "/etc/kubernetes/manifests"
)

// Node is a machine with containerd and a kubelet, whose files and sockets are
// where a real node has them.
type Node struct {
	*lab.Machine
	IP                  string
	Containerd, Kubelet *lab.Daemon

	t   lab.T
	cri runtimeapi.RuntimeServiceClient
}

func nodeIP(index int) string { return fmt.Sprint("10.0.0.1", index) }

// StartAlone starts a node with no cluster. It runs static Pods on its own network.
func StartAlone(t lab.T, archives ...string) *Node {
	t.Helper()
	n := newNode(t, 0, archives)
	n.startKubelet()
	return n
}

// newNode starts a node's containerd. Node 0 is alone.
func newNode(t lab.T, index int, archives []string) *Node {
	t.Helper()
	n := &Node{Machine: lab.StartMachine(t, fmt.Sprint("node", index)), IP: "127.0.0.1", t: t}
	if index > 0 {
		n.IP = nodeIP(index)
	}
	n.configureContainerd(true)
	n.WriteFile("/etc/cni/lab/pods.conflist", fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "pods", "plugins": [
		{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.%d.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}`, index))
	n.Containerd = n.NewDaemon(lab.Bin("containerd"))
	n.StartContainerd()
	for _, archive := range append([]string{lab.Workload(t)}, archives...) {
		lab.Output(t, n.ImportImages(archive))
	}
	return n
}

func (n *Node) configureContainerd(validator bool) {
	n.WriteFile("/etc/containerd/config.toml", lab.ContainerdConfig{
		Root: "/var/lib/containerd", State: "/run/containerd", Socket: runtimeSocket, NRISocket: "/run/nri/nri.sock",
		Runc: lab.Bin("runc"), CNIBin: filepath.Dir(lab.Bin("ptp")), CNIConfig: "/etc/cni/lab", Validator: validator,
	}.String())
}

// TurnValidatorOff restarts containerd with its default, under which a member can start without the agent.
func (n *Node) TurnValidatorOff() {
	n.Containerd.Stop(syscall.SIGTERM)
	n.configureContainerd(false)
	n.StartContainerd()
}

// ImportImages returns the command that loads an archive of images.
func (n *Node) ImportImages(archive string) *exec.Cmd {
	return n.ctr("images", "import", "--local", archive)
}

func (n *Node) ctr(args ...string) *exec.Cmd {
	return exec.Command(lab.Bin("ctr"), append([]string{"--address", n.RuntimeSocket(), "--namespace", "k8s.io"}, args...)...)
}

// RuntimeSocket returns where the lab finds its containerd.
func (n *Node) RuntimeSocket() string { return n.Path(runtimeSocket) }

// AgentSocket returns where the lab finds its agent.
func (n *Node) AgentSocket() string { return n.Path(agentclient.DefaultSocket) }

// Agent returns a client of its agent, which is good until the node reboots.
func (n *Node) Agent(t lab.T) *lab.Agent { return lab.DialAgent(t, n.AgentSocket()) }

// StartContainerd starts it, and waits until it answers.
func (n *Node) StartContainerd() {
	n.Containerd.Start()
	n.cri = lab.DialCRI(n.t, n.RuntimeSocket())
	n.Containerd.Await("containerd answers", func() error { return lab.Answers(n.cri) })
}

func (n *Node) configureKubelet(evictionThreshold string) {
	driver := "cgroupfs"
	if lab.InVM() {
		driver = "systemd"
	}
	n.WriteFile("/var/lib/kubelet/config.yaml", fmt.Sprintf(`
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: %s
readOnlyPort: 10255
healthzPort: 0
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix://%s
cgroupDriver: %s
staticPodPath: %s
clusterDNS: [%s]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
makeIPTablesUtilChains: false
hairpinMode: none
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {%s}
crashLoopBackOff: {maxContainerRestartPeriod: 5s}
featureGates: {KubeletCrashLoopBackOffMax: true}
# Root may lack CAP_SYS_RESOURCE.
oomScoreAdj: 0
maxOpenFiles: 1024
`, n.IP, runtimeSocket, driver, StaticPods, dnsIP, evictionThreshold))
}

func (n *Node) startKubelet(flags ...string) {
	n.WriteFile(StaticPods+"/.keep", "")
	n.configureKubelet(usualThreshold)
	if len(flags) > 0 {
		flags = append(flags, "--node-ip", n.IP)
	}
	command := []string{lab.Bin("kubelet"), "--config", "/var/lib/kubelet/config.yaml", "--hostname-override", n.Name}
	n.Kubelet = n.NewDaemon(append(command, flags...)...)
	n.Kubelet.Start()
}

// RestartKubelet stops the kubelet and starts it again. Containers outlive it.
func (n *Node) RestartKubelet() {
	n.Kubelet.Stop(syscall.SIGTERM)
	n.Kubelet.Start()
}

// Kill ends a Pod's container at once, as kill -9 does. The kubelet restarts it.
func (n *Node) Kill(t lab.T, pod *corev1.Pod, container string) {
	t.Helper()
	i := slices.IndexFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == container })
	_, id, _ := strings.Cut(pod.Status.ContainerStatuses[i].ContainerID, "://")
	_, err := n.cri.StopContainer(lab.Context(t), &runtimeapi.StopContainerRequest{ContainerId: id})
	lab.Check(t, err)
}

// KillTask ends a Pod's first container without CRI, which works on a node that is frozen.
func (n *Node) KillTask(t lab.T, pod *corev1.Pod) {
	t.Helper()
	_, id, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	lab.Output(t, n.ctr("tasks", "kill", "--signal", "KILL", id))
}

// EndAllPods is as near to a reboot as the VM can come. The kubelet starts, and finds every sandbox and container ended.
func (n *Node) EndAllPods(t lab.T) {
	t.Helper()
	n.Kubelet.Stop(syscall.SIGTERM)
	pods, err := n.cri.ListPodSandbox(lab.Context(t), &runtimeapi.ListPodSandboxRequest{})
	lab.Check(t, err)
	for _, pod := range pods.GetItems() {
		_, err := n.cri.StopPodSandbox(lab.Context(t), &runtimeapi.StopPodSandboxRequest{PodSandboxId: pod.GetId()})
		lab.Check(t, err)
	}
	n.Kubelet.Start()
}

// PowerOff kills every process of the node at once, and keeps only its disk.
func (n *Node) PowerOff() { n.Reboot() }

// PowerOn starts containerd and the kubelet after PowerOff.
func (n *Node) PowerOn() {
	n.StartContainerd()
	n.Kubelet.Start()
}
