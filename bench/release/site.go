package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// cluster has every site.
type cluster struct {
	*kube.Cluster
	// watched is what the waits poll. Polling the API server would slow the service down, and most in the longest wait.
	watched client.Reader
}

// site is a service that runs in one way, in a namespace of its own.
type site struct {
	cluster
	service
	t         lab.T
	namespace string
	caller    *http.Client
	// releases counts them, from 0 for the start.
	releases int
	// patience is how long a release may take before it is given up.
	patience time.Duration
}

func (s *site) host() string { return s.namespace + ".example" }

func (s *site) apply(manifests string) { s.Apply(s.t, s.namespace, manifests) }

// expose leads the gateway to some Pods, through a Service.
func (s *site) expose(selector string) {
	s.apply(fmt.Sprintf(`
{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {selector: %s, ports: [{port: 8080}]}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: app},
  spec: {parentRefs: [{name: public, namespace: gateway}], hostnames: [%s], rules: [{backendRefs: [{name: app, port: 8080}]}]}}`,
		selector, s.host()))
}

func (s *site) exposeOnce(selector string) {
	if s.releases == 0 {
		s.expose(selector)
	}
}

// get sends a tenant's request through the gateway.
func (s *site) get(path string, tenant int) (string, error) {
	return lab.GetAs(s.caller, "http://"+kube.GatewayAddress+path, s.host(), map[string]string{"X-Tenant": fmt.Sprint("t", tenant)})
}

// await reports whether something has come about in time.
func (s *site) await(isDone func() bool) bool {
	return wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, s.patience, true,
		func(context.Context) (bool, error) { return isDone(), nil }) == nil
}

// awaitEdit reports whether an object, with the edit that it has now, has come to pass a test in time.
func (s *site) awaitEdit(name string, obj client.Object, isDone func() bool) bool {
	key := client.ObjectKey{Namespace: s.namespace, Name: name}
	lab.Check(s.t, s.Client.Get(context.Background(), key, obj))
	edit := obj.GetGeneration()
	return s.await(func() bool {
		err := s.watched.Get(context.Background(), key, obj)
		lab.Check(s.t, client.IgnoreNotFound(err))
		return err == nil && obj.GetGeneration() == edit && isDone()
	})
}

// awaitDeployment waits as "kubectl rollout status" does.
func (s *site) awaitDeployment(name string) bool {
	d, replicas := &appsv1.Deployment{}, int32(s.replicas)
	return s.awaitEdit(name, d, func() bool {
		return d.Status.ObservedGeneration == d.Generation &&
			d.Status.UpdatedReplicas == replicas && d.Status.Replicas == replicas && d.Status.AvailableReplicas == replicas
	})
}

func (s *site) awaitSet() bool {
	set := &v1alpha1.PolyPodSet{}
	return s.awaitEdit("app", set, func() bool {
		return set.Status.ObservedGeneration == set.Generation && meta.IsStatusConditionTrue(set.Status.Conditions, v1alpha1.ConditionReady)
	})
}

func (s *site) pods(labels client.MatchingLabels) []corev1.Pod {
	var pods corev1.PodList
	lab.Check(s.t, s.watched.List(context.Background(), &pods, client.InNamespace(s.namespace), labels))
	return pods.Items
}

func (s *site) isReady(release int) bool {
	pods := s.pods(client.MatchingLabels{"release": fmt.Sprint("r", release)})
	return len(slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !canServe(&pod) })) == s.replicas
}

func (s *site) hasOnlyItsReplicas() bool {
	return len(s.pods(client.MatchingLabels{"app": "app"})) == s.replicas
}

// reserved returns what the scheduler counts for the namespace.
func (s *site) reserved() (total lab.Size) {
	for _, pod := range s.pods(nil) {
		total = total.Plus(kube.Reserved(&pod))
	}
	return total
}

// canServe reports whether a Pod is one of the application's, is Ready, and is not stopping.
func canServe(pod *corev1.Pod) bool {
	return pod.Labels["release"] != "" && kube.Ready(pod) && pod.DeletionTimestamp == nil
}
