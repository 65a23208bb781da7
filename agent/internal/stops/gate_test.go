package stops

import (
	"context"
	"io"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// reporter answers with the Pods that are stopping at each moment, and hangs up if they are nil.
type reporter struct {
	grpc.ServerStream
	pods func() []*pb.StoppingPod
}

func (reporter) Send(*pb.ReportStopsResponse) error { return nil }

func (r reporter) Recv() (*pb.ReportStopsRequest, error) {
	if pods := r.pods(); pods != nil {
		report := &pb.ReportStopsRequest{Pods: pods}
		for _, pod := range pods {
			report.KnownUids = append(report.KnownUids, pod.GetUid())
		}
		return report, nil
	}
	return nil, io.EOF
}

func TestGate(t *testing.T) {
	const limit = 5 * time.Minute
	// pod returns what is reported of one that is deleted at the start, and is gone after a while.
	pod := func(grace, goneAfter time.Duration, mayBeInHook bool) func(time.Duration) []*pb.StoppingPod {
		return func(elapsed time.Duration) []*pb.StoppingPod {
			if elapsed >= goneAfter {
				return []*pb.StoppingPod{}
			}
			return []*pb.StoppingPod{{Uid: "uid", Deadline: timestamppb.New(time.Now().Add(grace - elapsed)), MayBeInHook: mayBeInHook}}
		}
	}
	const never = 100 * time.Hour
	for name, c := range map[string]struct {
		pods func(elapsed time.Duration) []*pb.StoppingPod
		// runsFor is how long the runtime shows that Pod.
		runsFor, opensAt, holdsUpTo time.Duration
	}{
		"nothing is stopping":            {pods: pod(0, 0, false)},
		"a Pod exits in its own time":    {pod(time.Hour, 80*time.Second, false), 80 * time.Second, 80 * time.Second, 80 * time.Second},
		"a Pod is stuck after its grace": {pod(30*time.Second, never, false), 0, 30 * time.Second, 30 * time.Second},
		"a Pod is stuck in its hook":     {pod(time.Hour, never, true), 0, limit, limit},
		"a Pod outlasts the limit":       {pod(time.Hour, 20*time.Minute, false), 0, 20 * time.Minute, limit},
		"a Pod was deleted by force":     {pod(0, 0, false), time.Minute, time.Minute, time.Minute},
		"a Pod is deleted by force":      {pod(time.Hour, time.Minute, false), 20 * time.Minute, 20 * time.Minute, limit},
		"some Pod is always stopping": {func(time.Duration) []*pb.StoppingPod {
			return pod(30*time.Second, never, false)(0)
		}, 0, limit, limit},
		"nobody reports": {pods: func(time.Duration) []*pb.StoppingPod { return nil }, opensAt: answerTimeout},
		"the reporter is lost": {func(elapsed time.Duration) []*pb.StoppingPod {
			if elapsed > 0 {
				return nil
			}
			return pod(62*time.Second, never, false)(0)
		}, 0, 62 * time.Second, 62 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, isHeld, heldUpTo := time.Now(), false, time.Duration(0)
				gate := NewGate(Config{
					Limit: limit, Log: slog.New(slog.DiscardHandler),
					RunningPods: func(context.Context) (map[string]string, error) {
						if time.Since(start) < c.runsFor {
							return map[string]string{"uid": "a/b"}, nil
						}
						return nil, nil
					},
					HoldMembers: func(why error) {
						if isHeld {
							heldUpTo = time.Since(start)
						}
						isHeld = why != nil
					},
				})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				go func() {
					_ = gate.Serve(ctx, reporter{pods: func() []*pb.StoppingPod { return c.pods(time.Since(start)) }}) // it ends with the test
				}()
				gate.Wait(ctx)
				if opened := time.Since(start); opened != c.opensAt || heldUpTo != c.holdsUpTo || isHeld {
					t.Errorf("it opened after %v, and held members for %v (still: %v); want %v and %v", opened, heldUpTo, isHeld, c.opensAt, c.holdsUpTo)
				}
			})
		})
	}
}
