//go:build e2e

package applications

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/polypod/polypod/api/v1alpha1"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

const (
	mib     = 1 << 20
	tenants = 20
)

// shop is an example's PolyPod and its router, in a namespace of their own.
type shop struct {
	*kube.Cluster
	t         *testing.T
	namespace string
	spec      v1alpha1.Spec
}

// newShop starts the router, and reads an example with each pair of edits
// replacing some of its text.
func newShop(t *testing.T, c *kube.Cluster, example string, edits ...string) *shop {
	var p v1alpha1.PolyPod
	lab.Check(t, yaml.UnmarshalStrict([]byte(kube.Source(t, "examples/"+example+"/polypod.yaml", edits...)), &p))
	s := &shop{Cluster: c, t: t, namespace: c.Namespace(t, strings.ToLower(t.Name()[strings.LastIndex(t.Name(), "/")+1:])), spec: p.Spec}
	c.Apply(t, s.namespace, kube.Source(t, "examples/kubernetes/router.yaml", "blue=18", fmt.Sprint("blue=", tenants)))
	t.Cleanup(func() {
		lab.Check(t, c.Client.DeleteAllOf(lab.Context(t), &v1alpha1.PolyPod{}, client.InNamespace(s.namespace)))
	})
	return s
}

func (s *shop) get() *v1alpha1.PolyPod {
	return kube.Get[v1alpha1.PolyPod](s.t, s.Cluster, s.namespace, "shop")
}

func (s *shop) open(users int64) {
	s.t.Helper()
	s.spec.Versions[0].Users = users
	polypod := &v1alpha1.PolyPod{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "shop"}, Spec: *s.spec.DeepCopy()}
	lab.Check(s.t, s.Client.Create(s.t.Context(), polypod))
	s.awaitUsers(users, 0)
}

func (s *shop) close() {
	s.t.Helper()
	p := s.get()
	lab.Check(s.t, s.Client.Delete(s.t.Context(), p, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	s.AwaitGone(s.t, p)
}

func (s *shop) setUsers(blue, green int64) {
	s.t.Helper()
	s.Kubectl(s.t, "patch", "polypod", "shop", "-n", s.namespace, "--type=json", "--patch", fmt.Sprintf(
		`[{"op": "add", "path": "/spec/versions/0/users", "value": %d}, {"op": "add", "path": "/spec/versions/1/users", "value": %d}]`,
		blue, green))
}

// await waits until the status of the latest spec passes a test. A release takes
// longer than the lab's patience, so that starts again whenever users move.
func (s *shop) await(what string, test func(status v1alpha1.Status, ready metav1.Condition) bool) (status v1alpha1.Status) {
	s.t.Helper()
	for passed := false; !passed; {
		status = kube.Await(s.t, s.Cluster, s.namespace, "shop", what, func(p *v1alpha1.PolyPod) bool {
			ready := meta.FindStatusCondition(p.Status.Conditions, "Ready")
			if ready == nil || ready.ObservedGeneration != p.Generation {
				return false
			}
			passed = test(p.Status, *ready)
			return passed || p.Status.Users != status.Users
		}).Status
	}
	return status
}

func (s *shop) awaitUsers(blue, green int64) {
	s.t.Helper()
	users := fmt.Sprintf("blue=%d,green=%d", blue, green)
	s.await("runs with "+users, func(status v1alpha1.Status, ready metav1.Condition) bool {
		return ready.Reason == "Running" && status.Users == users
	})
}

func (s *shop) router() string { return s.ServiceAddress(s.t, s.namespace, "shop-router") }

// load has each of so many tenants send about five requests a second.
func (s *shop) load(tenants int64) *lab.Load {
	return lab.StartLoadEvery(s.t, 200*time.Millisecond/time.Duration(tenants), s.router(), int(tenants))
}

// measure runs the shop at its example's sizes with more and more tenants, and
// returns what the agent then recommends.
func (s *shop) measure() (sizes *pb.RecommendResponse) {
	s.t.Helper()
	s.open(0)
	defer s.close()
	agent := s.Node(s.get().Status.Node).Agent(s.t)
	for _, users := range []int64{0, tenants / 2, tenants} {
		s.setUsers(users, 0)
		s.awaitUsers(users, 0)
		stop := func() {}
		if users > 0 {
			stop = s.load(users).Stop
		}
		lab.Eventually(s.t, fmt.Sprintf("blue has been sampled with %d users", users), func() (err error) {
			sizes, err = agent.API.Recommend(s.t.Context(), &pb.RecommendRequest{Ref: &pb.Ref{Namespace: s.namespace, Name: "shop"}})
			if err == nil && !slices.ContainsFunc(sizes.GetVersions()[0].GetObservations(), func(o *pb.Observation) bool {
				return o.GetUsers() == users && o.GetCpuSamples() >= 10
			}) {
				err = fmt.Errorf("the agent has %v", sizes)
			}
			return err
		})
		stop()
	}
	agent.Namespace = s.namespace
	s.t.Logf("polypod recommend:\n%s", agent.CLI("recommend", "shop"))
	return sizes
}

// resize gives both versions the sizes recommended for blue, and the shop a
// memory budget with some to spare beyond a step of one tenant.
func (s *shop) resize(sizes *pb.RecommendResponse, spareMiB int64) {
	blue := sizes.GetVersions()[0]
	size := func(milliCPU, bytes int64) v1alpha1.Resources {
		return v1alpha1.Resources{
			CPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
			Memory: *resource.NewQuantity(bytes, resource.BinarySI),
		}
	}
	for i := range s.spec.Versions {
		s.spec.Versions[i].Base = size(blue.GetBaseMilliCpu(), blue.GetBaseMemoryBytes())
		s.spec.Versions[i].PerUser = size(blue.GetPerUserMilliCpu(), blue.GetPerUserMemoryBytes())
	}
	steady := blue.GetBaseMemoryBytes() + tenants*blue.GetPerUserMemoryBytes() + sizes.GetSharedMemoryBytes()
	s.spec.SharedMemory.Set(sizes.GetSharedMemoryBytes())
	peak := steady + blue.GetBaseMemoryBytes() + blue.GetPerUserMemoryBytes()
	// The CPU has room for a step of half the tenants, so it is memory that binds.
	s.spec.Budget = size(2*blue.GetBaseMilliCpu()+tenants*3/2*blue.GetPerUserMilliCpu()+10, (peak/mib+spareMiB)*mib)
	s.t.Logf("the steady size is %.1fMi, and the budget %s and %s", float64(steady)/mib, &s.spec.Budget.CPU, &s.spec.Budget.Memory)
}

// watch starts a client of every tenant and a witness of the members' cgroups,
// and returns a function that checks what they saw.
func (s *shop) watch() func() {
	status := s.get().Status
	node := s.Node(status.Node)
	containers := func() []kube.Container {
		containers, err := node.Containers(s.namespace, "shop")
		lab.Check(s.t, err)
		return containers
	}
	anchor := kube.Get[corev1.Pod](s.t, s.Cluster, s.namespace, status.Anchor)
	before, load := containers(), s.load(tenants)
	witness := lab.WatchEvery(s.t, 25*time.Millisecond, func() []string { return lab.Children(node.Private(string(anchor.UID))) })
	return func() {
		s.t.Helper()
		// With loans, the members' quotas may add up to more than the budget.
		room := lab.Size{MilliCPU: lab.Unlimited, MemoryBytes: s.spec.Budget.Memory.Value() - s.spec.SharedMemory.Value()}
		kube.WantSmoothMigration(s.t, load, witness, room)
		if after := containers(); len(before) != 3 || !slices.Equal(before, after) {
			s.t.Errorf("the containers were\n%v\nand are\n%v", before, after)
		}
	}
}

func (s *shop) wantTenants(want string) {
	s.t.Helper()
	if got, err := lab.Get("http://" + s.router() + "/tenants"); strings.TrimSpace(got) != want {
		s.t.Errorf("the router has %s, %v; want %s", got, err, want)
	}
}
