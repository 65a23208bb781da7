package cri

import (
	"context"
	"fmt"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// scriptedRuntime answers each question about its one container with the next state that it is sent.
type scriptedRuntime struct {
	runtimeapi.RuntimeServiceClient
	// states has nil for a container that it does not know.
	states   chan *runtimeapi.ContainerState
	pid      int
	podEnded atomic.Bool
}

func (r *scriptedRuntime) ContainerStatus(
	ctx context.Context, req *runtimeapi.ContainerStatusRequest, _ ...grpc.CallOption,
) (*runtimeapi.ContainerStatusResponse, error) {
	if req.GetVerbose() {
		info := fmt.Sprintf(`{"pid": %d, "runtimeSpec": {"linux": {"cgroupsPath": "/pod/app"}}}`, r.pid)
		return &runtimeapi.ContainerStatusResponse{Info: map[string]string{"info": info}}, nil
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case state := <-r.states:
		if state == nil {
			return nil, status.Error(codes.NotFound, "no such container")
		}
		return &runtimeapi.ContainerStatusResponse{Status: &runtimeapi.ContainerStatus{State: *state}}, nil
	}
}

func (r *scriptedRuntime) ListPodSandbox(
	context.Context, *runtimeapi.ListPodSandboxRequest, ...grpc.CallOption,
) (*runtimeapi.ListPodSandboxResponse, error) {
	if r.podEnded.Load() {
		return &runtimeapi.ListPodSandboxResponse{}, nil
	}
	return &runtimeapi.ListPodSandboxResponse{Items: []*runtimeapi.PodSandbox{{}}}, nil
}

// followNew follows a container from its creation, and returns what is told of it.
func followNew(t *testing.T, runtime *scriptedRuntime) (events chan string) {
	events = make(chan string, 4)
	f := &Follower{
		Client:  &Client{runtime: runtime, inspectTimeout: time.Hour, inspected: map[string]details{}},
		Started: func(Container) { events <- "started" }, Exited: func(Container) { events <- "exited" },
	}
	f.Follow(t.Context(), Container{ID: "app", Created: time.Now()})
	f.Follow(t.Context(), Container{ID: "app", Created: time.Now()})
	return events
}

func TestFollowerTellsOfAStartAndAnExit(t *testing.T) {
	process := exec.CommandContext(t.Context(), "sleep", "3600")
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	runtime := &scriptedRuntime{states: make(chan *runtimeapi.ContainerState), pid: process.Process.Pid}
	events := followNew(t, runtime)
	runtime.states <- nil
	runtime.states <- new(runtimeapi.ContainerState_CONTAINER_CREATED)
	runtime.states <- new(runtimeapi.ContainerState_CONTAINER_RUNNING)
	if got := <-events; got != "started" {
		t.Fatalf("it has %s", got)
	}
	select {
	case runtime.states <- new(runtimeapi.ContainerState_CONTAINER_RUNNING):
		t.Fatal("the runtime is asked about a process that still runs")
	case <-time.After(200 * time.Millisecond):
	}

	if err := process.Process.Kill(); err != nil || process.Wait() == nil {
		t.Fatalf("the process was not killed: %v", err)
	}
	runtime.states <- new(runtimeapi.ContainerState_CONTAINER_RUNNING) // the runtime learns of it later
	runtime.states <- new(runtimeapi.ContainerState_CONTAINER_EXITED)
	if got := <-events; got != "exited" {
		t.Errorf("it has %s", got)
	}
}

func TestFollowerGivesUpACreationWhosePodHasEnded(t *testing.T) {
	runtime := &scriptedRuntime{states: make(chan *runtimeapi.ContainerState, 1)}
	runtime.podEnded.Store(true)
	runtime.states <- nil
	if got := <-followNew(t, runtime); got != "exited" {
		t.Errorf("it has %s", got)
	}
}
