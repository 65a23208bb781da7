// Package stops keeps the agent from registering with NRI while a container is being stopped.
//
// containerd holds a lock for reading from a container's SIGTERM until its exit. A plugin that
// registers waits to write that lock, and every other start and stop on the node queues behind the
// plugin. The runtime does not show which containers it is stopping, and a registration cannot be
// withdrawn. So the agent first asks a reporter, the controller's node role, which Pods are terminating.
package stops

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

const (
	// answerTimeout is how long a reporter has to connect and to answer.
	answerTimeout = 30 * time.Second
	askInterval   = time.Second
	// shortStop is the freeze that is accepted once the limit has passed. It is Kubernetes' default
	// grace period, so that a node on which some Pod is always stopping gets its agent in the end.
	shortStop = 30 * time.Second
)

// errWaiting names no Pod, as it is shown in the PolyPods of every namespace.
var errWaiting = errors.New("the agent waits for a Pod on this node to stop before it registers with NRI, and new members wait with it")

// Config is what a Gate acts on.
type Config struct {
	// Limit is the longest wait, unless registering is sure to freeze the node. With a limit of 0
	// the gate asks nobody, and is always open.
	Limit time.Duration
	// RunningPods returns the names of the Pods that have a running container, by UID.
	RunningPods func(context.Context) (map[string]string, error)
	// HoldMembers is told why new members should wait for the registration, and nil when they should not.
	HoldMembers func(error)
	Log         *slog.Logger
}

// Gate says when the agent may register.
type Gate struct {
	cfg Config
	// questions takes a channel for the answer to whichever reporter is connected.
	questions chan chan<- *pb.ReportStopsRequest
}

// NewGate returns a gate that has no reporter yet.
func NewGate(cfg Config) *Gate {
	return &Gate{cfg: cfg, questions: make(chan chan<- *pb.ReportStopsRequest)}
}

// Wait returns when the agent may register, or ctx has ended.
func (g *Gate) Wait(ctx context.Context) {
	if g.cfg.Limit == 0 {
		return
	}
	defer g.cfg.HoldMembers(nil)
	start := time.Now()
	var stopping []*pb.StoppingPod
	var logged string
	for ctx.Err() == nil {
		stopping = g.findStopping(ctx, stopping)
		isOverdue := time.Since(start) >= g.cfg.Limit
		i := slices.IndexFunc(stopping, func(pod *pb.StoppingPod) bool { return mustWaitFor(pod, isOverdue) })
		if i < 0 {
			return
		}
		if pod := stopping[i]; pod.GetName() != logged {
			logged = pod.GetName()
			g.cfg.Log.Warn("waiting for a Pod to stop before registering with NRI", "pod", logged, "deadline", pod.GetDeadline().AsTime())
		}
		if isOverdue {
			g.cfg.HoldMembers(nil) // they start unplaced
		} else {
			g.cfg.HoldMembers(errWaiting)
		}
		select {
		case <-ctx.Done():
		case <-time.After(askInterval):
		}
	}
}

// findStopping returns the Pods that are stopping now, given those that were a moment ago.
func (g *Gate) findStopping(ctx context.Context, earlier []*pb.StoppingPod) []*pb.StoppingPod {
	// The runtime comes first, so that a Pod which the report lacks cannot be one that is new.
	listCtx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	running, _ := g.cfg.RunningPods(listCtx) // a runtime that is down is stopping nothing
	report := g.ask(ctx)
	if report == nil {
		g.cfg.Log.Warn("the node role has not said which Pods are stopping; going by its last report, if any")
		return earlier
	}
	stopping := report.GetPods()
	for _, uid := range slices.Sorted(maps.Keys(running)) {
		if slices.Contains(report.GetKnownUids(), uid) {
			continue
		}
		// It was deleted by force, which does not end a stop that is under way.
		if i := slices.IndexFunc(earlier, func(pod *pb.StoppingPod) bool { return pod.GetUid() == uid }); i >= 0 {
			stopping = append(stopping, earlier[i])
		} else {
			deadline := timestamppb.New(time.Now().Add(g.cfg.Limit))
			stopping = append(stopping, &pb.StoppingPod{Uid: uid, Name: running[uid], Deadline: deadline, MayBeInHook: true})
		}
	}
	return stopping
}

// mustWaitFor holds past the limit only if the runtime is sure to be stopping the Pod. It would not
// answer a registration before that has ended, so nothing could be gained for the frozen node.
func mustWaitFor(pod *pb.StoppingPod, isOverdue bool) bool {
	graceLeft := time.Until(pod.GetDeadline().AsTime())
	if isOverdue {
		return !pod.GetMayBeInHook() && graceLeft > shortStop
	}
	return graceLeft > 0
}

// ask returns nil if no reporter has answered in time.
func (g *Gate) ask(ctx context.Context) (report *pb.ReportStopsRequest) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for report == nil && ctx.Err() == nil {
		answer := make(chan *pb.ReportStopsRequest, 1)
		select {
		case g.questions <- answer:
		case <-ctx.Done():
		}
		select {
		case report = <-answer:
		case <-ctx.Done():
		}
	}
	return report
}

// Serve passes the gate's questions to a reporter, until that hangs up or ctx ends.
func (g *Gate) Serve(ctx context.Context, reporter grpc.BidiStreamingServer[pb.ReportStopsRequest, pb.ReportStopsResponse]) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case answer := <-g.questions:
			// Nothing ends a Recv but the end of the call, so it must not keep this from returning.
			failure := make(chan error, 1)
			go func() {
				var report *pb.ReportStopsRequest
				err := reporter.Send(&pb.ReportStopsResponse{})
				if err == nil {
					report, err = reporter.Recv()
				}
				answer <- report
				failure <- err
			}()
			select {
			case <-ctx.Done():
				return ctx.Err()
			case err := <-failure:
				if err != nil {
					return err
				}
			}
		}
	}
}
