// Package hold is the process of an anchor Pod, and its preStop hook.
//
// When an anchor ends, the kubelet kills the members beneath it with no grace. So an anchor that
// is deleted lives on until the agent sends SIGUSR1 to say that no member is left. It spends that
// time in its preStop hook, and not after SIGTERM: containerd holds a lock from SIGTERM to the
// exit, and if an NRI plugin registers meanwhile, no container on the node can start or stop.
package hold

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
)

// HookArgument makes polypod-anchor the preStop hook.
const HookArgument = "wait"

// socket returns where the hook finds the anchor's process. An abstract socket needs no writable
// file system. Its name has the PID namespace, as anchors may share the node's network.
func socket() (*net.UnixAddr, error) {
	namespace, err := os.Readlink("/proc/self/ns/pid")
	return &net.UnixAddr{Net: "unix", Name: "@polypod-anchor-" + namespace}, err
}

// Anchor is the anchor's process. It returns when the anchor may end.
func Anchor(log io.Writer) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1)
	defer signal.Stop(signals)
	address, err := socket()
	if err != nil {
		return err
	}
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return fmt.Errorf("listen for the preStop hook: %w", err)
	}
	defer listener.Close()
	hooks := make(chan io.Closer)
	go func() {
		for hook, err := listener.Accept(); err == nil; hook, err = listener.Accept() {
			hooks <- hook
		}
	}()
	wait(signals, hooks, log)
	return nil
}

// wait lets each hook end by closing it. An anchor that has no hook, or whose hook has failed,
// waits for its members after SIGTERM instead.
func wait(signals <-chan os.Signal, hooks <-chan io.Closer, log io.Writer) {
	say := func(line string) { _, _ = io.WriteString(log, line+"\n") } // it must hold on with no log too
	say("holding the budget")

	var waiting []io.Closer
	var isReleased, isTerminating bool
	for !isReleased || !isTerminating {
		select {
		case hook := <-hooks:
			say("asked to stop; waiting for the members to exit")
			waiting, isReleased = append(waiting, hook), false
		case received := <-signals:
			switch {
			case received == syscall.SIGTERM:
				say("got SIGTERM")
				isTerminating = true
			case isTerminating || len(waiting) > 0: // at any other time, members may yet come
				say("no member is left")
				for _, hook := range waiting {
					hook.Close()
				}
				waiting, isReleased = nil, true
			}
		}
	}
}

// Hook is the anchor's preStop hook. It returns when no member is left.
func Hook() error {
	address, err := socket()
	if err != nil {
		return err
	}
	anchor, err := net.DialUnix("unix", nil, address)
	if err != nil {
		return fmt.Errorf("find the anchor's process: %w", err)
	}
	defer anchor.Close()
	_, err = io.Copy(io.Discard, anchor)
	return err
}
