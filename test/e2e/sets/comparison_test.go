//go:build e2e

package sets

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// This file runs one application as a Deployment, as a measured set and as a declared set, has the
// cluster do the same to all three, and holds the sets against the Deployment.

// disruption is something that befalls node1, or the Pods on it.
type disruption struct {
	name string
	// prepare, if set, comes before the applications start.
	prepare func(*round)
	// strike returns once the disruption has had its whole effect.
	strike func(*round)
	// kills is set if Pods end with no grace, so that a Deployment which loses no request has only been lucky.
	kills bool
	// exceptions has the ways in which a set may fare worse. The manual has the reasons.
	exceptions []string
	// isCostly is set if every replica on the node gets a successor at once. The whole cluster shares this machine's
	// cores, and four sets would then wait for each other, while the Deployments are done before that load begins.
	isCostly bool
}

// replicaCounts returns, for each round, the numbers of replicas that are in it.
func (d disruption) replicaCounts() [][]int {
	if d.isCostly {
		return [][]int{{1}, {2}}
	}
	return [][]int{{1, 2}}
}

// exceptionTime is how long a set has to recover where it may fare worse.
const exceptionTime = 45 * time.Second

// TestComparison plays each disruption, at rest and in mid-release.
func TestComparison(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft")
	c := kube.Start(t, 2, kube.Images())
	for _, node := range c.Nodes {
		node.TurnValidatorOff() // as containerd comes
	}
	c.Install(t, requests, `controller.nodeSelector.kubernetes\.io/hostname=node2`)
	prepareForDisruptions(t, c)
	var table []string
	for i, d := range disruptions {
		for _, when := range []string{atRest, inMidRelease} {
			for turn, counts := range d.replicaCounts() {
				t.Run(fmt.Sprintf("%s/%s/replicas %v", d.name, when, counts), func(t *testing.T) {
					id := fmt.Sprintf("%s%d-%d", when[:2], i, turn)
					r := &round{T: t, Cluster: c, node: c.Nodes[0], id: id, isReleasing: when == inMidRelease}
					r.play(d, counts)
					table = append(table, r.judge(d, when)...)
				})
			}
		}
	}
	t.Logf("failed requests and time to recover, of a Deployment, a measured set and a declared set:\n%s", strings.Join(table, "\n"))
}

const atRest, inMidRelease = "at rest", "in mid-release"

// The ways to run the application.
const (
	deployment  = "deployment"
	measuredSet = "measured"
	declaredSet = "declared"
)

// round is one disruption of the application in each of those ways, with one replica, two, or both. Each has one replica on the node.
type round struct {
	*testing.T
	*kube.Cluster
	node        *kube.Node
	id          string
	isReleasing bool
	contenders  []*contender
}

// contender is the application in one way and size.
type contender struct {
	*set
	way      string
	replicas int
	// victims are the application's Pods on the node before the disruption.
	victims []corev1.Pod
	traffic *lab.Traffic
	sent    lab.Exchanges

	mu sync.Mutex
	// endpoints is how many ready ones its Service has, and wanted how many it had before the disruption.
	endpoints, wanted int
	// downFrom and downUntil enclose the times at which it had fewer, or failed a request.
	downFrom, downUntil time.Time
}

// application prefers node1 for its first replica. Its hook lets the proxies follow, as a production service's does.
func application(replicas int) ordinary {
	where := prefersNode1
	if replicas > 1 {
		where = `topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway,
      labelSelector: {matchLabels: {app: hello}}}]`
	}
	return ordinary{replicas: replicas, pod: where, container: fmt.Sprintf(`image: %q, args: [":8080"], %s,
      lifecycle: {preStop: {sleep: {seconds: 10}}}, resources: {requests: {cpu: 50m, memory: 64Mi}}`, lab.WorkloadImage, probed)}
}

func (r *round) play(d disruption, replicaCounts []int) {
	if d.prepare != nil {
		d.prepare(r)
	}
	r.AwaitNode(r, r.node)
	for _, replicas := range replicaCounts {
		for _, way := range []string{deployment, measuredSet, declaredSet} {
			c := &contender{set: inNamespace(r.T, r.Cluster, fmt.Sprintf("%s-%s-%d", r.id, way, replicas)), way: way, replicas: replicas}
			r.contenders = append(r.contenders, c)
			c.apply(r.T, 0)
			c.countEndpoints(r.T)
			r.Cleanup(func() { c.remove(r.T) })
		}
	}
	r.each(func(c *contender) { c.awaitEndpoints(r.T, c.replicas) })
	if r.isReleasing {
		r.each(func(c *contender) { c.apply(r.T, 1) })
	}
	r.each(func(c *contender) { c.awaitStart(r) })
	r.each(func(c *contender) { c.startTraffic(r.T) })
	d.strike(r)
	r.each(func(c *contender) { c.awaitRecovery(r.T) })
}

func (r *round) each(do func(*contender)) {
	for _, c := range r.contenders {
		do(c)
	}
}

// sets returns the contenders that are no Deployments.
func (r *round) sets() []*contender {
	return slices.DeleteFunc(slices.Clone(r.contenders), func(c *contender) bool { return c.way == deployment })
}

// apply starts the application, or with a later release, a rollout that stays open with both revisions Ready.
func (c *contender) apply(t *testing.T, release int) {
	manifests := application(c.replicas).manifest(release)
	switch c.way {
	case measuredSet:
		manifests = strings.Replace(manifests, asDeployment, asSet, 1)
	case declaredSet:
		convert := c.Command(lab.Bin("polypod"), "convert", "-f", "-", "--memory", "64Mi")
		convert.Stdin = strings.NewReader(manifests)
		manifests = lab.Output(t, convert)
	}
	if release > 0 && c.way == deployment {
		manifests = strings.Replace(manifests, "\nspec:\n", "\nspec:\n  minReadySeconds: 500\n", 1)
	} else if release > 0 {
		manifests = strings.Replace(manifests, "\nspec:\n", "\nspec:\n  checks: {seconds: 3600}\n", 1)
	}
	c.Apply(t, c.ns(), manifests)
}

// remove keeps new Pods from taking the place of those that the end of the test deletes.
func (c *contender) remove(t *testing.T) {
	c.kubectl(t, "delete", "deployments,polypodsets", "--all", "--wait=false")
}

// awaitStart waits until it is at rest, or its new revision serves, and notes how it then runs.
func (c *contender) awaitStart(r *round) {
	wanted := c.replicas
	switch {
	case c.way != deployment && r.isReleasing:
		c.await(r.T, "has moved its traffic", isBeingChecked)
	case c.way != deployment:
		c.awaitState(r.T, v1alpha1.ReasonRunning)
	case r.isReleasing:
		wanted++
	}
	c.awaitEndpoints(r.T, wanted)
	c.victims = slices.DeleteFunc(c.Pods(r, c.ns(), map[string]string{"app": "hello"}), r.isElsewhere)
	if len(c.victims) == 0 {
		r.Fatalf("%s has no Pod on %s", c.ns(), r.node.Name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted = wanted
}

func isBeingChecked(status *v1alpha1.SetStatus) bool {
	order := status.Order
	return order != nil && !order.Undo && (order.Phase == v1alpha1.PhaseDraining || order.Phase == v1alpha1.PhaseChecking)
}

func (c *contender) countEndpoints(t *testing.T) {
	watcher, err := c.Client.Watch(t.Context(), &discoveryv1.EndpointSliceList{},
		client.InNamespace(c.ns()), client.MatchingLabels{discoveryv1.LabelServiceName: "hello"})
	lab.Check(t, err)
	go func() {
		for event := range watcher.ResultChan() {
			if slice, isSlice := event.Object.(*discoveryv1.EndpointSlice); isSlice {
				c.noteEndpoints(len(kube.ReadyEndpoints(slice)))
			}
		}
	}()
}

func (c *contender) noteEndpoints(endpoints int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if min(c.endpoints, endpoints) < c.wanted {
		c.noteDownLocked(time.Now())
	}
	c.endpoints = endpoints
}

func (c *contender) noteDownLocked(at time.Time) {
	if c.downFrom.IsZero() || at.Before(c.downFrom) {
		c.downFrom = at
	}
	if at.After(c.downUntil) {
		c.downUntil = at
	}
}

func (c *contender) awaitEndpoints(t *testing.T, least int) {
	t.Helper()
	lab.Eventually(t, fmt.Sprintf("%s has %d ready endpoints", c.ns(), least), func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.endpoints < least {
			return fmt.Errorf("it has %d", c.endpoints)
		}
		return nil
	})
}

// requestsPerSecond go to each contender, on a new connection each and with no retries.
const requestsPerSecond = 10

func (c *contender) startTraffic(t *testing.T) {
	caller := &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	url := "http://" + c.ServiceAddress(t, c.ns(), "hello") + "/healthz"
	ask := func(int) error { _, err := lab.GetAs(caller, url, "hello", nil); return err }
	lab.Eventually(t, c.ns()+" answers", func() error { return ask(0) })
	c.traffic = lab.StartTraffic(t, requestsPerSecond, ask)
}

// awaitRecovery waits until it has its endpoints again, and has answered every request of a second.
func (c *contender) awaitRecovery(t *testing.T) {
	t.Helper()
	if c.traffic == nil {
		return
	}
	c.awaitEndpoints(t, c.wanted)
	lab.Eventually(t, c.ns()+" answers again", func() error {
		c.sent = append(c.sent, c.traffic.Take()...)
		if last := c.sent[max(0, len(c.sent)-requestsPerSecond):]; len(last) < requestsPerSecond || len(last.Failed()) > 0 {
			return fmt.Errorf("%d of the last %d requests have failed", len(last.Failed()), len(last))
		}
		return nil
	})
}

// result is how a contender has fared.
type result struct {
	failed int
	down   time.Duration
}

func (r result) String() string { return fmt.Sprintf("%3d %5.1f s", r.failed, r.down.Seconds()) }

// isNoWorseThan reports whether it has lost no request where another lost none, and was back within 1.5× the time or 5 s more.
func (r result) isNoWorseThan(other result, d disruption) bool {
	return (other.failed > 0 || d.kills || r.failed == 0) && r.down <= max(other.down*3/2, other.down+5*time.Second)
}

func (c *contender) result() result {
	if c.traffic != nil {
		c.sent = append(c.sent, c.traffic.Stop()...)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, request := range c.sent.Failed() {
		c.noteDownLocked(request.Start)
	}
	return result{len(c.sent.Failed()), c.downUntil.Sub(c.downFrom)}
}

// judge holds each set against the Deployment of its size, and returns a row of results for each size.
func (r *round) judge(d disruption, when string) (rows []string) {
	for trio := range slices.Chunk(r.contenders, 3) {
		baseline := trio[0].result()
		row := fmt.Sprintf("%-42s %-14s %d: %v", d.name, when, trio[0].replicas, baseline)
		for _, c := range trio[1:] {
			got := c.result()
			isExcused := slices.Contains(d.exceptions, c.way) && got.down <= exceptionTime
			if row += fmt.Sprintf(" | %v", got); !got.isNoWorseThan(baseline, d) && !isExcused {
				r.Errorf("%s has %v, and its Deployment %v", c.ns(), got, baseline)
			}
			if r.isReleasing && c.traffic != nil {
				c.wantStillBeingChecked(r.T)
			}
		}
		r.Log(row)
		rows = append(rows, row)
	}
	return rows
}

func (c *contender) wantStillBeingChecked(t *testing.T) {
	if status := kube.Get[v1alpha1.PolyPodSet](t, c.Cluster, c.ns(), c.Name).Status; len(status.Failed) > 0 || !isBeingChecked(&status) {
		t.Errorf("the new revision of %s has been blamed: %+v, in %+v", c.ns(), status.Failed, status.Order)
	}
}
