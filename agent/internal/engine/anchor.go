package engine

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/cri"
)

// chooseAnchorLocked prefers an anchor that members live under, then the present
// one, then the oldest.
func (p *polyPod) chooseAnchorLocked() *container {
	var anchors []*container
	for _, c := range p.node.containers {
		if c.Anchor && c.Running {
			anchors = append(anchors, c)
		}
	}
	if len(anchors) == 0 {
		return nil
	}
	rank := func(anchor *container) int {
		switch {
		case p.hasMembersLocked(anchor):
			return 0
		case path.Dir(anchor.Cgroup) == p.tree.Parent:
			return 1
		}
		return 2
	}
	return slices.MinFunc(anchors, func(a, b *container) int {
		return cmp.Or(rank(a)-rank(b), a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
}

// hasMembersLocked reports whether any member is placed under an anchor.
func (p *polyPod) hasMembersLocked(anchor *container) bool {
	tree := cgroup.Tree{Parent: path.Dir(anchor.Cgroup)}
	for _, c := range p.node.containers {
		if tree.Holds(c.Cgroup) {
			return true
		}
	}
	return false
}

// releaseAnchors lets each anchor that has no member exit, if it has
// been asked to. When an anchor ends, the kubelet kills all beneath it.
func (p *polyPod) releaseAnchors() {
	var idle []cri.Container
	p.mu.Lock()
	for _, c := range p.node.containers {
		if c.Anchor && c.Running && !p.hasMembersLocked(c) {
			idle = append(idle, c.Container.Container)
		}
	}
	p.mu.Unlock()
	for _, anchor := range idle {
		p.engine.releaseAnchor(anchor)
	}
}

// releaseOrphans does the same for anchors whose PolyPod the engine does not
// hold. Their deletion would otherwise take their whole grace period.
func (e *Engine) releaseOrphans(l *listing) {
	for _, anchor := range l.containers {
		k := key{anchor.Namespace, anchor.PolyPod}
		if !anchor.Anchor || !anchor.Running || e.lookup(k) != nil || l.incomplete[k] != nil {
			continue
		}
		tree := cgroup.Tree{Parent: path.Dir(cgroup.Locate(anchor.CgroupsPath))}
		if !slices.ContainsFunc(l.containers, func(c cri.Container) bool { return tree.Holds(cgroup.Locate(c.CgroupsPath)) }) {
			e.releaseAnchor(anchor)
		}
	}
}

// ReleaseTerminatedAnchors lets every anchor exit that has had SIGTERM, even if it has members. While
// the agent's registration with NRI is pending, the runtime waits for such an anchor, the anchor for
// its members, and they for the runtime. An anchor that is in its preStop hook holds nobody up.
func (e *Engine) ReleaseTerminatedAnchors(ctx context.Context) {
	for _, anchor := range e.list(ctx, "").containers {
		if !anchor.Anchor || !anchor.Running {
			continue
		}
		// The hook would be a second process. An anchor that has not been asked to stop ignores its release.
		if pids, _ := e.cfg.Cgroups.Procs(cgroup.Locate(anchor.CgroupsPath)); len(pids) == 1 {
			e.releaseAnchor(anchor)
		}
	}
}

func (e *Engine) releaseAnchor(anchor cri.Container) {
	if e.cfg.ReleaseAnchor == nil {
		return
	}
	// The check keeps a reused pid from being signalled.
	if pids, _ := e.cfg.Cgroups.Procs(cgroup.Locate(anchor.CgroupsPath)); slices.Contains(pids, anchor.PID) {
		e.cfg.ReleaseAnchor(anchor.PID)
	}
}
