package lab

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/internal/labels"
)

// PodSpec describes a Pod of one container, in the lab's network.
type PodSpec struct {
	Namespace, Name     string
	Labels, Annotations map[string]string
	// Image defaults to WorkloadImage, which is then given Address to serve at.
	Image   string
	Args    []string
	Address string
	// Resources are those that a kubelet would take from the Pod's spec.
	Resources *runtimeapi.LinuxContainerResources
}

// Member returns the spec of a member that runs test/workload.
func Member(polypod, version string) PodSpec {
	return PodSpec{Name: polypod + "-" + version, Labels: map[string]string{labels.Name: polypod, labels.Version: version}}
}

// Pod is a sandbox and its latest container. The lab stands in for the kubelet.
type Pod struct {
	PodSpec
	UID, SandboxID string
	// ContainerID, PID and Cgroup are those of the latest container to start.
	ContainerID, Cgroup string
	PID                 int

	r       *Runtime
	sandbox *runtimeapi.PodSandboxConfig
	attempt uint32
}

// Run starts a Pod, and waits until it answers if it has an Address.
func (r *Runtime) Run(spec PodSpec) *Pod {
	r.t.Helper()
	p := r.Sandbox(spec)
	Check(r.t, p.Start())
	return p
}

// Sandbox makes a Pod with no container yet.
func (r *Runtime) Sandbox(spec PodSpec) *Pod {
	r.t.Helper()
	if spec.Namespace = cmp.Or(spec.Namespace, "default"); spec.Image == "" {
		spec.Address = cmp.Or(spec.Address, Address())
		spec.Image, spec.Args = WorkloadImage, []string{spec.Address}
	}
	p := &Pod{PodSpec: spec, UID: strings.ToLower(rand.Text()), r: r}
	parent := "/pods/pod" + p.UID
	if InVM() {
		parent = "pods.slice"
	}
	p.sandbox = &runtimeapi.PodSandboxConfig{
		Metadata: &runtimeapi.PodSandboxMetadata{Namespace: spec.Namespace, Name: spec.Name, Uid: p.UID},
		Labels:   spec.Labels, Annotations: spec.Annotations, LogDirectory: TempDir(r.t),
		Linux: &runtimeapi.LinuxPodSandboxConfig{
			CgroupParent: parent, SecurityContext: &runtimeapi.LinuxSandboxSecurityContext{NamespaceOptions: namespaces},
		},
	}
	resp, err := r.CRI.RunPodSandbox(Context(r.t), &runtimeapi.RunPodSandboxRequest{Config: p.sandbox})
	Check(r.t, err)
	p.SandboxID = resp.GetPodSandboxId()
	return p
}

var namespaces = &runtimeapi.NamespaceOption{Network: runtimeapi.NamespaceMode_NODE, Pid: runtimeapi.NamespaceMode_CONTAINER}

// Start creates and starts the Pod's container, named "app".
func (p *Pod) Start() error {
	id, err := p.StartContainer("app", p.Args)
	if err != nil {
		return err
	}
	p.ContainerID = id
	p.PID, p.Cgroup = p.r.Inspect(id)
	if p.Address != "" {
		Eventually(p.r.t, p.Name+" answers", func() error {
			if status := p.Status(); status.GetState() != runtimeapi.ContainerState_CONTAINER_RUNNING {
				log, _ := os.ReadFile(status.GetLogPath()) // it is only a hint
				p.r.t.Fatalf("%s ended with code %d (%s): %s", p.Name, status.GetExitCode(), status.GetReason(), log)
			}
			_, err := Get("http://" + p.Address + "/healthz")
			return err
		})
	}
	return nil
}

// StartContainer creates and starts a container of the Pod's image.
func (p *Pod) StartContainer(name string, args []string) (id string, err error) {
	ctx := Context(p.r.t)
	p.attempt++
	resp, err := p.r.CRI.CreateContainer(ctx, &runtimeapi.CreateContainerRequest{
		PodSandboxId: p.SandboxID, SandboxConfig: p.sandbox,
		Config: &runtimeapi.ContainerConfig{
			Metadata: &runtimeapi.ContainerMetadata{Name: name, Attempt: p.attempt},
			Image:    &runtimeapi.ImageSpec{Image: p.Image}, Args: args, LogPath: fmt.Sprint(name, p.attempt, ".log"),
			Linux: &runtimeapi.LinuxContainerConfig{
				Resources: p.Resources, SecurityContext: &runtimeapi.LinuxContainerSecurityContext{NamespaceOptions: namespaces},
			},
		},
	})
	if err != nil {
		return "", err
	}
	_, err = p.r.CRI.StartContainer(ctx, &runtimeapi.StartContainerRequest{ContainerId: resp.GetContainerId()})
	return resp.GetContainerId(), err
}

// Inspect returns a container's first process and its cgroup.
func (r *Runtime) Inspect(id string) (pid int, group string) {
	r.t.Helper()
	resp, err := r.CRI.ContainerStatus(Context(r.t), &runtimeapi.ContainerStatusRequest{ContainerId: id, Verbose: true})
	Check(r.t, err)
	var info struct {
		PID         int
		RuntimeSpec struct{ Linux struct{ CgroupsPath string } }
	}
	Check(r.t, json.Unmarshal([]byte(resp.GetInfo()["info"]), &info))
	return info.PID, cgroup.Locate(info.RuntimeSpec.Linux.CgroupsPath)
}

// Status returns the runtime's view of the latest container.
func (p *Pod) Status() *runtimeapi.ContainerStatus {
	p.r.t.Helper()
	resp, err := p.r.CRI.ContainerStatus(Context(p.r.t), &runtimeapi.ContainerStatusRequest{ContainerId: p.ContainerID})
	Check(p.r.t, err)
	return resp.GetStatus()
}

// Undisturbed reports whether the container still runs, in its first process.
func (p *Pod) Undisturbed() bool {
	pid, _ := p.r.Inspect(p.ContainerID)
	return pid == p.PID && p.Status().GetState() == runtimeapi.ContainerState_CONTAINER_RUNNING
}

// Kill ends the container with no grace.
func (p *Pod) Kill() {
	p.r.t.Helper()
	_, err := p.r.CRI.StopContainer(Context(p.r.t), &runtimeapi.StopContainerRequest{ContainerId: p.ContainerID})
	Check(p.r.t, err)
}

// Remove kills and removes the whole Pod.
func (p *Pod) Remove() {
	p.r.t.Helper()
	_, err := p.r.CRI.RemovePodSandbox(Context(p.r.t), &runtimeapi.RemovePodSandboxRequest{PodSandboxId: p.SandboxID})
	Check(p.r.t, err)
}

// Tell has test/workload do something, as in Tell("/anon?mib=%d", 64).
func (p *Pod) Tell(format string, args ...any) {
	p.r.t.Helper()
	_, err := Get("http://" + p.Address + fmt.Sprintf(format, args...))
	Check(p.r.t, err)
}

// client bypasses any proxy, which the lab's network could not reach.
var client = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Get returns the body of a 200 response.
func Get(url string) (string, error) { return Request(http.MethodGet, url) }

// Request is Get with any method.
func Request(method, url string) (string, error) {
	req, err := http.NewRequest(method, url, nil)
	if err != nil {
		return "", err
	}
	return send(client, req)
}

func send(client *http.Client, req *http.Request) (string, error) {
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s for %s %s: %s", resp.Status, req.Method, req.URL, body)
	}
	return string(body), err
}
