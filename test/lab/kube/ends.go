package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/internal/labels"
	"github.com/polypod/polypod/test/lab"
)

// Ends follows some Pods until they have gone.
type Ends struct {
	last chan map[types.UID]*corev1.Pod
}

// WatchEnds starts to follow the Pods that now have the labels.
func (c *Cluster) WatchEnds(t lab.T, namespace string, selector map[string]string) *Ends {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	var pods corev1.PodList
	options := []client.ListOption{client.InNamespace(namespace), client.MatchingLabels(selector)}
	lab.Check(t, c.Client.List(ctx, &pods, options...))
	since := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: pods.ResourceVersion}}
	watcher, err := c.Client.Watch(ctx, &corev1.PodList{}, append(options, since)...)
	lab.Check(t, err)

	e := &Ends{last: make(chan map[types.UID]*corev1.Pod, 1)}
	last := map[types.UID]*corev1.Pod{}
	for _, pod := range pods.Items {
		last[pod.UID] = &pod
	}
	go func() {
		defer watcher.Stop()
		left := len(last)
		for event := range watcher.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && last[pod.UID] != nil && event.Type == "DELETED" {
				if last[pod.UID], left = pod, left-1; left == 0 {
					e.last <- last
					return
				}
			}
		}
	}()
	return e
}

// WantGraceful waits until all have gone. Each must have exited by itself, with
// status 0, and the anchor last.
func (e *Ends) WantGraceful(t lab.T) {
	t.Helper()
	var pods map[types.UID]*corev1.Pod
	select {
	case pods = <-e.last:
	case <-time.After(lab.Patience):
		t.Fatalf("the Pods have not all gone")
	}
	var anchor, members time.Time
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			end := status.State.Terminated
			switch {
			case end == nil || end.ExitCode != 0:
				t.Fatalf("%s ended as %v", pod.Name, &status.State)
			case pod.Labels[labels.Role] == labels.RoleAnchor:
				anchor = end.FinishedAt.Time
			case end.FinishedAt.After(members):
				members = end.FinishedAt.Time
			}
		}
	}
	if members.IsZero() || anchor.Before(members) {
		t.Fatalf("the anchor ended at %v, and the last member at %v", anchor, members)
	}
}
