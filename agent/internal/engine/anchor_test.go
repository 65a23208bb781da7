package engine

import (
	"errors"
	"slices"
	"testing"

	"github.com/polypod/polypod/cri"
)

// anchorCgroups has the anchors' processes in every cgroup.
type anchorCgroups struct{ Cgroups }

func (anchorCgroups) Procs(string) ([]int, error) { return []int{1, 2}, nil }

func TestAnchorOutlastsAMemberThatCannotBeInspected(t *testing.T) {
	var released []int
	e := &Engine{cfg: Config{Cgroups: anchorCgroups{}, ReleaseAnchor: func(pid int) { released = append(released, pid) }}}
	e.releaseOrphans(&listing{
		containers: []cri.Container{
			{Namespace: "a", PolyPod: "shop", Anchor: true, Running: true, PID: 1, CgroupsPath: "/a/anchor"},
			{Namespace: "b", PolyPod: "shop", Anchor: true, Running: true, PID: 2, CgroupsPath: "/b/anchor"},
		},
		incomplete: map[key]error{{"a", "shop"}: errors.New("the shim is broken")},
	})
	if !slices.Equal(released, []int{2}) {
		t.Errorf("released %v", released)
	}
}
