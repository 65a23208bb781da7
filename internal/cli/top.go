package cli

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/units"
)

func (a *app) topCommand() *cobra.Command {
	s := &selection{app: a}
	var once bool
	var interval time.Duration
	cmd := &cobra.Command{
		Use:   "top [NAME]",
		Short: "Show who holds what of the budget, live",
		Long:  "Show who holds what of the budget. On a terminal it refreshes until interrupted.",
		RunE: a.run(func(ctx context.Context, args []string) error {
			if interval <= 0 {
				return badInput("--interval: give a time of more than 0, such as 1s")
			}
			ctx, stop := interruptible(ctx)
			defer stop()
			live := !once && isTerminal(a.stdout)
			for first := true; ctx.Err() == nil; first = false {
				var frame bytes.Buffer
				if live {
					frame.WriteString("\x1b[H\x1b[2J")
				}
				t := newTable(&frame)
				// A view that has worked outlasts a restart of the agent.
				if err := s.drawTop(ctx, t, args); err != nil && first {
					return err
				} else if err != nil {
					t.row(a.explain(err))
				}
				if err := t.flush(); err != nil {
					return err
				}
				if _, err := frame.WriteTo(a.stdout); err != nil || !live {
					return err
				}
				select {
				case <-ctx.Done():
				case <-time.After(interval):
				}
			}
			return nil
		}),
	}
	s.addFlags(cmd)
	cmd.Flags().BoolVar(&once, "once", false, "print once and exit")
	cmd.Flags().DurationVar(&interval, "interval", time.Second, "time between refreshes")
	return cmd
}

func (s *selection) drawTop(ctx context.Context, t *table, args []string) error {
	all, err := s.fetch(ctx, args)
	if err != nil {
		return err
	}
	if len(all) == 0 {
		t.row(s.nothingFound())
	}
	for i, p := range all {
		resp, err := s.agent.Measure(ctx, &pb.MeasureRequest{Ref: &pb.Ref{Namespace: p.GetNamespace(), Name: p.GetName()}, ChargedOnly: true})
		if err != nil && status.Code(err) != codes.NotFound {
			return err
		}
		if i > 0 {
			t.blank()
		}
		drawBudget(t, p, resp.GetMeasurement())
	}
	return nil
}

func drawBudget(t *table, p *pb.PolyPod, m *pb.Measurement) {
	budget, state := convert.Resources(p.GetSpec().GetBudget()), p.GetStatus()
	t.line("%s/%s  %s  budget %s  slots %d", p.GetNamespace(), p.GetName(), health(p), units.Size(budget), state.GetSlots())
	if step := state.GetStep(); step != nil {
		t.line("moving %s for %s", describeStep(step), age(step.GetBeginTime()))
	}
	t.row("HOLDER", "USERS", "CPU", "", "MEMORY", "", "IN USE")
	free := budget
	row := func(name string, users any, held costmodel.Resources, used *int64) {
		t.row(name, users, units.CPU(held.MilliCPU), bar(held.MilliCPU, budget.MilliCPU, 16),
			units.About(held.MemoryBytes), bar(held.MemoryBytes, budget.MemoryBytes, 16), measured(used))
		free = free.Minus(held)
	}
	strays := convert.Resources(state.GetAllocated())
	for _, v := range state.GetVersions() {
		var used *int64
		for _, member := range m.GetMembers() {
			if charged := member.GetCharged(); member.GetVersion() == v.GetName() && charged != nil {
				used = new(charged.GetUsageBytes() + *cmp.Or(used, new(int64)))
			}
		}
		name := v.GetName()
		if v.GetDeferred() {
			name += " (deferred)"
		}
		row(name, v.GetUsers(), convert.Resources(v.GetAllocated()), used)
		strays = strays.Minus(convert.Resources(v.GetAllocated()))
	}
	if len(state.GetStrays()) > 0 {
		row("(strays)", "-", strays, nil)
	}
	row("(shared)", "-", costmodel.Resources{MemoryBytes: p.GetSpec().GetSharedMemoryBytes()}, cmp.Or(m.GetShared(), &pb.Charged{}).UsageBytes)
	row("(free)", "-", free.Max(costmodel.Resources{}), nil)
}
