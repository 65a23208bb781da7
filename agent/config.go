package agent

import (
	"errors"
	"time"

	"github.com/polypod/polypod/api/client"
	"github.com/polypod/polypod/cri"
)

// Config configures the agent. Start from DefaultConfig.
type Config struct {
	// Socket is the unix socket of the gRPC API, which only its owner can use.
	Socket string
	// HTTPAddress serves /metrics, /healthz and /readyz. Empty turns them off.
	HTTPAddress string
	// StateDir holds the state file.
	StateDir string

	// HostRoot is where the node's files are mounted. The runtime's sockets
	// are sought under it, unless RuntimeSocket and NRISocket name them.
	HostRoot, RuntimeSocket, NRISocket string
	// NRI turns on the placement of members.
	NRI bool
	// CgroupRoot and ProcRoot are the node's /sys/fs/cgroup and /proc.
	CgroupRoot, ProcRoot string
	// Standalone makes the agent create each parent cgroup itself, for a
	// runtime that has no kubelet.
	Standalone bool

	// ReconcileInterval is the longest that a changed limit goes unnoticed.
	ReconcileInterval time.Duration
	// SampleInterval is the least time between samples. Zero turns them off.
	SampleInterval time.Duration
	// SampleCPU is the share of one CPU that sampling may use.
	SampleCPU float64
	// ChargeWait is the longest that a member's start waits for its libraries
	// to be charged to the shared cgroup.
	ChargeWait time.Duration
	// StopWait is how long the agent puts off registering with NRI for Pods that
	// the node role reports to be stopping. With zero it does not ask.
	StopWait time.Duration
}

// DefaultConfig returns the configuration for an agent that runs on the node itself.
func DefaultConfig() Config {
	return Config{
		Socket: client.DefaultSocket, HTTPAddress: "127.0.0.1:9470", StateDir: "/var/lib/polypod",
		HostRoot: "/", NRI: true, CgroupRoot: "/sys/fs/cgroup", ProcRoot: "/proc",
		ReconcileInterval: 10 * time.Second, SampleInterval: 30 * time.Second, SampleCPU: 0.002,
		ChargeWait: 250 * time.Millisecond,
	}
}

// Validate reports a setting that the agent cannot run with.
func (c Config) Validate() error {
	switch {
	case c.Socket == "" || c.StateDir == "":
		return errors.New("the socket and the state directory must be named")
	case c.ReconcileInterval <= 0:
		return errors.New("the reconcile interval must be more than 0")
	case c.SampleInterval < 0:
		return errors.New("the sample interval must be 0, for no samples, or more")
	case c.ChargeWait <= 0:
		return errors.New("the wait for charging must be more than 0")
	case c.StopWait < 0:
		return errors.New("the wait for stopping Pods must be 0, for none, or more")
	case !(c.SampleCPU > 0 && c.SampleCPU <= 1):
		return errors.New("the sampler's share of a CPU must be more than 0 and at most 1")
	}
	return nil
}

func (c Config) standaloneRoot(runtime cri.Info) string {
	switch {
	case !c.Standalone:
		return ""
	case runtime.Systemd:
		return "/polypod.slice"
	}
	return "/polypod"
}
