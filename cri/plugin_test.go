package cri

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/containerd/nri/pkg/api"

	"github.com/polypod/polypod/internal/labels"
)

// placeAll gives every container a place.
type placeAll struct{ Hooks }

func (placeAll) Create(Container) (*Placement, error) {
	return &Placement{CgroupsPath: "/pod/private/app", Size: Size{MilliCPU: 100, MemoryBytes: 64 << 20}}, nil
}

// With MemoryQoS the kubelet derives memory.high from a member's token request, which would stall
// its start. A container that has none must get none: on cgroup v1 the runtime refuses any such key.
func TestPlacingLiftsOnlyAThrottleThatIsSet(t *testing.T) {
	pod := &api.PodSandbox{Labels: map[string]string{labels.Name: "shop", labels.Version: "blue"}}
	for _, c := range []struct{ given, want map[string]string }{
		{map[string]string{"memory.high": "1048576", "memory.oom.group": "1"}, map[string]string{"memory.high": "max"}},
		{map[string]string{"memory.oom.group": "1"}, nil},
		{nil, nil},
	} {
		container := &api.Container{Name: "app", Linux: &api.LinuxContainer{Resources: &api.LinuxResources{Unified: c.given}}}
		adjust, _, err := (&plugin{hooks: placeAll{}}).CreateContainer(t.Context(), pod, container)
		if err != nil || adjust == nil {
			t.Fatalf("with %v it was not placed: %v", c.given, err)
		}
		if got := adjust.GetLinux().GetResources().GetUnified(); !maps.Equal(got, c.want) {
			t.Errorf("with %v the adjustment is %v, want %v", c.given, got, c.want)
		}
	}
}

// The runtime drops a plugin that is late for any event, and many containers may stop at once.
func TestPluginSubscribesToNoEventAfterAStart(t *testing.T) {
	var events []string
	for method := range reflect.TypeFor[*plugin]().Methods() {
		events = append(events, method.Name)
	}
	if want := []string{"CreateContainer", "StartContainer", "Synchronize"}; !slices.Equal(events, want) {
		t.Errorf("it subscribes to %v", events)
	}
}
