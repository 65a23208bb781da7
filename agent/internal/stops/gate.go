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
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

const (
	// answerTimeout is how long a reporter has to connect and to answer.
	answerTimeout = 30 * time.Second
	askInterval   = time.Second
)

// errWaiting names no Pod, as it is shown in the PolyPods of every namespace.
var errWaiting = errors.New("the agent waits for a Pod on this node to stop before it registers with NRI, and new members wait with it")

// Config is what a Gate acts on.
type Config struct {
	// Limit is the longest wait for one Pod, unless registering is sure to freeze the node. With a limit of 0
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
	questions    chan chan<- *pb.ReportStopsRequest
	waitingSince atomic.Pointer[time.Time]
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
	start := time.Now()
	g.waitingSince.Store(&start)
	defer g.waitingSince.Store(nil)
	defer g.cfg.HoldMembers(nil)
	var known stops
	var logged string
	for ctx.Err() == nil {
		known = g.look(ctx, known)
		isOverdue, uids := time.Since(start) >= g.cfg.Limit, slices.Sorted(maps.Keys(known))
		i := slices.IndexFunc(uids, func(uid string) bool { return known[uid].isWorthWaitingFor(g.cfg.Limit, isOverdue) })
		if i < 0 {
			return
		}
		if uids[i] != logged {
			logged = uids[i]
			g.cfg.Log.Warn("waiting for a Pod to stop before registering with NRI", "pod", known[logged].name)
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

// Waited returns how long the call of Wait that is under way has lasted, or 0.
func (g *Gate) Waited() time.Duration {
	if since := g.waitingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// look asks the runtime first, so that a running Pod which the report lacks cannot be one that is new.
func (g *Gate) look(ctx context.Context, earlier stops) stops {
	listCtx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	running, err := g.cfg.RunningPods(listCtx)
	if err != nil {
		running = nil
	}
	report := g.ask(ctx)
	if report == nil && ctx.Err() == nil {
		g.cfg.Log.Warn("the node role has not said which Pods are stopping; going by its last report, if any")
	}
	return earlier.after(running, report)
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
