//go:build e2e

// Package applications releases services that know nothing of PolyPod, on a
// real cluster, under load and in tight budgets.
package applications

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/apps"
	"github.com/polypod/polypod/test/lab/kube"
)

func TestMain(m *testing.M) {
	// The scenarios mostly wait, and the nodes have room for three budgets.
	if err := flag.Set("test.parallel", "3"); err != nil {
		panic(err)
	}
	lab.Main(m)
}

// These are what each budget has beyond a step of one tenant. CPython keeps some of the memory that it has freed.
const nodesSpareMiB, flasksSpareMiB = 6, 40

func TestApplications(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft", "node", "gunicorn")
	c := kube.Start(t, 2, kube.Images(), lab.Archive(t, apps.Node(t), apps.Python(t)))
	c.Install(t, "agent.extraArgs={--sample-interval=2s,--sample-cpu=0.1}")
	for name, run := range map[string]func(*testing.T){
		"Node":  func(t *testing.T) { testRelease(t, newShop(t, c, "node"), nodesSpareMiB) },
		"Flask": func(t *testing.T) { testRelease(t, newShop(t, c, "python"), flasksSpareMiB) },
		"NodeNeverCollects": func(t *testing.T) {
			testKeptMemory(t, newShop(t, c, "node", "--expose-gc --require /app/collect.js", ""))
		},
		"NodeHeapLimit": func(t *testing.T) { testHeapLimit(t, c) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t)
		})
	}
}

// testRelease takes a release half-way and back, and then all the way, in a tight budget.
func testRelease(t *testing.T, s *shop, spareMiB int64) {
	s.resize(s.measure(), spareMiB)
	s.open(tenants)
	check := s.watch()

	s.setUsers(0, tenants)
	half := s.await("is half-way", func(status v1alpha1.Status, _ metav1.Condition) bool { return status.Versions[1].Users >= tenants/2 })
	start := time.Now()
	s.setUsers(tenants, 0)
	s.awaitUsers(tenants, 0)
	t.Logf("the rollback of %d users took %v", half.Versions[1].Users, time.Since(start).Round(time.Second))
	s.wantTenants(fmt.Sprintf(`{"blue":%d}`, tenants))

	start = time.Now()
	s.setUsers(0, tenants)
	s.awaitUsers(0, tenants)
	t.Logf("the release took %v", time.Since(start).Round(time.Second))
	s.wantTenants(fmt.Sprintf(`{"green":%d}`, tenants))
	check()
}

// keptMemory is the message of a stall, whether the member's usage is level or still rising.
var keptMemory = regexp.MustCompile(`more memory.* holds .*(still uses|may be about to use more).*restart it`)

// testKeptMemory has a release stall on garbage, and then asks for it to be rolled back.
func testKeptMemory(t *testing.T, s *shop) {
	s.resize(s.measure(), nodesSpareMiB)
	s.spec.ProgressDeadlineSeconds = 60
	s.open(tenants)
	check := s.watch()
	settles := func(status v1alpha1.Status, ready metav1.Condition) bool {
		if ready.Reason != "ProgressDeadlineExceeded" {
			return ready.Reason == "Running"
		}
		t.Logf("at %s: %s", status.Users, ready.Message)
		if !keptMemory.MatchString(ready.Message) {
			t.Errorf("it does not match %s", keptMemory)
		}
		return true
	}

	s.setUsers(0, tenants)
	if status := s.await("has stalled", settles); status.Versions[0].Users == 0 {
		t.Fatal("the release has finished, so blue has collected its garbage")
	}
	s.setUsers(tenants, 0)
	s.await("has been rolled back, or has stalled again", settles)
	check()
}

// testHeapLimit grows a version from its base to a heap of over 400Mi.
func testHeapLimit(t *testing.T, c *kube.Cluster) {
	grow := func(t *testing.T, edits ...string) (*shop, error) {
		edits = append(edits, "- name: NODE_OPTIONS", "- {name: PRODUCTS, value: '150000'}\n          - name: NODE_OPTIONS")
		s := newShop(t, c, "node", append(edits, "memory: 10Mi", "memory: 40Mi")...)
		s.spec.Budget.Memory = resource.MustParse("1200Mi")
		s.open(0)
		s.setUsers(tenants, 0)
		s.awaitUsers(tenants, 0)
		s.load(1).Stop()
		// Each is asked for again and again, so that none expires.
		for n := range tenants {
			for tenant := range n + 1 {
				if _, err := lab.Get(fmt.Sprintf("http://%s/tenants/%d", s.router(), tenant)); err != nil {
					return s, err
				}
			}
		}
		return s, nil
	}

	t.Run("FromTheLargestSize", func(t *testing.T) {
		if _, err := grow(t); err != nil {
			t.Error(err)
		}
	})
	t.Run("FromTheLimitAtStart", func(t *testing.T) {
		s, err := grow(t, "--max-old-space-size=$(POLYPOD_MAX_MEMORY_MIB) ", "")
		if err == nil {
			t.Fatal("the heap has room without the recipe")
		}
		blue := c.Pods(t, s.namespace, map[string]string{v1alpha1.LabelVersion: "blue"})[0].Name
		kube.Await(t, c, s.namespace, blue, "has been restarted", func(pod *corev1.Pod) bool {
			return pod.Status.ContainerStatuses[0].RestartCount > 0
		})
		if log := c.Kubectl(t, "logs", "--previous", "-n", s.namespace, blue); !strings.Contains(log, "heap out of memory") {
			t.Errorf("blue ended with:\n%s", log)
		}
	})
}
