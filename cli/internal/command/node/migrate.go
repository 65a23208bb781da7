package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/polypod/polypod/api/client"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cli/internal/app"
	"github.com/polypod/polypod/cli/internal/command/sizing"
	"github.com/polypod/polypod/cli/internal/exit"
	"github.com/polypod/polypod/cli/internal/output"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/convert/document"
	"github.com/polypod/polypod/internal/units"
)

const migrateHelp = `Move users from one version to another, by the steps that "polypod plan" gives.

In each step the destination grows, the --exec command moves the users, and the
source shrinks. If the command fails, that step is aborted and the migration
stops; run it again to go on. The command runs in sh, with these variables:

  POLYPOD_SOCKET                     the agent
  POLYPOD_NAMESPACE, POLYPOD_NAME    the PolyPod
  POLYPOD_FROM, POLYPOD_TO           the two versions
  POLYPOD_USERS                      how many users to move now
  POLYPOD_MOVED                      how many earlier steps of this run moved
  POLYPOD_STEP, POLYPOD_STEPS        this step's number, from 1, and their count
  POLYPOD_STEP_ID                    this step's id

The command should move all of a step's users or none. On SIGINT, SIGTERM or SIGHUP its
process group gets SIGTERM, and SIGKILL 10 seconds later. The step is aborted once it has
ended, unless it exits 0. A second signal leaves the step open, for "polypod step".

With "resize: Restart" a version changes size by getting a new Pod. The --replace
command must then start one for POLYPOD_VERSION and delete the old one,
POLYPOD_POD. Without it, the migration waits for you to do so.`

// commandGrace is how long a command has to stop before it is killed.
const commandGrace = 10 * time.Second

// migration is one run of the migrate command.
type migration struct {
	*app.App
	sizing.Move
	exec, replace string
	timeout       time.Duration

	ref      *pb.Ref
	progress *progress
}

// Migrate returns "polypod migrate".
func Migrate(a *app.App) *cobra.Command {
	m := &migration{App: a}
	var dryRun bool
	var owner ownerCheck
	cmd := &cobra.Command{
		Use:               "migrate NAME --from A --to B [--exec CMD]",
		Short:             "Run a whole migration",
		Long:              migrateHelp,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.CompleteName,
	}
	cmd.RunE = a.Run(func(ctx context.Context, args []string) error {
		for flag, command := range map[string]string{"exec": m.exec, "replace": m.replace} {
			if cmd.Flags().Changed(flag) && strings.TrimSpace(command) == "" {
				return exit.BadInput("--%s: the command is empty; give one, or leave the flag out", flag)
			}
		}
		if m.timeout <= 0 {
			return exit.BadInput("--timeout: give a time of more than 0, such as 5m")
		}
		s, err := sizing.Live(ctx, a, args[0])
		if err != nil {
			return err
		}
		if !dryRun {
			if err := owner.check(ctx, a, s.Ref, editUsers); err != nil {
				return err
			}
		}
		plan, err := m.Plan(s)
		if err != nil {
			return err
		}
		if dryRun || !plan.Feasible() {
			sizing.WarnUnsettled(a, s)
			return m.PrintPlan(a, s, plan)
		}
		return m.follow(ctx, s, plan)
	})
	m.AddFlags(a, cmd, true)
	cmd.Flags().StringVar(&m.exec, "exec", "", "the command that moves users, between grow and shrink")
	cmd.Flags().StringVar(&m.replace, "replace", "", "the command that replaces a Pod, with resize: Restart")
	cmd.Flags().DurationVar(&m.timeout, "timeout", 5*time.Minute, "how long to wait for the agent, a Pod or a deferred shrink, each time")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the plan and change nothing")
	owner.addFlags(cmd)
	return a.AddOutput(cmd)
}

// follow takes every step of a feasible plan.
func (m *migration) follow(ctx context.Context, s sizing.Subject, plan costmodel.Plan) error {
	ctx, stop := app.Interruptible(ctx)
	defer stop()
	defer surviveBrokenPipe()()
	if m.exec == "" && plan.Users > 0 {
		m.Warn("with no --exec, nothing here moves the users: %s shrinks whether or not they have left it", m.From)
	}
	m.ref, m.progress = s.Ref, newProgress(m.Stderr, m.Direction, plan.Users, plan.Len())
	defer m.progress.clear()
	leave, prefix := s.Counts[m.From]-plan.Users, newStepID()
	for users := range plan.Steps() {
		id := fmt.Sprintf("%s-%d", prefix, m.progress.done+1)
		if err := m.step(ctx, &pb.BeginStepRequest{Ref: m.ref, Id: id, From: m.From, To: m.To, Users: users, Leave: leave}); err != nil {
			return fmt.Errorf("stopped with %d of %s moved: %w", m.progress.moved, units.Count(plan.Users, "user"), err)
		}
	}
	m.progress.clear()
	return m.report(ctx)
}

func (m *migration) report(ctx context.Context) error {
	resp, err := m.Agent.Get(context.WithoutCancel(ctx), &pb.GetRequest{Ref: m.ref})
	if err != nil {
		return err
	}
	return m.Print(document.FromAgent(resp.GetPolypod()), func(t *output.Table) {
		counts := convert.CurrentCounts(resp.GetPolypod().GetStatus())
		t.Line("moved %s in %s: %s has %d, %s has %d", units.Count(m.progress.moved, "user"), units.Count(m.progress.done, "step"),
			m.From, counts[m.From], m.To, counts[m.To])
		noteUnsettled(t, resp.GetPolypod())
	})
}

// step leaves no step open if it can help it: once one has begun, even an
// interrupt is followed by its commit or its abort.
func (m *migration) step(ctx context.Context, req *pb.BeginStepRequest) error {
	closing := context.WithoutCancel(ctx)
	var unsure bool
	err := m.retry(ctx, func(ctx context.Context) error {
		resp, err := m.Agent.BeginStep(ctx, req)
		unsure = unsure || status.Code(err) == codes.Unavailable || ctx.Err() != nil
		if err == nil && resp.GetStep().GetState() != pb.StepState_STEP_STATE_OPEN {
			return fmt.Errorf("another caller closed step %s", req.GetId())
		}
		return err
	})
	if err != nil && !unsure {
		return err
	}
	if err == nil {
		err = m.awaitSize(ctx, req, m.To)
	}
	if err == nil {
		err = m.runCommand(ctx, "--exec", m.exec, req)
	}
	if err != nil {
		abortErr := m.retry(closing, func(ctx context.Context) error {
			_, err := m.Agent.AbortStep(ctx, &pb.AbortStepRequest{Ref: m.ref, Id: req.GetId()})
			return err
		})
		if status.Code(abortErr) == codes.NotFound { // it never began
			return err
		} else if abortErr != nil {
			return fmt.Errorf("%w; step %s may still be open, so abort it: %s", err, req.GetId(), status.Convert(abortErr).Message())
		}
		return fmt.Errorf("%w; step %s was aborted", err, req.GetId())
	}

	err = m.retry(closing, func(ctx context.Context) error {
		_, err := m.Agent.CommitStep(ctx, &pb.CommitStepRequest{Ref: m.ref, Id: req.GetId()})
		return err
	})
	if err != nil {
		return fmt.Errorf("the users of step %s have moved, but it is not committed: %w", req.GetId(), err)
	}
	defer m.progress.advance(req.GetUsers())
	return m.awaitSize(ctx, req, m.From)
}

// errNotYet is a state that waiting may change.
type errNotYet struct{ error }

// retry repeats a call for as long as its failure is one that passes.
func (m *migration) retry(ctx context.Context, call func(context.Context) error) error {
	deadline := time.Now().Add(m.timeout)
	delays := backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: 2, MaxInterval: 500 * time.Millisecond}
	for {
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		err := call(ctx)
		_, notYet := errors.AsType[errNotYet](err)
		held := client.Refusal(err).GetReason() == pb.RefusalReason_REFUSAL_REASON_HELD
		if passing := notYet || held || status.Code(err) == codes.Unavailable || status.Code(err) == codes.Canceled; !passing {
			return err
		} else if time.Now().After(deadline) {
			return fmt.Errorf("gave up after %v: %w", m.timeout, err)
		}
		m.progress.waiting(m.Explain(err))
		select {
		case <-ctx.Done():
		case <-time.After(delays.NextBackOff()):
		}
	}
}

// awaitSize waits until a version has no outdated Pod, having it replaced if
// need be, and, if it is the destination, until it runs.
func (m *migration) awaitSize(ctx context.Context, req *pb.BeginStepRequest, version string) error {
	replaced := map[string]bool{}
	return m.retry(ctx, func(ctx context.Context) error {
		resp, err := m.Agent.Get(ctx, &pb.GetRequest{Ref: m.ref})
		if err != nil {
			return err
		}
		instances := instancesOf(resp.GetPolypod(), version)
		if i := slices.IndexFunc(instances, (*pb.Instance).GetOutdated); i >= 0 {
			old := instances[i]
			if !replaced[old.GetPodUid()] {
				replaced[old.GetPodUid()] = true
				env := []string{"POLYPOD_VERSION=" + version, "POLYPOD_POD=" + old.GetPodName()}
				if err := m.runCommand(ctx, "--replace", m.replace, req, env...); err != nil {
					return err
				}
			}
			return errNotYet{fmt.Errorf("the Pod %s of %s has yet to be replaced", old.GetPodName(), version)}
		}
		if version == m.To && !runs(resp.GetPolypod(), version) {
			return errNotYet{fmt.Errorf("%s has no running Pod to take the users", version)}
		}
		return nil
	})
}

func (m *migration) runCommand(ctx context.Context, flag, command string, req *pb.BeginStepRequest, env ...string) error {
	if command == "" {
		return nil
	}
	socket, err := filepath.Abs(m.Socket)
	if err != nil {
		return err
	}
	env = append(env,
		"POLYPOD_SOCKET="+socket, "POLYPOD_NAMESPACE="+m.ref.GetNamespace(), "POLYPOD_NAME="+m.ref.GetName(),
		"POLYPOD_FROM="+m.From, "POLYPOD_TO="+m.To, "POLYPOD_STEP_ID="+req.GetId(),
		fmt.Sprint("POLYPOD_USERS=", req.GetUsers()), fmt.Sprint("POLYPOD_MOVED=", m.progress.moved),
		fmt.Sprint("POLYPOD_STEP=", m.progress.done+1), fmt.Sprint("POLYPOD_STEPS=", m.progress.steps),
	)
	m.progress.clear()
	// Standard output is for the result, so the command's goes with the progress.
	switch err := (shell{m.Stdin, m.Stderr, commandGrace}).run(ctx, command, env); {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("the %s command was interrupted", flag)
	case err != nil:
		return fmt.Errorf("the %s command failed: %w", flag, err)
	}
	return nil
}
