package main

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/kube"
)

// sample is how a namespace's Pods are from some time on.
type sample struct {
	at time.Duration
	// reserved is what the scheduler counts for them, and ready how many can serve.
	reserved lab.Size
	ready    int
}

func sampleOf(pods map[types.UID]*corev1.Pod, at time.Duration) sample {
	s := sample{at: at}
	for _, pod := range pods {
		if s.reserved = s.reserved.Plus(kube.Reserved(pod)); canServe(pod) {
			s.ready++
		}
	}
	return s
}

// watchPods takes a sample at every change of the namespace's Pods.
func (s *site) watchPods() (stop func() []sample) {
	ctx, cancel := context.WithCancel(context.Background())
	s.t.Cleanup(cancel)
	var list corev1.PodList
	lab.Check(s.t, s.Client.List(ctx, &list, client.InNamespace(s.namespace)))
	options := &client.ListOptions{Namespace: s.namespace, Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}}
	watcher, err := s.Client.Watch(ctx, &corev1.PodList{}, options)
	lab.Check(s.t, err)

	start, pods := time.Now(), map[types.UID]*corev1.Pod{}
	for _, pod := range list.Items {
		pods[pod.UID] = &pod
	}
	samples := []sample{sampleOf(pods, 0)}
	var watching sync.WaitGroup
	watching.Go(func() {
		for event := range watcher.ResultChan() {
			if pod, isPod := event.Object.(*corev1.Pod); isPod {
				if pods[pod.UID] = pod; event.Type == watch.Deleted {
					delete(pods, pod.UID)
				}
				samples = append(samples, sampleOf(pods, time.Since(start)))
			}
		}
	})
	return func() []sample {
		cancel()
		watching.Wait()
		last := samples[len(samples)-1]
		last.at, last.reserved = time.Since(start), s.reserved() // the watch may be behind
		return append(samples, last)
	}
}
