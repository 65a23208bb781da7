package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/test/lab"
)

// openFiles counts this process's descriptors whose path has some text.
func openFiles(t *testing.T, text string) (n int) {
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	lab.Check(t, err)
	for _, fd := range descriptors {
		if path, err := os.Readlink(fd); err == nil && strings.Contains(path, text) {
			n++
		}
	}
	return n
}

func TestFilesKeptOpenAreNeverStale(t *testing.T) {
	lab.Require(t)
	cgroups, err := cgroup.Open("/sys/fs/cgroup")
	lab.Check(t, err)
	go cgroups.KeepOpen(t.Context(), time.Second)
	ctx, tree := t.Context(), cgroup.Tree{Parent: "/kept"}
	set := func(want cgroup.Limits) {
		t.Helper()
		lab.Check(t, cgroups.CreateParent(ctx, tree, want))
		lab.Eventually(t, "its files are kept open", func() error {
			if got, err := cgroups.Limits(tree.Parent); err != nil || got != want {
				t.Fatalf("read %v, %v; want %v", got, err, want)
			}
			if openFiles(t, "/kept/") == 0 {
				return errors.New("none is")
			}
			return nil
		})
	}

	allClosed := func() error {
		if n := openFiles(t, "/kept/"); n > 0 {
			return fmt.Errorf("%d are open", n)
		}
		return nil
	}

	set(cgroup.Limits{MilliCPU: 700, MemoryBytes: 64 * mib})
	lab.Eventually(t, "the files that are no longer read are closed", allClosed)
	set(cgroup.Limits{MilliCPU: 1500, MemoryBytes: 1024 * mib})
	set(cgroup.Limits{MilliCPU: 20, MemoryBytes: mib})
	lab.Check(t, cgroups.Remove(ctx, tree, true))
	set(cgroup.Limits{MilliCPU: 300, MemoryBytes: 32 * mib})
	lab.Check(t, cgroups.Remove(ctx, tree, true))
	lab.Eventually(t, "its files are closed, though they are still asked for", func() error {
		if got, err := cgroups.Limits(tree.Parent); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("a cgroup that has gone has %v, %v", got, err)
		}
		return allClosed()
	})
}
