package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/units"
)

func (a *app) recommendCommand() *cobra.Command {
	var replicas count
	cmd := &cobra.Command{
		Use:               "recommend NAME",
		Short:             "Propose sizes from the agent's samples",
		Long:              "Propose sharedMemory, and each version's base and perUser, from the agent's samples. It changes nothing.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeName,
		RunE: a.run(func(ctx context.Context, args []string) error {
			resp, err := a.agent.Recommend(ctx, &pb.RecommendRequest{Ref: a.ref(args[0])})
			if err != nil {
				return err
			}
			coverForOne(resp, int64(replicas))
			amount := func(r costmodel.Resource, n *int64) string {
				if n == nil {
					return "-"
				}
				return units.Amount(r, *n)
			}
			return a.print(resp, func(t *table) {
				t.line("sharedMemory: %s (%s)", amount(costmodel.Memory, resp.SharedMemoryBytes), resp.GetEvidence())
				t.blank()
				t.row("VERSION", "RESOURCE", "BASE", "PER USER", "EVIDENCE")
				for _, v := range resp.GetVersions() {
					t.row(v.GetName(), costmodel.CPU, amount(costmodel.CPU, v.BaseMilliCpu), amount(costmodel.CPU, v.PerUserMilliCpu), v.GetCpuEvidence())
					t.row(v.GetName(), costmodel.Memory, amount(costmodel.Memory, v.BaseMemoryBytes), amount(costmodel.Memory, v.PerUserMemoryBytes), v.GetEvidence())
				}
				if replicas == 0 {
					t.blank()
					t.line("For a PolyPodSet, give --replicas: the others must carry the load of one that restarts or is lost.")
				}
			})
		}),
	}
	cmd.Flags().Var(&replicas, "replicas", "how many replicas of a set shared the load; CPU is then sized for one of them being out")
	return a.addOutput(cmd)
}

// coverForOne raises the CPU of each user to what the other replicas need while one is out.
// Memory stays, as every replica has every tenant anyway.
func coverForOne(sizes *pb.RecommendResponse, replicas int64) {
	for _, v := range sizes.GetVersions() {
		if others := replicas - 1; others > 0 && v.PerUserMilliCpu != nil {
			v.PerUserMilliCpu = new((v.GetPerUserMilliCpu()*replicas + others - 1) / others)
			v.CpuEvidence += fmt.Sprintf("; times %d/%d a user, for one replica being out", replicas, others)
		}
	}
}
