package cgroup

import (
	"path"
	"strings"
	"testing"
)

func TestPlace(t *testing.T) {
	const slice = "/kubepods.slice/kubepods-pod1.slice"
	for _, c := range []struct{ parent, cgroupsPath, want string }{
		{"/kubepods/pod1", "/kubepods/burstable/pod2/abc", "/kubepods/pod1/private/abc"},
		{"/kubepods/pod1", "/kubepods/../../abc", "/kubepods/pod1/private/abc"},
		{slice, "kubepods-burstable-pod2.slice:cri-containerd:abc", slice + "/kubepods-pod1-private.slice/cri-containerd-abc.scope"},
		{"/kubepods/pod1", "/..", ""},
		{"/kubepods/pod1", "a.slice:cri-containerd:abc", ""},
		{slice, "/kubepods/pod2/abc", ""},
		{slice, "a.slice:cri-containerd:/../../abc", ""},
		{slice, "a.slice:abc", ""},
	} {
		placed, err := Tree{c.parent}.Place(c.cgroupsPath)
		if (err != nil) != (c.want == "") || err == nil && Locate(placed) != c.want {
			t.Errorf("%q under %s is placed at %q (%v), want %q", c.cgroupsPath, c.parent, Locate(placed), err, c.want)
		}
	}
}

func FuzzPlaceStaysInPrivate(f *testing.F) {
	for _, seed := range []string{"/a/b", "..", "a:b:c", "a:b:../../c", "a:../b:c", "a:b:c:d", ":", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cgroupsPath string) {
		for _, tree := range []Tree{{"/polypod/a_b"}, {"/polypod.slice/polypod-a.b.slice"}} {
			if placed, err := tree.Place(cgroupsPath); err == nil && path.Dir(Locate(placed)) != tree.Private() {
				t.Errorf("%q is placed at %q", cgroupsPath, Locate(placed))
			}
		}
	})
}

func TestStandaloneTreesAreSiblings(t *testing.T) {
	for _, root := range []string{"/polypod", "/polypod.slice"} {
		taken := map[string]bool{}
		for _, names := range [][2]string{{"a", "b-c"}, {"a-b", "c"}, {"a", "b"}, {"a", "b-private"}, {"memory", "max"}, {"a", "slice"}} {
			parent := StandaloneTree(root, names[0], names[1]).Parent
			// systemd derives a slice's place from its name alone.
			if isUnit(root) && path.Dir(Locate(path.Base(parent)+":x:y")) != parent || path.Dir(parent) != root || taken[parent] {
				t.Errorf("%v is at %s", names, parent)
			}
			taken[parent] = true
		}
	}
	longest := strings.Repeat("a", 63)
	if unit := path.Base(StandaloneTree("/polypod.slice", longest, longest).Private()); len(unit) > 255 {
		t.Errorf("systemd refuses a name of %d bytes", len(unit))
	}
}
