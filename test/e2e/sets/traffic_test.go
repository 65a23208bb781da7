//go:build e2e

package sets

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// TestTraffic runs sets behind Services, Ingresses and routes that are their users' own.
func TestTraffic(t *testing.T) {
	lab.Require(t, "kubelet", "helm", "nft", "traefik")
	c := kube.Start(t, 2, kube.Images())
	c.Install(t, requests)
	c.StartFullGateway(t)
	t.Run("with the webhook", func(t *testing.T) {
		for name, run := range map[string]func(*testing.T, *set){
			"kubectl": testTwoLines, "helm": testTwoLinesWithHelm, "steps": testStepsInUsersRoute, "put-back": testRouteIsPutBack,
			"tenants": testTenantsInUsersRoute, "grpc": testUsersGRPCRoute, "own-route": testGuardedOwnRoute, "refusals": testRefusals,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t, inNamespace(t, c, name))
			})
		}
	})
	t.Run("without", func(t *testing.T) { testWebhookIsUnreachable(t, inNamespace(t, c, "no-webhook")) })
}

const (
	asDeployment = "apiVersion: apps/v1\nkind: Deployment"
	asSet        = "apiVersion: polypod.io/v1alpha1\nkind: PolyPodSet"
)

// workload returns a Deployment or a set of an image's tag, with more fields of its spec. It has the
// preStop hook without which a Deployment's own rollout would fail requests behind Traefik.
func workload(kind, tag, more string) string {
	return fmt.Sprintf(`%s
metadata: {name: hello}
spec:
  selector: {matchLabels: {app: hello}}
  template:
    metadata: {labels: {app: hello}}
    spec:
      containers:
      - name: hello
        image: localhost/polypod-hello:%s
        env: [{name: FAULT, value: none}]
        ports: [{name: http, containerPort: 8080}]
        resources: {requests: {cpu: 50m, memory: 64Mi}}
        lifecycle: {preStop: {sleep: {seconds: 8}}}
        %s
  %s
`, kind, tag, probed, more)
}

func service(name, more string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s}, "+
		"spec: {selector: {app: hello}, ports: [{port: 80, targetPort: http}], %s}}\n", name, more)
}

func ingress(host string) string {
	return fmt.Sprintf(`---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: hello},
 spec: {rules: [{host: %s, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: hello, port: {number: 80}}}}]}}]}}
`, host)
}

func (s *set) host() string { return s.ns() + ".example" }

// serverSide runs "kubectl apply" or "kubectl diff" in that mode.
func (s *set) serverSide(verb, manifests string, flags ...string) error {
	cmd := s.Command("kubectl", append([]string{verb, "--server-side", "--namespace", s.ns(), "-f", "-"}, flags...)...)
	cmd.Stdin = strings.NewReader(manifests)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// applyAgainAndAgain does so until the function that it returns is called. Each apply must succeed.
func (s *set) applyAgainAndAgain(t *testing.T, pause time.Duration, manifests string, flags ...string) (stop func()) {
	applies := lab.Repeat(t, pause, func(int) error { return s.serverSide("apply", manifests, flags...) })
	return func() {
		t.Helper()
		if applies.Stop(); applies.Failed > 0 {
			t.Errorf("%d of %d applies failed, the first with %v", applies.Failed, applies.Sent, applies.FirstError)
		}
		t.Logf("%s: %d server-side applies", s.ns(), applies.Sent)
	}
}

// listeners are clients under constant load, by the way that they come in.
type listeners map[string]*listener

func (s *set) listenInsideAndOutside(t *testing.T) listeners {
	return listeners{
		"through Traefik":  s.listen(t, httpClient(kube.GatewayAddress, s.host(), nil)),
		"to the ClusterIP": s.listen(t, httpClient(s.ServiceAddress(t, s.ns(), "hello"), "hello", nil)),
	}
}

// await waits until all get one answer, from a set's Pods or from none. No request may have failed on the way.
func (all listeners) await(t *testing.T, what, text string, ofSet bool) {
	t.Helper()
	for name, client := range all {
		client.awaitOnly(t, text, ofSet)
		client.Take().WantNoFailure(t, what+", "+name)
	}
}

// releaseUnheard has a release to v2 begin, which no client may hear before users move to it.
func (s *set) releaseUnheard(t *testing.T, all listeners, begin func()) {
	t.Helper()
	witness := lab.Repeat(t, 200*time.Millisecond, func(int) error {
		var wasHeard bool
		for _, client := range all {
			wasHeard = wasHeard || client.hasHeardV2()
		}
		var now v1alpha1.PolyPodSet
		err := s.Client.Get(t.Context(), client.ObjectKey{Namespace: s.ns(), Name: "hello"}, &now)
		if order := now.Status.Order; wasHeard && order != nil && order.Phase == v1alpha1.PhaseGrowing {
			return errors.New("a request has reached a revision that has no users")
		}
		return err
	})
	begin()
	s.awaitState(t, v1alpha1.ReasonRunning)
	if witness.Stop(); witness.Failed > 0 {
		t.Error(witness.FirstError)
	}
	all.await(t, "the release", "hello from v2", true)
}

// slowToTrust keeps a new revision Ready and without users for a while.
const slowToTrust = "replicas: 2\n  minReadySeconds: 12"

// testTwoLines switches a Deployment over to a set that differs by two lines, releases that, and goes back.
func testTwoLines(t *testing.T, s *set) {
	rest := service("hello", "") + service("node-port", "type: NodePort") + service("headless", "clusterIP: None") + ingress(s.host())
	// Flux forces its applies.
	byFlux, asFlux := service("balanced", "type: LoadBalancer"), []string{"--force-conflicts", "--field-manager=kustomize-controller"}
	runDeployment := func(tag string) {
		lab.Check(t, s.serverSide("apply", workload(asDeployment, tag, slowToTrust)+rest))
		lab.Check(t, s.serverSide("apply", byFlux, asFlux...))
		s.kubectl(t, "rollout", "status", "deployment/hello", "--timeout", lab.Patience.String())
	}
	runDeployment("v1")
	const asStored = `jsonpath={range .items[*]}{.metadata.name} {.metadata.labels} {.metadata.annotations} {.spec}{"\n"}{end}`
	written, all := s.kubectl(t, "get", "services", "-o", asStored), s.listenInsideAndOutside(t)
	all["to the LoadBalancer"] = s.listen(t, httpClient(s.ServiceAddress(t, s.ns(), "balanced"), "hello", nil))
	stopKubectl, stopFlux := s.applyAgainAndAgain(t, time.Second, rest), s.applyAgainAndAgain(t, 2*time.Second, byFlux, asFlux...)

	lab.Check(t, s.serverSide("apply", workload(asSet, "v1", slowToTrust)+rest))
	s.awaitState(t, v1alpha1.ReasonRunning)
	s.kubectl(t, "delete", "deployment/hello", "--cascade=foreground")
	all.await(t, "the switch", "hello from v1", true)
	versions := s.kubectl(t, "get", "services", "hello", "balanced", "-o", "jsonpath={.items[*].metadata.resourceVersion}")

	s.releaseUnheard(t, all, func() { lab.Check(t, s.serverSide("apply", workload(asSet, "v2", slowToTrust)+rest)) })
	s.wantOnlyLivePodsBehind(t, "node-port", "headless")
	lab.Check(t, s.serverSide("diff", rest))
	if now := s.kubectl(t, "get", "services", "hello", "balanced", "-o", "jsonpath={.items[*].metadata.resourceVersion}"); now != versions {
		t.Errorf("a release or an apply has written the Services: their versions were %s, and are %s", versions, now)
	}
	if events := s.kubectl(t, "events", "--for", "polypodset/hello", "--types=Warning"); events != "" {
		t.Errorf("it has been warned:\n%s", events)
	}

	runDeployment("v2")
	wantNoGap := s.watchEndpoints(t, "hello")
	s.leave(t)
	wantNoGap()
	all.await(t, "the way back", "hello from v2", false)
	stopKubectl()
	stopFlux()
	if now := s.kubectl(t, "get", "services", "-o", asStored); now != written {
		t.Errorf("the Services were\n%s\nand are\n%s", written, now)
	}
}

// leave deletes a set whose Deployment runs again, and waits until only that has Pods.
func (s *set) leave(t *testing.T, flags ...string) {
	t.Helper()
	s.kubectl(t, append([]string{"delete", "polypodset/hello"}, flags...)...)
	s.awaitOutput(t, "ReplicaSet ReplicaSet", "pods", "{.items[*].metadata.ownerReferences[0].kind}")
}

// watchEndpoints returns a function that fails if a Service has at any moment since had no ready endpoint. A proxy
// that happens to miss such a moment fails no request.
func (s *set) watchEndpoints(t *testing.T, service string) (wantNoGap func()) {
	watcher, err := s.Client.Watch(t.Context(), &discoveryv1.EndpointSliceList{},
		client.InNamespace(s.ns()), client.MatchingLabels{discoveryv1.LabelServiceName: service})
	lab.Check(t, err)
	var watching sync.WaitGroup
	watching.Go(func() {
		for event := range watcher.ResultChan() {
			if slice, isSlice := event.Object.(*discoveryv1.EndpointSlice); isSlice && len(kube.ReadyEndpoints(slice)) == 0 {
				t.Errorf("the Service %s has had no ready endpoint: %v", service, slice.Endpoints)
			}
		}
	})
	return func() { watcher.Stop(); watching.Wait() }
}

func (s *set) wantOnlyLivePodsBehind(t *testing.T, services ...string) {
	t.Helper()
	for _, name := range services {
		pods := strings.Fields(s.kubectl(t, "get", "endpointslices", "--selector=kubernetes.io/service-name="+name,
			"-o", "jsonpath={.items[*].endpoints[*].targetRef.name}"))
		if live := strings.Count(strings.Join(pods, " "), s.Status.Revisions[0].Name[:len("stable-12345")]); len(pods) != 2 || live != 2 {
			t.Errorf("the Service %s leads to %v", name, pods)
		}
	}
}

// testTwoLinesWithHelm follows docs/delivery.md. Helm deletes what leaves a chart at once, unless that is annotated.
func testTwoLinesWithHelm(t *testing.T, s *set) {
	chart := t.TempDir()
	lab.Check(t, os.Mkdir(filepath.Join(chart, "templates"), 0o755))
	lab.Check(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: hello, version: 1.0.0}"), 0o644))
	upgrade := func(kind, tag string) {
		manifests := workload(kind, tag, slowToTrust) + service("hello", "") + ingress(s.host())
		lab.Check(t, os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(manifests), 0o644))
		lab.Output(t, s.Command("helm", "upgrade", "--install", "hello", chart, "--namespace", s.ns(),
			"--wait", "--timeout", lab.Patience.String()))
	}
	replace := func(old, kind, tag string) {
		s.kubectl(t, "annotate", old, "helm.sh/resource-policy=keep")
		upgrade(kind, tag)
	}
	upgrade(asDeployment, "v1")
	all := s.listenInsideAndOutside(t)
	replace("deployment/hello", asSet, "v1")
	s.kubectl(t, "delete", "deployment/hello")
	all.await(t, "the switch", "hello from v1", true)
	s.releaseUnheard(t, all, func() { upgrade(asSet, "v2") })
	replace("polypodset/hello", asDeployment, "v2")
	s.leave(t, "--cascade=foreground") // as Argo CD prunes
	all.await(t, "the way back", "hello from v2", false)
}

// testWebhookIsUnreachable has the API server call it on a port where nothing listens.
func testWebhookIsUnreachable(t *testing.T, s *set) {
	const wrongPort = `{"op": "replace", "path": "/webhooks/%d/clientConfig/service/port", "value": 1}`
	s.Kubectl(t, "patch", "mutatingwebhookconfiguration/polypod-evictions", "--type=json", "-p",
		"["+fmt.Sprintf(wrongPort, 0)+","+fmt.Sprintf(wrongPort, 1)+"]")
	services := service("hello", "")
	lab.Check(t, s.serverSide("apply", workload(asSet, "v1", "")+services))
	s.awaitState(t, v1alpha1.ReasonRunning)
	for range 2 { // the first repair must leave the second apply no conflict
		lab.Check(t, s.serverSide("apply", services))
		began := time.Now()
		s.kubectl(t, "wait", "service/hello", `--for=jsonpath={.spec.selector.polypod\.io/live}=hello`, "--timeout", lab.Patience.String())
		t.Logf("the selector was repaired within %v", time.Since(began).Round(10*time.Millisecond))
		s.awaitOutput(t, "kubectl", "services", `{.items[?(@.metadata.name=="hello")].metadata.managedFields[*].manager}`)
	}
	s.awaitWarning(t, "polypodset/hello", v1alpha1.EventSelectorRepaired, "could not reach PolyPod's webhook")
}
