// Command polypod-agent keeps the PolyPods of one node within their budgets.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/polypod/polypod/agent"
	"github.com/polypod/polypod/internal/logging"
	"github.com/polypod/polypod/internal/version"
)

func main() {
	agent.Init()
	tuneRuntime()

	cfg, logs := agent.DefaultConfig(), logging.Options{}
	exit := 2 // until the flags have been accepted
	cmd := &cobra.Command{
		Use:   "polypod-agent",
		Short: "Keep the PolyPods of this node within their budgets",
		Long: "Keep the PolyPods of this node within their budgets. It must run as root.\n\n" +
			"To stay small it runs as with GOMAXPROCS=1 and GOGC=25, unless those are set.\n" +
			"On SIGTERM it finishes the calls under way and exits 0. Members keep running at their limits.",
		Version:       version.String(),
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := logs.New()
			if err := cmp.Or(err, cfg.Validate()); err != nil {
				return err
			}
			exit = 1
			if os.Geteuid() != 0 {
				return errors.New("it must run as root, to write cgroups and to call the container runtime")
			}
			slog.SetDefault(log)
			return agent.Run(cmd.Context(), cfg, log)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&cfg.Socket, "socket", cfg.Socket, "unix socket of the gRPC API")
	flags.StringVar(&cfg.HTTPAddress, "http-address", cfg.HTTPAddress, "address of /metrics, /healthz and /readyz; empty for none")
	flags.StringVar(&cfg.StateDir, "state-dir", cfg.StateDir, "directory of the state file")
	flags.StringVar(&cfg.HostRoot, "host-root", cfg.HostRoot, "where the node's files are mounted, for finding the runtime's sockets")
	flags.StringVar(&cfg.RuntimeSocket, "runtime-socket", "", "the runtime's CRI socket (default: found under --host-root)")
	flags.StringVar(&cfg.NRISocket, "nri-socket", "", "the runtime's NRI socket (default: run/nri/nri.sock under --host-root)")
	flags.BoolVar(&cfg.NRI, "nri", cfg.NRI, "place members through NRI; without it they are only sized")
	flags.StringVar(&cfg.CgroupRoot, "cgroup-root", cfg.CgroupRoot, "where the node's cgroups are mounted")
	flags.StringVar(&cfg.ProcRoot, "proc-root", cfg.ProcRoot, "where the node's /proc is mounted")
	flags.BoolVar(&cfg.Standalone, "standalone", false, "make parent cgroups instead of using anchor Pods, on a host with no kubelet")
	flags.DurationVar(&cfg.ReconcileInterval, "reconcile-interval", cfg.ReconcileInterval, "how often limits are checked and restored")
	flags.DurationVar(&cfg.SampleInterval, "sample-interval", cfg.SampleInterval, "least time between memory samples; 0 for none")
	flags.Float64Var(&cfg.SampleCPU, "sample-cpu", cfg.SampleCPU, "share of one CPU that sampling may use")
	flags.DurationVar(&cfg.ChargeWait, "charge-wait", cfg.ChargeWait,
		"how long a member's start waits for its libraries to be charged; keep it under the runtime's NRI timeout, 2s by default")
	flags.DurationVar(&cfg.StopWait, "stop-wait", 0,
		"how long to put off registering with NRI for Pods that the node role reports to be stopping; 0 if there is no node role")
	logs.AddFlags(flags)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := cmd.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "polypod-agent:", err)
		os.Exit(exit)
	}
}

// tuneRuntime keeps the agent small, unless the environment says otherwise. It mostly waits, and
// Go's runtime takes memory for each core that it may use, of which a node can have hundreds.
func tuneRuntime() {
	runtime.MemProfileRate = 0
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
}
