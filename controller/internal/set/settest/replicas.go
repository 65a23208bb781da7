package settest

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// traits are the ways in which a replica can differ from one that serves and is well.
var traits = map[string]func(*Scene, *v1alpha1.PolyPod){
	"joining": func(_ *Scene, p *v1alpha1.PolyPod) { takeOut(p, v1alpha1.ReplicaJoining) },
	"leaving": func(_ *Scene, p *v1alpha1.PolyPod) { takeOut(p, v1alpha1.ReplicaLeaving) },
	"left":    func(_ *Scene, p *v1alpha1.PolyPod) { p.Status.Replica.LeftAt = new(Ago(7 * time.Second)) },
	"drained": func(_ *Scene, p *v1alpha1.PolyPod) { p.Status.Replica.LeftAt = new(Ago(time.Minute)) },
	"silent":  func(_ *Scene, p *v1alpha1.PolyPod) { p.Generation++ },
	"behind":  func(_ *Scene, p *v1alpha1.PolyPod) { p.Status.Replica.Behind = "it is behind" },
	"growing": func(_ *Scene, p *v1alpha1.PolyPod) { p.Status.Replica.Growing = "it is growing" },
	"stuck":   func(_ *Scene, p *v1alpha1.PolyPod) { p.Status.Replica.Infeasible = true },
	"orphan":  func(_ *Scene, p *v1alpha1.PolyPod) { p.OwnerReferences = nil },
	"foreign": func(_ *Scene, p *v1alpha1.PolyPod) { p.OwnerReferences[0].UID = "another set" },
	"lost":    func(s *Scene, p *v1alpha1.PolyPod) { s.Nodes[p.Status.Node].Status.Conditions = nil },
	"crowded": func(s *Scene, p *v1alpha1.PolyPod) { p.Status.Node = s.PolyPods[0].Status.Node },
	"no-room": func(_ *Scene, p *v1alpha1.PolyPod) {
		p.Status.Node, p.Status.Replica.NoRoom = "", "0/2 nodes are available"
	},
	"evicted": func(_ *Scene, p *v1alpha1.PolyPod) {
		p.Annotations = map[string]string{v1alpha1.AnnotationEvicted: objects.Evicted(p, Now)}
	},
	"spreading":  func(_ *Scene, p *v1alpha1.PolyPod) { p.Spec.Replica.SpreadTo = []string{"elsewhere"} },
	"old-budget": func(_ *Scene, p *v1alpha1.PolyPod) { p.Spec.Budget.CPU = resource.MustParse("2") },
	"small":      func(_ *Scene, p *v1alpha1.PolyPod) { p.Spec.Budget.CPU = resource.MustParse("300m") },
	"resizable":  func(_ *Scene, p *v1alpha1.PolyPod) { p.Status.Report.Budget = p.Spec.Budget },
	"requested":  resizing(v1alpha1.ResizeRequested, ""),
	"withdrawn":  resizing(v1alpha1.ResizeWithdrawn, "its node is full"),
	"retrying":   resizing(v1alpha1.ResizeRequested, "its node is full"),
	"granted":    resizing(v1alpha1.ResizeGranted, ""),
	"resized":    resizing(v1alpha1.ResizeDone, ""),
	"lagging": func(s *Scene, p *v1alpha1.PolyPod) {
		s.State.Lagging = append(s.State.Lagging, v1alpha1.LaggingReplica{Name: p.Name, Since: Ago(151 * time.Second)})
	},
	"keeps-memory": func(_ *Scene, p *v1alpha1.PolyPod) {
		p.Status.Replica.Kept = &v1alpha1.KeptMemory{Revision: Old, PodUID: "old", Since: Ago(time.Minute)}
	},
	"old-down":    func(_ *Scene, p *v1alpha1.PolyPod) { takeDown(&p.Status.Replica.Versions[0]) },
	"new-down":    func(_ *Scene, p *v1alpha1.PolyPod) { takeDown(&p.Status.Replica.Versions[1]) },
	"new-faulty":  func(_ *Scene, p *v1alpha1.PolyPod) { addFault(&p.Status.Replica.Versions[1]) },
	"unlabelled":  func(_ *Scene, p *v1alpha1.PolyPod) { p.Status.Replica.Versions[0].Live = false },
	"new-unknown": func(_ *Scene, p *v1alpha1.PolyPod) { p.Status.Replica.Versions[1].Reachable = false },
}

// resizing returns the trait of a replica that has come some way to the set's budget.
func resizing(phase v1alpha1.ResizePhase, refusal string) func(*Scene, *v1alpha1.PolyPod) {
	return func(s *Scene, p *v1alpha1.PolyPod) {
		p.Status.Report.Budget, p.Spec.Replica.NextBudget = p.Spec.Budget, &s.State.Budget
		p.Status.Replica.Resize = &v1alpha1.AnchorResize{Budget: s.State.Budget, Phase: phase, Refusal: refusal}
	}
}

func takeOut(p *v1alpha1.PolyPod, state v1alpha1.ReplicaState) {
	p.Spec.Replica.State = state
	for i := range p.Status.Replica.Versions {
		version := &p.Status.Replica.Versions[i]
		version.Serving, version.Listed, version.Reachable = false, false, false
	}
}

func takeDown(version *v1alpha1.ReplicaVersion) {
	*version = v1alpha1.ReplicaVersion{Name: version.Name, Problem: "its Pod is not Ready"}
}

func addFault(version *v1alpha1.ReplicaVersion) {
	version.Faults, version.LastFault = 1, "its Pod was restarted"
}

// Name returns the name of the replica that Replicas makes for a letter.
func Name(letter string) string { return "shop-" + strings.Repeat(letter, 5) }

// Replicas gives a scene replicas that have answered for its present state, oldest first, each on a
// node of its own. A word such as "b+joining+behind" has a letter for the name, and some traits.
func Replicas(words string) Edit {
	return func(s *Scene) {
		// The set says what a replica's spec is, when it makes one.
		empty := *s
		empty.PolyPods, empty.Set = nil, s.Set.DeepCopy()
		empty.Set.Spec.Replicas = new(int32(1))
		model := empty.Fleet().Sync(false).Create[0].Objects[0].(*v1alpha1.PolyPod)

		for word := range strings.FieldsSeq(words) {
			parts := strings.Split(word, "+")
			p := s.addReplica(model.DeepCopy(), parts[0])
			for _, name := range parts[1:] {
				if traits[name] == nil {
					s.t.Fatalf("there is no trait %q", name)
				}
				traits[name](s, p)
			}
		}
		s.countTowardsScale()
	}
}

// countTowardsScale leaves out the replicas that are leaving, and those beyond the set's number.
func (s *Scene) countTowardsScale() {
	left := plan.Replicas(s.Set)
	for _, p := range s.PolyPods {
		if p.Spec.Replica.Scale = 0; left > 0 && p.Spec.Replica.State != v1alpha1.ReplicaLeaving {
			p.Spec.Replica.Scale, left = 1, left-1
		}
	}
}

func (s *Scene) addReplica(p *v1alpha1.PolyPod, letter string) *v1alpha1.PolyPod {
	p.Name, p.CreationTimestamp = Name(letter), Ago(time.Hour-time.Duration(len(s.PolyPods))*time.Second)
	p.Spec.Replica.State = v1alpha1.ReplicaServing
	p.Status = v1alpha1.Status{Node: letter, Replica: &v1alpha1.ReplicaStatus{}}
	p.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
	for _, version := range p.Spec.Versions {
		p.Status.Versions = append(p.Status.Versions, v1alpha1.VersionStatus{Name: version.Name, Users: version.Users})
		p.Status.Replica.Versions = append(p.Status.Replica.Versions, v1alpha1.ReplicaVersion{
			Name: version.Name, Serving: true, Live: version.Name == p.Spec.Replica.Live, Listed: true, Reachable: true,
			Pod: v1alpha1.PodHealth{ReadySince: Ago(time.Hour)},
		})
	}
	s.PolyPods = append(s.PolyPods, p)
	s.AddNode(letter)
	return p
}

// AddNode gives the scene a large node that is Ready.
func (s *Scene) AddNode(name string) {
	s.Nodes[name] = &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("8Gi")},
		},
	}
}
