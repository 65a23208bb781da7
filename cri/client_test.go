package cri

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/polypod/polypod/internal/labels"
)

// faultyRuntime has one Pod, whose containers' ids say how their inspection goes.
type faultyRuntime struct {
	runtimeapi.RuntimeServiceClient
}

func (faultyRuntime) ListPodSandbox(context.Context, *runtimeapi.ListPodSandboxRequest, ...grpc.CallOption) (*runtimeapi.ListPodSandboxResponse, error) {
	return &runtimeapi.ListPodSandboxResponse{Items: []*runtimeapi.PodSandbox{{Labels: map[string]string{labels.Name: "shop", labels.Version: "blue"}}}}, nil
}

func (faultyRuntime) ListContainers(context.Context, *runtimeapi.ListContainersRequest, ...grpc.CallOption) (*runtimeapi.ListContainersResponse, error) {
	resp := &runtimeapi.ListContainersResponse{}
	for _, id := range []string{"hangs", "fails", "garbled", "gone", "sound"} {
		resp.Containers = append(resp.Containers, &runtimeapi.Container{Id: id})
	}
	return resp, nil
}

func (faultyRuntime) ContainerStatus(ctx context.Context, req *runtimeapi.ContainerStatusRequest, _ ...grpc.CallOption) (*runtimeapi.ContainerStatusResponse, error) {
	info := `{"pid": 7, "runtimeSpec": {"linux": {"cgroupsPath": "/pod/app"}}}`
	switch req.GetContainerId() {
	case "hangs":
		<-ctx.Done()
	case "fails":
		return nil, status.Error(codes.Internal, "the shim is broken")
	case "gone":
		return nil, status.Error(codes.NotFound, "no such container")
	case "garbled":
		info = "{"
	}
	return &runtimeapi.ContainerStatusResponse{Info: map[string]string{"info": info}}, ctx.Err()
}

func TestListGoesOnPastWhatCannotBeInspected(t *testing.T) {
	c := &Client{runtime: faultyRuntime{}, inspectTimeout: time.Second, inspected: map[string]details{}}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	found, err := c.List(ctx, "")
	partial, ok := errors.AsType[*PartialListError](err)
	if !ok || len(found) != 1 || found[0].ID != "sound" || found[0].PID != 7 {
		t.Fatalf("got %+v, %v", found, err)
	}
	var failed []string
	for _, f := range partial.Failures {
		failed = append(failed, f.Container.PolyPod+"/"+f.Container.ID)
	}
	if fmt.Sprint(failed) != "[shop/hangs shop/fails shop/garbled]" || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v failed: %v", failed, err)
	}
}
