package cri

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Follower tells when containers start and exit. NRI has events for both, but the runtime waits
// for each under a node-wide lock, for every container on the node, and drops a plugin that is late
// once. The Follower instead waits on each container's process, which holds nobody up.
type Follower struct {
	Client *Client
	// Started is called when a container runs that did not when it was given to Follow. Exited is
	// called when a container has ended, or its Pod has ended before it was created.
	Started, Exited func(Container)

	// followed has the ids of the containers that a goroutine waits for.
	followed sync.Map
}

// Follow follows a container in the background, until that exits or ctx ends. It returns at once,
// and does nothing if the container is being followed already.
func (f *Follower) Follow(ctx context.Context, c Container) {
	if _, isFollowed := f.followed.LoadOrStore(c.ID, true); isFollowed {
		return
	}
	go func() {
		defer f.followed.Delete(c.ID)
		f.follow(ctx, c)
	}()
}

// follow asks the runtime only while a change is due: before the start, and once the process has gone.
func (f *Follower) follow(ctx context.Context, c Container) {
	delays := &backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: 1.5, MaxInterval: time.Second}
	for hasWaited := false; ; {
		switch state, err := f.Client.state(ctx, c); {
		case err != nil: // the runtime may be restarting
		case state == runtimeapi.ContainerState_CONTAINER_EXITED:
			f.Exited(c)
			return
		case state == runtimeapi.ContainerState_CONTAINER_RUNNING && !hasWaited:
			if !c.Running {
				c.Running = true
				f.Started(c)
			}
			if d, err := f.Client.inspect(ctx, c.ID); err == nil {
				hasWaited = true
				_ = awaitExit(ctx, d.pid) // if the kernel cannot tell, the runtime is asked every second
				delays.Reset()
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delays.NextBackOff()):
		}
	}
}

// state takes a container that the runtime does not know for one that is being created, if it has
// never run and its Pod is alive.
func (c *Client) state(ctx context.Context, container Container) (runtimeapi.ContainerState, error) {
	ctx, cancel := context.WithTimeout(ctx, c.inspectTimeout)
	defer cancel()
	resp, err := c.runtime.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: container.ID})
	if status.Code(err) != codes.NotFound {
		return resp.GetStatus().GetState(), err
	}
	if container.Running || time.Since(container.Created) > CreationTimeout {
		return runtimeapi.ContainerState_CONTAINER_EXITED, nil
	}
	pods, err := c.runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{Filter: &runtimeapi.PodSandboxFilter{
		Id: container.SandboxID, State: &runtimeapi.PodSandboxStateValue{State: runtimeapi.PodSandboxState_SANDBOX_READY},
	}})
	if len(pods.GetItems()) == 0 {
		return runtimeapi.ContainerState_CONTAINER_EXITED, err
	}
	return runtimeapi.ContainerState_CONTAINER_CREATED, nil
}
