package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Pods is the part of the API server that an eviction involves.
type Pods interface {
	// Pod returns nil if there is none.
	Pod(ctx context.Context, key client.ObjectKey) (*corev1.Pod, error)
	DisruptionBudgets(ctx context.Context, namespace string) ([]policyv1.PodDisruptionBudget, error)
	Evict(ctx context.Context, pod *corev1.Pod) error
}

// LivePods returns Pods that asks the API server.
func LivePods(reader client.Reader, writer client.Client) Pods { return pods{reader, writer} }

type pods struct {
	reader client.Reader
	writer client.Client
}

func (p pods) Pod(ctx context.Context, key client.ObjectKey) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := p.reader.Get(ctx, key, pod); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return pod, nil
}

func (p pods) DisruptionBudgets(ctx context.Context, namespace string) ([]policyv1.PodDisruptionBudget, error) {
	var list policyv1.PodDisruptionBudgetList
	err := p.reader.List(ctx, &list, client.InNamespace(namespace))
	return list.Items, err
}

func (p pods) Evict(ctx context.Context, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}}
	return p.writer.SubResource("eviction").Create(ctx, pod, eviction)
}
