package agent

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/polypod/polypod/agent/internal/stops"
	"github.com/polypod/polypod/cri"
)

// frozenAfter is how long the runtime may take over a registration before the agent takes it to be frozen.
const frozenAfter = 2 * time.Second

// registration keeps the agent's hooks registered with NRI.
type registration struct {
	hooks cri.Hooks
	gate  *stops.Gate
	// unfreeze ends those of PolyPod's own containers that may be what the runtime waits for.
	unfreeze func(context.Context)
	log      *slog.Logger

	// tried is set once the first attempt to connect has had an answer, and
	// seen once one has succeeded.
	connected, tried, seen atomic.Bool
	// pendingSince is when the attempt began that the runtime has yet to answer, or nil.
	pendingSince atomic.Pointer[time.Time]
}

// run registers, and does so again whenever the connection breaks, until ctx ends.
func (r *registration) run(ctx context.Context, hostRoot, socket string) {
	delays := reconnectDelays()
	for isFirst := true; ; isFirst = false {
		err := r.serve(ctx, cri.Resolve(hostRoot, socket))
		r.tried.Store(true)
		if wasConnected := r.connected.Swap(false); (wasConnected || isFirst) && ctx.Err() == nil {
			delays.Reset()
			r.log.Warn("members start unplaced until NRI is connected; retrying", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delays.NextBackOff()):
		}
	}
}

// serve registers once that is safe, and returns why the connection has ended.
func (r *registration) serve(ctx context.Context, socket string) error {
	if _, err := os.Stat(socket); err != nil { // a runtime with no NRI is not worth asking about stops
		return err
	}
	r.gate.Wait(ctx)

	pending, cancel := context.WithCancel(ctx)
	answered := func() {
		cancel()
		r.pendingSince.Store(nil)
	}
	defer answered()
	r.pendingSince.Store(new(time.Now()))
	go r.unfreezeWhile(pending)
	return cri.ServeNRI(ctx, socket, r.hooks, r.log, func() {
		answered()
		r.connected.Store(true)
		r.seen.Store(true)
		r.log.Info("registered with NRI")
	})
}

// unfreezeWhile does what it can about a stop that the gate has missed.
func (r *registration) unfreezeWhile(pending context.Context) {
	for isFirst := true; ; isFirst = false {
		select {
		case <-pending.Done():
			return
		case <-time.After(frozenAfter):
		}
		if isFirst {
			r.log.Error("the runtime does not answer the agent's registration with NRI; " +
				"no container on this node can start or stop until those that are being stopped have exited")
		}
		r.unfreeze(pending)
	}
}

// pendingFor returns how long the runtime has left a registration unanswered.
func (r *registration) pendingFor() time.Duration {
	if since := r.pendingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// ready fails while a runtime that has NRI is not calling the hooks. One that
// has never offered it is served without.
func (r *registration) ready() error {
	if !r.connected.Load() && (r.seen.Load() || !r.tried.Load()) {
		return errors.New("not connected to NRI")
	}
	return nil
}
