//go:build e2e

package sets

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab/kube"
)

// controllerKill keeps evictions apart from the killing of a controller. One that the API server
// asks the dead Pod about is not held.
var controllerKill sync.Mutex

// testFaults releases an image that does not exist, mends that, and kills the
// controller in the release that follows. The other scenarios lose it too,
// wherever they are. With no loans, the members' own quotas must keep to the budget.
func testFaults(t *testing.T, s *set) {
	s.Spec.CPULending = v1alpha1.CPULendingNever
	w := s.open(t).watch(t)

	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	missing := registry.Listener.Addr().String() + "/hello:v2"
	s.retemplate(t, "localhost/polypod-hello:v1", missing)
	s.awaitState(t, string(v1alpha1.PhaseGrowing), "ImagePull")
	s.wantCondition(t, v1alpha1.ConditionReady, false)
	s.wantCondition(t, v1alpha1.ConditionAvailable, true)
	w.wantOnly(t, "hello from v1")

	s.setDrain(t, endlessDrain)
	s.retemplate(t, missing, "localhost/polypod-hello:v2")
	w.awaitHalfWay(t)
	controllerKill.Lock()
	defer controllerKill.Unlock()
	controller := s.Leader(t)
	s.Node(controller.Spec.NodeName).Kill(t, controller, "controller")
	s.setDrain(t, shortDrain)
	w.awaitReleased(t, "hello from v2")
	w.stop(t)

	// More would mean that it has crashed by itself.
	controller = kube.Get[corev1.Pod](t, s.Cluster, kube.System, controller.Name)
	if restarts := controller.Status.ContainerStatuses[0].RestartCount; restarts != 1 {
		t.Errorf("the controller was restarted %d times", restarts)
	}
}
