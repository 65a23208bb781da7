package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polypod/polypod/test/lab"
)

// This file puts a node under pressure. The machine has memory and disk to spare, so the kubelet's threshold is moved up to meet it.

// usualThreshold is never reached.
const usualThreshold = "memory.available: 10Mi"

// summary is part of the kubelet's statistics.
type summary struct {
	Node struct {
		Memory, Fs struct{ AvailableBytes int64 }
	}
	Pods []podSummary
}

type podSummary struct {
	PodRef struct{ UID types.UID }
	Memory struct{ WorkingSetBytes int64 }
}

func (n *Node) summary(t lab.T) (s summary) {
	lab.Eventually(t, "the kubelet has statistics", func() error {
		text, err := lab.Get(fmt.Sprintf("http://%s:10255/stats/summary", n.IP))
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(text), &s)
	})
	return s
}

// AwaitStatistics waits until the kubelet knows that a Pod uses memory.
func (n *Node) AwaitStatistics(t lab.T, pod *corev1.Pod) {
	lab.Eventually(t, "the kubelet has measured "+pod.Name, func() error {
		isMeasured := func(p podSummary) bool { return p.PodRef.UID == pod.UID && p.Memory.WorkingSetBytes > 0 }
		if !slices.ContainsFunc(n.summary(t).Pods, isMeasured) {
			return errors.New("it has not")
		}
		return nil
	})
}

// LeaveMemory has the kubelet evict Pods once the node uses so many bytes more than now, until the test ends.
func (n *Node) LeaveMemory(t lab.T, bytes int64) {
	n.evictBelow(t, fmt.Sprint("memory.available: '", n.summary(t).Node.Memory.AvailableBytes-bytes, "'"))
}

// LeaveDisk is LeaveMemory for the node's disk.
func (n *Node) LeaveDisk(t lab.T, bytes int64) {
	n.evictBelow(t, fmt.Sprint("nodefs.available: '", n.summary(t).Node.Fs.AvailableBytes-bytes, "'"))
}

func (n *Node) evictBelow(t lab.T, threshold string) {
	use := func(threshold string) {
		n.configureKubelet(threshold)
		n.RestartKubelet()
		n.summary(t)
	}
	use(threshold)
	t.Cleanup(func() { use(usualThreshold) })
}

// UseMemory has a process that is in no Pod hold some memory on the node, until the test ends.
func (n *Node) UseMemory(t lab.T, bytes int64) {
	address := lab.Address()
	process := n.NewDaemon(lab.Bin("workload"), address)
	process.Start()
	t.Cleanup(func() { process.Stop(syscall.SIGKILL) })
	process.Await("it holds the memory", func() error {
		_, err := lab.Get(fmt.Sprintf("http://%s/anon?mib=%d", address, bytes>>20))
		return err
	})
}

// UseDisk has a file that is in no Pod take up some of the node's disk, until the test ends.
func (n *Node) UseDisk(t lab.T, bytes int64) {
	file, err := os.Create(n.Path("/var/lib/filler"))
	lab.Check(t, err)
	defer file.Close()
	t.Cleanup(func() { lab.Check(t, os.Remove(file.Name())) })
	lab.Check(t, unix.Fallocate(int(file.Fd()), 0, 0, bytes))
}
