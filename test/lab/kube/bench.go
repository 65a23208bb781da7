package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/test/lab"
)

// KeepApart makes up for the lab's having on the same cores what a real cluster has on several machines, so that a
// request's time is that of the service on its node. The control plane, and commands such as kubectl, run only on a
// core that nothing else wants. The gateway, and this process as its client, run before the nodes do.
func (c *Cluster) KeepApart(t lab.T) {
	t.Helper()
	c.isKeptApart = true
	for _, daemon := range c.controlPlane {
		schedule(t, daemon.PID(), unix.SchedAttr{Policy: unix.SCHED_IDLE})
	}
	for _, pid := range []int{c.gateway.PID(), os.Getpid()} {
		schedule(t, pid, unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: -15})
	}
}

// schedule sets the priority of a process's threads, which pass it on to those that they start.
func schedule(t lab.T, pid int, priority unix.SchedAttr) {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	lab.Check(t, err)
	for _, thread := range threads {
		id, err := strconv.Atoi(thread.Name())
		if err := cmp.Or(err, unix.SchedSetAttr(id, &priority, 0)); !errors.Is(err, unix.ESRCH) { // it may have ended
			lab.Check(t, err)
		}
	}
}

// Watched returns a reader that answers from watches, so that a benchmark can poll it without loading the API server.
func (c *Cluster) Watched(t lab.T) client.Reader {
	t.Helper()
	watched, err := cache.New(c.config, cache.Options{Scheme: c.Client.Scheme()})
	lab.Check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	go func() { _ = watched.Start(ctx) }() // it fails only if it has been started before
	if !watched.WaitForCacheSync(ctx) {
		t.Fatalf("the watches have not started")
	}
	return watched
}
