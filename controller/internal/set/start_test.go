package set

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
)

// The replicas of a set with no status may speak of a step that the set knows nothing of.
func TestStartWaitsForAReplicaToLeaveWhileAnotherGrows(t *testing.T) {
	o := Observed{Now: time.Unix(1e9, 0), NewID: "x7k2m9q4w8zt"}
	err := yaml.UnmarshalStrict([]byte(`
set:
  metadata: {name: shop}
  spec:
    budget: {cpu: 1, memory: 1Gi}
    versions:
      - {name: a, users: 2, base: {cpu: 100m, memory: 16Mi}, perUser: {cpu: 100m, memory: 1Mi}, template: {spec: {containers: [{name: app, image: app}]}}}
replicas:
  - {metadata: {name: shop-n0001}, spec: {replica: {set: shop, state: Leaving}}}
  - {metadata: {name: shop-n0002}, spec: {replica: {set: shop, state: Joining}}, status: {replica: {growing: waiting for the node}}}
`), &o)
	if err != nil {
		t.Fatal(err)
	}
	d := Decide(o)
	ready := meta.FindStatusCondition(d.Status.Conditions, v1alpha1.ConditionReady)
	if d.Status.Accepted != nil || !d.Changes.Empty() || !strings.Contains(ready.Message, "shop-n0001: it is being taken out of the Services") {
		t.Errorf("got %s %q and the revisions %v", ready.Reason, ready.Message, d.Status.Revisions)
	}
}

// A set that is restored in mid-handover may have one replica, which is about to join and serves nothing yet.
func TestNoUsersMoveBeforeAReplicaHasJoined(t *testing.T) {
	joining := &v1alpha1.PolyPod{Spec: v1alpha1.Spec{Replica: &v1alpha1.Replica{State: v1alpha1.ReplicaJoining}}}
	v := newView(&Observed{Set: &v1alpha1.PolyPodSet{}})
	v.replicas = []replica{{PolyPod: joining, answer: &v1alpha1.ReplicaStatus{}}}
	if err := v.whyJoining(v.replicas[0]); err != nil {
		t.Fatalf("the replica is not about to join: %v", err)
	}
	if err := v.checkDestination("green"); err == nil || !strings.Contains(err.Error(), "about to join") {
		t.Errorf("got %v", err)
	}
}

func TestNoUsersMoveToAServiceThatHasJustBeenMadeAgain(t *testing.T) {
	set, now := &v1alpha1.PolyPodSet{}, time.Unix(1e9, 0)
	set.Status.Revisions = []v1alpha1.RevisionStatus{{Name: "green", Service: "shop-green"}}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "shop-green", CreationTimestamp: metav1.NewTime(now)}}
	service.OwnerReferences = []metav1.OwnerReference{objects.SetOwnerReference(set)}
	serving := &v1alpha1.PolyPod{Spec: v1alpha1.Spec{Replica: &v1alpha1.Replica{State: v1alpha1.ReplicaServing}}}
	serving.Status.Replica = &v1alpha1.ReplicaStatus{Versions: []v1alpha1.ReplicaVersion{{Name: "green", Serving: true, Reachable: true}}}
	for age, mayMove := range map[time.Duration]bool{0: false, decision.ProxyDelay: true} {
		v := newView(&Observed{Set: set, Objects: Objects{Services: []*corev1.Service{service}}, Now: now.Add(age)})
		v.replicas = []replica{{PolyPod: serving, answer: serving.Status.Replica}}
		if err := v.checkDestination("green"); err == nil != mayMove {
			t.Errorf("after %v: got %v", age, err)
		}
	}
}
