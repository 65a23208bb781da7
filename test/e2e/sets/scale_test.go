//go:build e2e

package sets

import (
	"fmt"
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/polypod/polypod/api/v1alpha1"
)

// scale runs "kubectl scale", and waits until the status has that many replicas.
func (s *set) scale(t *testing.T, replicas int32) {
	t.Helper()
	s.kubectl(t, "scale", "polypodset", s.Name, fmt.Sprint("--replicas=", replicas))
	s.await(t, fmt.Sprintf("has %d replicas", replicas), func(status *v1alpha1.SetStatus) bool {
		return status.Replicas == replicas && status.AvailableReplicas == replicas
	})
}

// awaitHandover waits for another step than the last to need approval, and returns its id.
func (s *set) awaitHandover(t *testing.T, last string) string {
	t.Helper()
	s.await(t, "waits for approval", func(status *v1alpha1.SetStatus) bool {
		return status.Order != nil && status.Order.Phase == v1alpha1.PhaseHandingOver && status.Order.ID != last
	})
	return s.Status.Order.ID
}

// testScale scales while a step is open, which a manual handover keeps it.
func testScale(t *testing.T, s *set) {
	s.Spec.Handover.Manual = true
	w := s.open(t).watch(t)
	s.retemplate(t, "hello:v1", "hello:v2")
	step := s.awaitHandover(t, "")

	// The new replica joins the step, and then has its share of each revision's traffic.
	s.scale(t, 3)
	s.awaitSizes(t, 2, 4)
	w.awaitHeard(t, "hello from v1", 3)
	three := s.anchors(t)
	wantAmong(t, w.wantAnchors, three)
	s.polypod(t, "approve", "--step", step)
	w.awaitHeard(t, "hello from v2", 3)

	step = s.awaitHandover(t, step)
	s.scale(t, 1)
	s.awaitSizes(t, 2, 4)
	w.wantAnchors = s.anchors(t)
	wantAmong(t, w.wantAnchors, three)
	s.polypod(t, "approve", "--step", step)
	w.awaitReleased(t, "hello from v2")
	w.stop(t)

	s.scale(t, 0)
	s.awaitState(t, v1alpha1.ReasonScaledToZero)
	s.wantCondition(t, v1alpha1.ConditionReady, true)
	s.wantCondition(t, v1alpha1.ConditionAvailable, false)
	s.awaitOutput(t, "", "polypods,pods", "{.items[*].metadata.name}")

	s.scale(t, 2)
	s.awaitSettled(t)
	s.awaitAnswer(t, w.ask, "hello from v2")
}

func wantAmong(t *testing.T, some, all map[types.UID]string) {
	t.Helper()
	both := maps.Clone(all)
	if maps.Copy(both, some); !maps.Equal(both, all) {
		t.Errorf("the anchors %v are not among %v", some, all)
	}
}
