// Package rollouttest builds what a decision about a PolyPod is made from, for the table tests of
// its parts. Package simulation has the stories that take more than one decision.
package rollouttest

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/rollout"
	"github.com/polypod/polypod/controller/internal/rollout/placement"
	"github.com/polypod/polypod/internal/convert/document"
	"github.com/polypod/polypod/internal/sizing"
)

// Now is the time of every scene.
var Now = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

// Size returns an amount of CPU and memory.
func Size(milliCPU, mib int64) v1alpha1.Resources {
	return document.Quantities(&pb.Resources{MilliCpu: milliCPU, MemoryBytes: mib << 20})
}

// Scene is an observation that a test changes.
type Scene struct{ rollout.Observed }

// New returns a lone PolyPod that has long had 4 users on blue, and is to have them on green.
func New() *Scene {
	p := &v1alpha1.PolyPod{}
	p.ObjectMeta = metav1.ObjectMeta{Namespace: "default", Name: "shop", UID: "shop", Generation: 2, Annotations: map[string]string{}}
	p.Spec = v1alpha1.Spec{Budget: Size(650, 512), Handover: v1alpha1.Handover{Webhook: &v1alpha1.Webhook{Service: "router"}}}
	p.Status = v1alpha1.Status{Anchor: "anchor", Node: "node1", Cgroup: "/kubepods.slice/kubepods-poduid_anchor.slice"}
	p.Status.Report = v1alpha1.Report{
		Anchor: "anchor", Accepted: 1, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionAnchored, Status: metav1.ConditionTrue}},
	}
	s := &Scene{rollout.Observed{PolyPod: p, Now: Now, NewID: "newid"}}
	s.EndpointsSince = map[types.UID]time.Time{}
	s.addPod(objects.Anchor(p, "anchor", objects.Installation{}, objects.Surroundings{}), "anchor")
	for i, name := range []string{"blue", "green"} {
		p.Spec.Versions = append(p.Spec.Versions, v1alpha1.Version{
			Name: name, Base: Size(10, 16), PerUser: Size(100, 1), Users: 4 * int64(i),
			Template: &runtime.RawExtension{Raw: []byte(`{"spec":{"containers":[{"name":"app"}]}}`)},
		})
		p.Status.Versions = append(p.Status.Versions, v1alpha1.VersionStatus{Name: name, Users: 4 - 4*int64(i)})
		s.Services = append(s.Services, objects.Service(p, s.AddMember(i, name, Size(10, 16))))
	}
	s.Accept()
	return s
}

// Accept has the node run the spec as it is now.
func (s *Scene) Accept() {
	s.PolyPod.Status.Accepted = decision.Revised(new(sizing.OfPolyPod(&s.PolyPod.Spec).Accepted), nil)
}

func (s *Scene) addPod(pod *corev1.Pod, name string) {
	since := metav1.NewTime(Now.Add(-time.Hour + time.Duration(len(s.Pods))*time.Second))
	pod.Name, pod.UID, pod.CreationTimestamp = name, types.UID("uid-"+name), since
	pod.Spec.NodeName, pod.Spec.SchedulingGates = "node1", nil
	for _, kind := range []corev1.PodConditionType{corev1.PodReady, corev1.ContainersReady} {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: since}
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
	}
	s.Pods, s.EndpointsSince[pod.UID] = append(s.Pods, pod), since.Time
}

// AddMember gives one of the versions, by its index, a Pod that is Ready and that the agent has seen.
func (s *Scene) AddMember(version int, name string, limits v1alpha1.Resources) *corev1.Pod {
	pod, _ := objects.Member(s.PolyPod, &s.PolyPod.Spec.Versions[version], "anchor", objects.Surroundings{}) // its template is sound
	s.addPod(pod, name)
	status := &s.PolyPod.Status.Versions[version]
	status.Instances = append(status.Instances, v1alpha1.Instance{PodUID: string(pod.UID), Running: true, Limits: limits})
	return pod
}

// Pod returns the Pod of a name.
func (s *Scene) Pod(name string) *corev1.Pod {
	return s.Pods[slices.IndexFunc(s.Pods, func(pod *corev1.Pod) bool { return pod.Name == name })]
}

// Inputs returns those of the scene's placement, with no policy yet.
func (s *Scene) Inputs() placement.Inputs {
	return placement.Inputs{PolyPod: s.PolyPod, Status: s.PolyPod.Status, World: s.World, Clock: decision.NewClock(s.Now), NewID: s.NewID}
}

// InPhase has the PolyPod issue its next order, which is a step of 2 users, and puts that in a
// phase. The node has begun the step, and the checkpoint has it.
func (s *Scene) InPhase(phase v1alpha1.Phase) *Scene {
	status := &s.PolyPod.Status
	s.NewID, status.Order = "step", nil
	status.Order = rollout.Decide(s.Observed).Status.Order
	status.Order.Phase, status.Report.Begun, s.NewID = phase, status.Order.ID, "newid"
	s.PolyPod.Annotations[v1alpha1.AnnotationCheckpoint] = rollout.Decide(s.Observed).Checkpoint.Text
	return s
}

// Decide returns the decision about the scene, and fails the test if that changes the scene.
func (s *Scene) Decide(t *testing.T) rollout.Decision {
	t.Helper()
	before := s.PolyPod.DeepCopy()
	d := rollout.Decide(s.Observed)
	if !equality.Semantic.DeepEqual(before, s.PolyPod) {
		t.Error("Decide has changed what it was given")
	}
	return d
}

// Describe sums up some writes.
func Describe(c decision.Changes) string {
	var all []string
	for _, deletion := range c.Delete {
		all = append(all, "delete "+deletion.Object.GetName())
	}
	for _, batch := range c.Create {
		all = append(all, "create "+batch.Name)
	}
	for _, update := range c.Update {
		all = append(all, "update "+update.After.GetName())
	}
	return strings.Join(all, ", ")
}
