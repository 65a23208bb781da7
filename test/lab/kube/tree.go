package kube

import (
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/polypod/polypod/internal/labels"
	"github.com/polypod/polypod/test/lab"
)

// This file finds a PolyPod on a node without asking the agent.

// Container is a running container of a Pod with a PolyPod's label.
type Container struct {
	ID, Name, Pod, PodUID string
	// Version is empty in an anchor.
	Version string
}

// Containers returns a PolyPod's running containers, sidecars too, by id.
func (n *Node) Containers(namespace, polypod string) (all []Container, err error) {
	ctx := context.Background()
	pods, err := n.cri.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{Filter: &runtimeapi.PodSandboxFilter{
		LabelSelector: map[string]string{labels.Name: polypod, "io.kubernetes.pod.namespace": namespace},
	}})
	if err != nil {
		return nil, err
	}
	running, err := n.cri.ListContainers(ctx, &runtimeapi.ListContainersRequest{Filter: &runtimeapi.ContainerFilter{
		State: &runtimeapi.ContainerStateValue{State: runtimeapi.ContainerState_CONTAINER_RUNNING},
	}})
	for _, c := range running.GetContainers() {
		for _, pod := range pods.GetItems() {
			if pod.GetId() == c.GetPodSandboxId() {
				meta := pod.GetMetadata()
				version := pod.GetLabels()[labels.Version]
				all = append(all, Container{c.GetId(), c.GetMetadata().GetName(), meta.GetName(), meta.GetUid(), version})
			}
		}
	}
	slices.SortFunc(all, func(a, b Container) int { return strings.Compare(a.ID, b.ID) })
	return all, err
}

// PodCgroup returns the cgroup that the kubelet makes for a Pod, outside the VM.
func (n *Node) PodCgroup(pod *corev1.Pod) string {
	class := strings.TrimPrefix(strings.ToLower(string(pod.Status.QOSClass)), "guaranteed")
	return n.Cgroup(path.Join("/kubepods", class, "pod"+string(pod.UID)))
}

// Private returns the cgroup that holds the members of a Guaranteed anchor.
func (n *Node) Private(anchorUID string) string {
	if lab.InVM() {
		uid := strings.ReplaceAll(anchorUID, "-", "_")
		return fmt.Sprintf("/kubepods.slice/kubepods-pod%[1]s.slice/kubepods-pod%[1]s-private.slice", uid)
	}
	return n.Cgroup("/kubepods/pod" + anchorUID + "/private")
}

// Tree is the limits in a PolyPod's cgroups.
type Tree struct {
	Anchor        lab.Size
	PrivateMemory int64
	// Members are the running containers in private, by version.
	Members map[string]lab.Size
}

// Placement is where a Tree is.
type Placement struct {
	Private string
	// Cgroups are the members', by version.
	Cgroups map[string]string
}

func (n *Node) readTree(namespace, polypod string) (Tree, Placement, error) {
	tree, at := Tree{Members: map[string]lab.Size{}}, Placement{Cgroups: map[string]string{}}
	containers, err := n.Containers(namespace, polypod)
	anchors := slices.DeleteFunc(slices.Clone(containers), func(c Container) bool { return c.Version != "" })
	if err != nil || len(anchors) != 1 {
		return tree, at, fmt.Errorf("%d anchors are running (%w)", len(anchors), err)
	}
	at.Private = n.Private(anchors[0].PodUID)
	private, err := lab.ReadSize(at.Private)
	if err != nil {
		return tree, at, err
	}
	tree.PrivateMemory = private.MemoryBytes
	for _, group := range lab.Children(at.Private) {
		i := slices.IndexFunc(containers, func(c Container) bool { return strings.Contains(group, c.ID) })
		if i < 0 || at.Cgroups[containers[i].Version] != "" {
			return tree, at, fmt.Errorf("%s is not the one running container of a version", group)
		}
		at.Cgroups[containers[i].Version] = group
		if tree.Members[containers[i].Version], err = lab.ReadSize(group); err != nil {
			return tree, at, err
		}
	}
	tree.Anchor, err = lab.ReadSize(path.Dir(at.Private))
	return tree, at, err
}

// MemberCgroup returns the cgroup of a version's running container.
func (n *Node) MemberCgroup(t lab.T, namespace, polypod, version string) string {
	t.Helper()
	_, at, err := n.readTree(namespace, polypod)
	lab.Check(t, err)
	if at.Cgroups[version] == "" {
		t.Fatalf("%s has no container of %s", at.Private, version)
	}
	return at.Cgroups[version]
}

// AwaitTree waits until a PolyPod has one anchor, with just this tree beneath it.
func (n *Node) AwaitTree(t lab.T, namespace, polypod string, want Tree) (at Placement) {
	t.Helper()
	lab.Eventually(t, fmt.Sprintf("%s has the tree %v", polypod, want), func() (err error) {
		var got Tree
		if got, at, err = n.readTree(namespace, polypod); err == nil && !reflect.DeepEqual(got, want) {
			err = fmt.Errorf("it has %v", got)
		}
		return err
	})
	return at
}

// ShopRoom is what the members of examples/shop.yaml may hold.
var ShopRoom = lab.Size{MilliCPU: 1750, MemoryBytes: 960 << 20}

// ShopTree returns the tree of examples/shop.yaml with the given users.
func ShopTree(users map[string]int64) Tree {
	const mib = 1 << 20
	tree := Tree{Anchor: lab.Size{MilliCPU: 1760, MemoryBytes: 1056 * mib}, PrivateMemory: 960 * mib, Members: map[string]lab.Size{}}
	for version, n := range users {
		tree.Members[version] = lab.Size{MilliCPU: 10 + 90*n, MemoryBytes: (16 + 24*n) * mib}
	}
	return tree
}

// WantSmoothMigration stops a client of the shop and a witness of its members,
// which must have seen no failed request, no OOM kill and no more held than
// there is room for.
func WantSmoothMigration(t lab.T, load *lab.Load, witness *lab.Witness, room lab.Size) {
	t.Helper()
	load.Stop()
	witness.Stop()
	report := fmt.Sprintf("%d of %d requests failed, %d OOM kills, and a peak of %v of %v",
		load.Failed, load.Sent, witness.OOMKills(), witness.Peak, room)
	if load.Failed > 0 || load.Sent == 0 || witness.OOMKills() > 0 || witness.Peak == (lab.Size{}) || !witness.Peak.Within(room) {
		t.Fatalf("%s; the first failure: %v", report, load.FirstError)
	}
	t.Logf("%s", report)
}
