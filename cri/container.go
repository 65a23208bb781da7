// Package cri finds, places and resizes the containers of PolyPods.
//
// Discovery and resizing use the Container Runtime Interface. Placement uses
// the Node Resource Interface, because only a plugin can choose a container's
// cgroup. The package shows its callers anchors and managed containers, and
// nothing else that runs on the node.
package cri

import (
	"strings"
	"time"

	"github.com/polypod/polypod/internal/labels"
)

// Size is a container's limits. Zero is no limit.
//
// It has no CPU weight. The kubelet reports a weight as the Pod's request, and
// the scheduler would then count the budget twice.
type Size struct {
	MilliCPU    int64
	MemoryBytes int64
}

// period is the CPU period of every quota written, in microseconds.
const period = 100_000

func (s Size) quota() int64 { return s.MilliCPU * period / 1000 }

func sizeOf(quota int64, period uint64, memory int64) Size {
	s := Size{MemoryBytes: max(memory, 0)}
	if quota > 0 && period > 0 {
		s.MilliCPU = quota * 1000 / int64(period)
	}
	return s
}

// Container is an anchor's container or a member's managed one. Its names
// come from Pod labels and are not to be trusted.
type Container struct {
	ID, Name string

	Namespace, PodName, PodUID string
	PolyPod, Version           string
	Anchor                     bool
	// Waits is set if its Pod asks not to start without the agent.
	Waits bool

	Created time.Time
	// Running is false between creation and start.
	Running bool
	// PID is its first process, or 0.
	PID int
	// CgroupsPath is as in its OCI spec.
	CgroupsPath string
	// Size is what it starts with. Once it runs, read its cgroup.
	Size     Size
	OOMScore *int
	// Args and Env are its process's. Only Hooks.Starting is given them.
	Args, Env []string
}

// identify fills in what c's Pod says of it, and reports whether c is an
// anchor's or a managed container.
func (c *Container) identify(podLabels, podAnnotations map[string]string) bool {
	c.PolyPod, c.Version = podLabels[labels.Name], podLabels[labels.Version]
	c.Anchor = podLabels[labels.Role] == labels.RoleAnchor
	if c.PolyPod == "" || c.Anchor {
		return c.PolyPod != ""
	}
	for _, scope := range []string{"", "/pod", "/container." + c.Name} {
		if list, ok := podAnnotations[labels.RequiredPlugins+scope]; ok {
			c.Waits = namesPlugin(list)
		}
	}
	managed := podAnnotations[labels.Container]
	return c.Version != "" && (managed == "" || managed == c.Name)
}

// namesPlugin reports whether a YAML list of plain names includes the agent's.
func namesPlugin(list string) bool {
	for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune("[],\"' \t\r\n", r) }) {
		if name == labels.Plugin {
			return true
		}
	}
	return false
}
