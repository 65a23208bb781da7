package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/polypod/polypod/agent/internal/measured"
	"github.com/polypod/polypod/agent/internal/store"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/internal/validation"
)

// polyPod is the engine's state of one PolyPod. The package's comment explains its locks.
type polyPod struct {
	engine *Engine
	key    key
	log    *slog.Logger

	// dirty asks Run for a reconcile; queued says that one is waiting for opLock.
	dirty, queued atomic.Bool
	snapshot      atomic.Pointer[Snapshot]
	loans         loans

	// opLock guards op. It is a channel so that a caller can stop waiting.
	opLock chan struct{}
	op     operationState

	// mu guards node.
	mu   sync.Mutex
	node nodeState

	// These are written under both locks, so either will do for reading them.
	// record is replaced, and never edited.
	record *store.Record
	tree   cgroup.Tree
}

// operationState is what calls and reconciles leave for the next.
type operationState struct {
	listErr       error // why the runtime could not be listed
	privateErr    error // why private's limit is not the one wanted
	requestErr    error // why the requested spec was refused
	counters      Counters
	oom           oomLog
	rooms         roomsCache
	retry         *time.Timer
	leftoversSeen leftoversSeen
	// diskInDoubt is set from a failed write until the next that succeeds.
	diskInDoubt bool
}

// nodeState is what is known of the node. Hooks change it too.
type nodeState struct {
	// parentErr says why members cannot be placed in the tree.
	parentErr error
	anchor    *container
	// containers are the members' and anchors' that have not exited, by id.
	containers map[string]*container
	// exited are containers that a listing under way may still show.
	exited map[string]bool
	// ended are members that have lately ended, perhaps for lack of memory.
	ended map[string]*container
	// ends counts the members that have ended.
	ends int
	// leftoverBytes is what they have left in memory-backed volumes.
	leftoverBytes int64
	// usage is a measured PolyPod's, with the readings that its record does not have yet.
	usage measured.Usage
	// listedAt is when the latest listing began; zero before the first.
	listedAt int64
}

func (e *Engine) newPolyPod(k key) *polyPod {
	return &polyPod{
		engine: e, key: k, log: e.cfg.Log.With("polypod", k.String()), opLock: make(chan struct{}, 1),
		op: operationState{listErr: errNotObserved},
		node: nodeState{
			parentErr:  errNotObserved,
			containers: map[string]*container{}, exited: map[string]bool{}, ended: map[string]*container{},
		},
	}
}

func (p *polyPod) lockOp(ctx context.Context) error {
	select {
	case p.opLock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

func (p *polyPod) unlockOp() { <-p.opLock }

// exists reports whether callers can see the PolyPod.
func (p *polyPod) exists() bool { return p.record != nil && !p.record.Deleted }

func keyOf(ref *pb.Ref) (key, error) {
	k := key{cmp.Or(ref.GetNamespace(), "default"), ref.GetName()}
	return k, validation.Join(validation.CheckName("metadata.namespace", k.namespace), validation.CheckName("metadata.name", k.name))
}

// call runs work under the opLock of the PolyPod that ref names, and returns the
// PolyPod as work left it.
func (e *Engine) call(ctx context.Context, ref *pb.Ref, create bool, work func(context.Context, *polyPod) error) (*pb.PolyPod, error) {
	k, err := keyOf(ref)
	if err != nil {
		return nil, err
	}
	p, err := e.acquire(ctx, k, create)
	if err != nil {
		return nil, err
	}
	switch {
	case !p.exists() && (!create || ref.GetUid() != "" || ref.GetExpectedRevision() != 0):
		err = notFound(k)
	case ref.GetUid() != "" && ref.GetUid() != p.record.UID:
		err = recreated(k)
	default:
		ctx, cancel := detach(ctx)
		defer cancel()
		err = work(ctx, p)
	}
	polypod := e.release(p)
	if err != nil {
		return nil, err
	}
	return polypod, nil
}

func (p *polyPod) checkRevision(ref *pb.Ref) error {
	if want := ref.GetExpectedRevision(); want != 0 && want != p.record.Revision {
		return status.Errorf(codes.Aborted, "PolyPod %s is at revision %d, not %d; read it again", p.key, p.record.Revision, want)
	}
	return nil
}

// save makes next the record: on disk first, and only then in memory, from
// where it starts to govern sizes.
func (p *polyPod) save(next *store.Record, closed *store.Step) error {
	// No loan may outlast the record that allows it, even if the agent dies.
	if p.exists() && (next.Deleted || next.Spec != p.record.Spec) {
		haveEnded, resume := p.suspendLoans()
		defer resume()
		if !haveEnded && next.Deleted { // no later agent would put that quota right
			return status.Error(codes.Unavailable, "nothing was changed, because a loan of CPU could not be ended; try again")
		}
	}
	p.freezeSizes(next)
	p.keepLastSizes(next)
	p.noteUsage(next)
	if err := p.engine.cfg.Store.Save(next, closed); err != nil {
		p.rollbackWrite(next)
		code := codes.Internal
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			code = codes.ResourceExhausted
		}
		return status.Errorf(code, "the change could not be recorded, and was not made: %v", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record, p.op.diskInDoubt = next, false
	if next.IsMeasured() {
		p.node.usage = p.node.usage.ForSpec(next.Spec.Spec)
	}
	return nil
}

// rollbackWrite takes back a write that failed. If only its last sync did, it is in
// the file all the same, and would take effect at the next start.
func (p *polyPod) rollbackWrite(failed *store.Record) {
	p.mu.Lock()
	if p.record == nil {
		p.record = failed.Next()
		p.record.Deleted = true
	}
	p.mu.Unlock()
	p.op.diskInDoubt = true
	p.rewrite()
}

// rewrite writes the record again if the file may hold another.
func (p *polyPod) rewrite() {
	if p.op.diskInDoubt {
		p.op.diskInDoubt = p.engine.cfg.Store.Save(p.record, nil) != nil
	}
}

// freezeSizes records in next, under Restart, the size that each instance has by the
// present record. It keeps that size until it is replaced.
func (p *polyPod) freezeSizes(next *store.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case next.Spec.GetResize() != pb.Resize_RESIZE_RESTART || !p.exists():
		next.FrozenSizes = nil
	case p.node.listedAt != 0: // or else the containers are unknown, and the old sizes stay
		next.FrozenSizes = map[string]store.Size{}
		for _, c := range p.instancesLocked(p.ledgerLocked()) {
			next.FrozenSizes[c.ID] = store.Size(p.target(c))
		}
	}
}

// keepLastSizes records in next the size of each retiring version that it leaves with no users.
// A measured version has no need of that, as its limits are never lowered.
func (p *polyPod) keepLastSizes(next *store.Record) {
	if !p.exists() || next.IsMeasured() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	next.LastSizes = p.ledgerLocked().LastSizes(next, func(version string) bool {
		return p.node.listedAt == 0 || slices.ContainsFunc(p.membersLocked(), func(c *container) bool { return c.Version == version })
	})
}
