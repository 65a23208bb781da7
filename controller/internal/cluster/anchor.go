package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/controller/internal/objects"
)

const (
	// lostAfter is how far past their grace period Pods must be, for their node
	// to be taken as lost.
	lostAfter = 10 * time.Second
	// minLifetime keeps a Pod that fails at once from being replaced in a loop.
	minLifetime = 10 * time.Second
)

// keepObjects makes the Pods and Services match what has been accepted.
func (s *pass) keepObjects(ctx context.Context) error {
	if err := s.deleteAll(ctx, s.stale); err != nil || s.status.Accepted == nil {
		return err
	}
	if !s.anchored() {
		return s.rebuild(ctx)
	}
	if s.anchor.Spec.NodeName == "" && s.anchor.Annotations[objects.AnnotationHash] != objects.Hash(s.p.Spec.Anchor) {
		return s.delete(ctx, s.anchor) // the new constraints may suit a node
	}
	if node := s.anchor.Spec.NodeName; node != s.status.Node {
		s.status.Node = node
		s.note("Scheduled", "anchor %s is on %s", s.anchor.Name, node)
	}
	return s.keepMembers(ctx)
}

func (s *pass) anchored() bool { return s.anchor != nil && !leaving(s.anchor) && !finished(s.anchor) }

// reported says whether the node's part of the status is about this anchor.
func (s *pass) reported() bool {
	return s.anchored() && s.status.Report.Anchor == s.status.Anchor && len(s.status.Report.Conditions) > 0
}

// budgetInForce says whether the agent would place a member under this anchor,
// and not under an earlier one that is still on the node.
func (s *pass) budgetInForce() bool {
	return s.reported() && meta.IsStatusConditionTrue(s.status.Report.Conditions, "Anchored") &&
		strings.Contains(strings.ReplaceAll(s.status.Cgroup, "_", "-"), string(s.anchor.UID))
}

// rebuild stops what is left of the last anchor, and then makes a new one.
func (s *pass) rebuild(ctx context.Context) error {
	left := slices.Concat(slices.Collect(maps.Values(s.members))...)
	if s.anchor != nil && !leaving(s.anchor) && !s.passed(s.anchor.CreationTimestamp.Add(minLifetime)) {
		return nil
	}
	// The members' grace period is the shorter, so it is the first to show
	// that no kubelet answers.
	witnesses := left
	if s.anchor != nil {
		if left = append(left, s.anchor); len(witnesses) == 0 {
			witnesses = left
		}
	}
	if slices.ContainsFunc(left, func(pod *corev1.Pod) bool { return !leaving(pod) }) {
		return s.deleteAll(ctx, left)
	}
	if slices.ContainsFunc(witnesses, func(pod *corev1.Pod) bool { return !s.passed(pod.DeletionTimestamp.Add(lostAfter)) }) {
		return nil
	}
	return s.build(ctx)
}

// build makes an anchor. The first comes with all the Services and members or
// not at all, and last, so that nothing runs until everything has been admitted.
// After that, a version that is rejected must not keep the others down.
func (s *pass) build(ctx context.Context) error {
	name := s.p.Name + "-anchor-" + rand.String(5)
	var all []client.Object
	var members []*corev1.Pod
	for _, v := range s.status.Accepted.Versions {
		member, err := objects.Member(s.p, &v, name)
		if err != nil {
			return err
		}
		members = append(members, member)
		if s.status.Anchor != "" {
			continue
		}
		if s.services[v.Name] == nil {
			all = append(all, objects.Service(s.p, member))
		}
		all = append(all, member)
	}
	anchor := objects.Anchor(s.p, name, s.Installation, members)
	if !s.create(ctx, "anchor", append(all, anchor)...) {
		return nil
	}
	if s.status.Anchor != "" {
		s.note("Rebuilding", "anchor %s replaces %s, with %s", name, s.status.Anchor, s.status.Users)
	}
	s.anchor, s.members = anchor, nil
	s.status.Anchor, s.status.Node = name, ""
	return nil
}
