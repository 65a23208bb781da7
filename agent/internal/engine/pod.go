package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/polypod/polypod/agent/internal/store"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/validation"
)

// pod is one PolyPod.
type pod struct {
	*Engine
	key key
	log *slog.Logger

	turn chan struct{}
	// dirty asks Run for a reconcile; queued says that one is waiting its turn.
	dirty, queued atomic.Bool
	snapshot      atomic.Pointer[Snapshot]
	loans         loans

	// These belong to the holder of the turn.
	listErr    error // why the runtime could not be listed
	privateErr error // why private's limit is not the one wanted
	requestErr error // why the requested spec was refused
	counters   Counters
	oom        oomLog
	rooms      roomsCache
	retry      *time.Timer
	// diskInDoubt is set from a failed write until the next that succeeds.
	diskInDoubt bool

	mu sync.Mutex
	// record is replaced, never edited, and only in a turn, so the holder of
	// the turn may read it without mu. The same goes for tree.
	record *store.Record
	tree   cgroup.Tree
	// parentErr says why members cannot be placed in tree.
	parentErr error
	anchor    *container
	// containers are the members' and anchors' that have not exited, by id.
	containers map[string]*container
	// exited are containers that a listing under way may still show.
	exited map[string]bool
	// ended are members that have lately ended, perhaps for lack of memory.
	ended map[string]*container
	// listedAt is when the latest listing began; zero before the first.
	listedAt int64
}

func (e *Engine) newPod(k key) *pod {
	return &pod{
		Engine: e, key: k, log: e.cfg.Log.With("polypod", k.String()), turn: make(chan struct{}, 1),
		listErr: errNotObserved, parentErr: errNotObserved,
		containers: map[string]*container{}, exited: map[string]bool{}, ended: map[string]*container{},
	}
}

func (p *pod) takeTurn(ctx context.Context) error {
	select {
	case p.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// exists reports whether callers can see the PolyPod.
func (p *pod) exists() bool { return p.record != nil && !p.record.Deleted }

func keyOf(ref *pb.Ref) (key, error) {
	k := key{cmp.Or(ref.GetNamespace(), "default"), ref.GetName()}
	return k, validation.Join(validation.CheckName("metadata.namespace", k.namespace), validation.CheckName("metadata.name", k.name))
}

// call runs work in the turn of the PolyPod that ref names, and returns the
// PolyPod as work left it.
func (e *Engine) call(ctx context.Context, ref *pb.Ref, create bool, work func(context.Context, *pod) error) (*pb.PolyPod, error) {
	k, err := keyOf(ref)
	if err != nil {
		return nil, err
	}
	p, err := e.acquire(ctx, k, create)
	if err != nil {
		return nil, err
	}
	defer e.release(p)
	switch {
	case !p.exists() && (!create || ref.GetUid() != "" || ref.GetExpectedRevision() != 0):
		return nil, notFound(k)
	case ref.GetUid() != "" && ref.GetUid() != p.record.UID:
		return nil, recreated(k)
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	if err := work(ctx, p); err != nil {
		return nil, err
	}
	return p.publish(), nil
}

func (p *pod) checkRevision(ref *pb.Ref) error {
	if want := ref.GetExpectedRevision(); want != 0 && want != p.record.Revision {
		return status.Errorf(codes.Aborted, "PolyPod %s is at revision %d, not %d; read it again", p.key, p.record.Revision, want)
	}
	return nil
}

// save makes next the record: on disk first, and only then in memory, from
// where it starts to govern sizes.
func (p *pod) save(next *store.Record, closed *store.Step) error {
	// No loan may outlast the record that allows it, even if the agent dies.
	if p.exists() && (next.Deleted || next.Spec != p.record.Spec) {
		defer p.suspendLoans()()
	}
	p.pin(next)
	if err := p.cfg.Store.Save(next, closed); err != nil {
		p.retract(next)
		code := codes.Internal
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			code = codes.ResourceExhausted
		}
		return status.Errorf(code, "the change could not be recorded, and was not made: %v", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record, p.diskInDoubt = next, false
	return nil
}

// retract takes back a write that failed. If only its last sync did, it is in
// the file all the same, and would take effect at the next start.
func (p *pod) retract(failed *store.Record) {
	p.mu.Lock()
	if p.record == nil {
		p.record = failed.Next()
		p.record.Deleted = true
	}
	p.mu.Unlock()
	p.diskInDoubt = true
	p.rewrite()
}

// rewrite writes the record again if the file may hold another.
func (p *pod) rewrite() {
	if p.diskInDoubt {
		p.diskInDoubt = p.cfg.Store.Save(p.record, nil) != nil
	}
}

// pin records in next, under Restart, the size that each instance has by the
// present record. It keeps that size until it is replaced.
func (p *pod) pin(next *store.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case next.Spec.GetResize() != pb.Resize_RESIZE_RESTART || !p.exists():
		next.Pins = nil
	case p.listedAt != 0: // or else the containers are unknown, and old pins stay
		next.Pins = map[string]store.Size{}
		for _, c := range p.ledger().instances() {
			next.Pins[c.ID] = store.Size(p.target(c))
		}
	}
}

// desired returns the size that a version's count, and any open step, call for.
func desired(r *store.Record, v *pb.VersionSpec) costmodel.Resources {
	users := r.Users[v.GetName()]
	if r.Step != nil && r.Step.To == v.GetName() {
		users += r.Step.Users
	}
	return convert.Sizing(v).Size(users)
}

// versionSpec returns the named version, or nil.
func versionSpec(spec *pb.Spec, name string) *pb.VersionSpec {
	for _, v := range spec.GetVersions() {
		if v.GetName() == name {
			return v
		}
	}
	return nil
}
