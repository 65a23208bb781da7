package engine

import (
	"context"
	"reflect"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/polypod/polypod/agent/internal/ledger"
	"github.com/polypod/polypod/agent/internal/measured"
	"github.com/polypod/polypod/agent/internal/store"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
)

// This file reads the memory of measured PolyPods. Package measured turns that into sizes.
//
// Readings gather in memory, and decide nothing until they are in the record. Each
// reconcile and each admission takes a reading, and records what has changed.

const (
	// meterInterval is how often memory is also read while a member starts, and during a release.
	meterInterval = time.Second
	// longestStart is how long a container counts as starting if nobody says that it is ready.
	longestStart = 5 * time.Minute
)

// runMetering takes the readings between reconciles, until ctx ends.
func (e *Engine) runMetering(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.wakeMetering:
		}
		for isNeeded := true; isNeeded; isNeeded = e.Meter() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(meterInterval):
			}
		}
	}
}

// Meter reads the memory of each PolyPod that needs close readings, and reports whether any does.
func (e *Engine) Meter() (isNeeded bool) {
	for _, p := range e.all() {
		p.mu.Lock()
		isDue := p.needsCloseReadingsLocked()
		p.mu.Unlock()
		if isDue {
			p.readUsage()
			isNeeded = true
		}
	}
	return isNeeded
}

func (p *polyPod) needsCloseReadingsLocked() bool {
	if !p.exists() || !p.record.IsMeasured() {
		return false
	}
	members := p.membersLocked()
	return len(members) > 1 || slices.ContainsFunc(members, p.isStartingLocked)
}

func (p *polyPod) isStartingLocked(c *container) bool {
	return c.ID != p.node.usage.Version(c.Version).ReadyContainer && time.Since(c.Created) < longestStart
}

// readUsage reads a measured PolyPod's cgroups. It needs no opLock. What cannot be read keeps its earlier figures.
func (p *polyPod) readUsage() {
	p.mu.Lock()
	if !p.exists() || !p.record.IsMeasured() {
		p.mu.Unlock()
		return
	}
	tree, running := p.tree, slices.DeleteFunc(p.membersLocked(), func(c *container) bool { return !c.Running })
	p.mu.Unlock()

	used := map[*container]int64{}
	for _, c := range running {
		if paging, err := p.engine.cfg.Cgroups.Paging(c.Cgroup); err == nil {
			used[c] = neededBytes(paging)
		}
	}
	// Of the shared cgroup, only the pages that members map count. The rest is spare page cache, and the heap of
	// any helper that is charging libraries just now, which would be kept as a peak long after the helper has ended.
	var shared cgroup.Paging
	if tree.Parent != "" {
		shared, _ = p.engine.cfg.Cgroups.Paging(tree.Shared()) // a reading of 0 lowers no peak
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exists() && p.record.IsMeasured() { // it may have been replaced meanwhile
		p.noteReadingsLocked(used, shared.MappedBytes)
	}
}

// neededBytes returns the memory that a member cannot do without. That leaves out the page cache which nobody maps.
func neededBytes(paging cgroup.Paging) int64 { return paging.UnreclaimableBytes + paging.MappedBytes }

func (p *polyPod) noteReadingsLocked(used map[*container]int64, sharedBytes int64) {
	now := time.Now().UTC()
	p.node.usage = p.node.usage.WithShared(now, sharedBytes)
	for c, bytes := range used {
		// Nobody can tell whose volume has the leftovers, and a new Pod would fill its own volume as well.
		c.UsedBytes = bytes + p.node.leftoverBytes
	}
	for _, c := range p.instancesLocked(p.ledgerLocked()) {
		if _, isRead := used[c]; isRead {
			p.node.usage = p.node.usage.WithReading(measured.Reading{
				Version: c.Version, Time: now, Bytes: c.UsedBytes,
				Users: ledger.Users(p.record, c.Version), IsStarting: p.isStartingLocked(c),
			})
		}
	}
}

// noteUsage puts the latest readings in a record that is about to be saved.
func (p *polyPod) noteUsage(next *store.Record) {
	if !next.IsMeasured() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	next.Usage = p.node.usage.ForSpec(next.Spec.Spec)
	if next.Step == nil {
		next.StepUsage = measured.Usage{}
	}
}

// recordUsage saves the readings, if they have changed the usage. The revision stays, since no caller has made this change.
func (p *polyPod) recordUsage() error {
	p.mu.Lock()
	isRecorded := !p.record.IsMeasured() || reflect.DeepEqual(p.node.usage, p.record.Usage)
	p.mu.Unlock()
	if isRecorded {
		return nil
	}
	next := *p.record
	return p.save(&next, nil)
}

// usedBytesLocked maps each running version of a measured PolyPod to the memory that it used at the last reading.
func (p *polyPod) usedBytesLocked(l *ledger.Ledger) map[string]int64 {
	if !p.record.IsMeasured() {
		return nil
	}
	used := map[string]int64{}
	for _, c := range l.Instances() {
		if c.UsedBytes > 0 {
			used[c.Version] = c.UsedBytes
		}
	}
	return used
}

// SetReady ends the start-up of a measured PolyPod's member.
func (e *Engine) SetReady(ctx context.Context, req *pb.SetReadyRequest) (*pb.SetReadyResponse, error) {
	polypod, err := e.call(ctx, req.GetRef(), false, func(ctx context.Context, p *polyPod) error {
		if err := p.checkRevision(req.GetRef()); err != nil || !p.record.IsMeasured() {
			return err
		}
		if err := p.observe(ctx, nil); err != nil { // this takes the last reading of its start-up
			return err
		}
		if err := p.markReady(req.GetContainerId()); err != nil {
			return err
		}
		p.readUsage()
		if err := p.recordUsage(); err != nil {
			return err
		}
		p.converge(ctx)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &pb.SetReadyResponse{Polypod: polypod}, nil
}

func (p *polyPod) markReady(id string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.ledgerLocked().Instances() {
		if c.ID == id && c.Running {
			p.node.usage = p.node.usage.WithReady(c.Version, id)
			return nil
		}
	}
	return status.Errorf(codes.NotFound, "PolyPod %s has no running instance whose container_id is %.80q", p.key, id)
}
