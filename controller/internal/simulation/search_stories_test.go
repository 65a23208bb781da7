package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/kube"
)

// These stories are of nodes that have room for an anchor, and not for all its members' sidecars.

func TestAnchorMovesToWhereItsMembersFit(t *testing.T) {
	tellFrom(t, 4, func(s story) {
		s.nodes[0].sidecars = new(0)
		s.create(newSpec(), nil)
	}, func(s story) {
		if status := s.polypod().Status; s.home() != s.nodes[1] || status.Search != nil {
			s.t.Errorf("it is on %s, and its search is %v", status.Node, status.Search)
		}
		s.wantTally(v1alpha1.EventMemberCannotRun, 1)
	})
}

func TestNodesAreTriedAgain(t *testing.T) {
	tell(t, nil, func(s story) {
		for _, n := range s.nodes {
			n.sidecars = new(0)
		}
		s.evictAll(s.home())
		s.await(v1alpha1.ReasonProgressDeadlineExceeded, "It has left", "no node is available")
		s.runFor(time.Hour)
		s.nodes[0].sidecars = nil
		s.await(v1alpha1.ReasonRunning)
	})
}

// The set may see the replica's status while the anchor is moving.
func TestReplicaThatMovesItselfIsNotReplaced(t *testing.T) {
	spec := newSetSpec()
	withOneReplica(&spec)
	tellFrom(t, 4, func(s story) {
		s.nodes[0].sidecars = new(0)
		s.createSet(spec, nil)
	}, func(s story) {
		s.wantTally(v1alpha1.EventReplicaCreated, 1)
	})
}

func TestSetMovesToMakeRoomForARelease(t *testing.T) {
	tellOfSet(t, withOneReplica, func(s story) {
		full, other := s.firstNode(), s.otherNode()
		full.sidecars = new(1)
		s.release("second")
		s.keeps(deadline, "it serves on", func() bool { return s.isAtStrength(1) })
		if s.reach(); s.firstNode() != other {
			s.t.Errorf("it is on %s", s.firstNode().name)
		}
		s.wantTally(v1alpha1.EventReplicaCreated, 2)
	})
}

func TestSetWhoseReleaseFitsNowhere(t *testing.T) {
	start := func(s story) {
		for _, n := range s.nodes {
			n.sidecars = new(1)
		}
		s.release("second")
		s.keeps(time.Hour, "it serves on", func() bool { return s.isAtStrength(1) })
		if !s.isStalled() || s.tally[v1alpha1.EventReplicaJoined] != 1 {
			s.t.Errorf("%d replicas have joined, and it is %v", s.tally[v1alpha1.EventReplicaJoined], s.condition(v1alpha1.ConditionReady))
		}
	}
	t.Run("IsReverted", func(t *testing.T) {
		tellOfSet(t, withOneReplica, func(s story) {
			first := s.staying()[0].Name
			start(s)
			s.release("first")
			if s.reach(); !slices.ContainsFunc(s.staying(), func(p *kube.PolyPod) bool { return p.Name == first }) {
				s.t.Errorf("%s has been replaced", first)
			}
		})
	})
	t.Run("GetsRoom", func(t *testing.T) {
		tellOfSet(t, withOneReplica, func(s story) {
			other := s.otherNode()
			start(s)
			other.sidecars = nil
			s.runFor(5 * time.Minute)
			s.reach()
		})
	})
}
