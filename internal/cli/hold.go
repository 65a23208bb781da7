package cli

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func (a *app) holdCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hold",
		Short: "Be the process of an anchor Pod",
		Long: "Wait, as the process of an anchor Pod.\n\n" +
			"When an anchor ends, the kubelet kills the members beneath it with no grace. So after SIGTERM this goes on waiting, " +
			"until the agent sends SIGUSR1 to say that no member is left, or until its own grace period runs out.",
		Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			signals := make(chan os.Signal, 8)
			signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1)
			defer signal.Stop(signals)
			fmt.Fprintln(a.stdout, "holding the budget")
			for <-signals != syscall.SIGTERM { //nolint:revive // members may yet come
			}
			fmt.Fprintln(a.stdout, "asked to stop; waiting for the members to exit")
			for <-signals != syscall.SIGUSR1 { //nolint:revive // only the agent knows
			}
			fmt.Fprintln(a.stdout, "no member is left")
		},
	}
}
