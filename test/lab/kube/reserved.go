package kube

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/test/lab"
)

// Reserved returns what the scheduler counts for a Pod: in mid-resize, the more of what it asks for and what it has.
func Reserved(pod *corev1.Pod) lab.Size {
	if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return lab.Size{}
	}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	return lab.Size{MilliCPU: requests.Cpu().MilliValue(), MemoryBytes: requests.Memory().Value()}
}

// FillNodes starts the Pods of Fill, and waits until they are Ready.
func (c *Cluster) FillNodes(t lab.T, namespace string) {
	fillers, err := Fill(lab.Context(t), c.Client, namespace)
	lab.Check(t, err)
	for _, pod := range fillers {
		Await(t, c, namespace, pod.Name, "is Ready", Ready)
	}
}

// Fill creates a Pod on each node that requests all the CPU and memory that is left there. Each has the label role=filler.
func Fill(ctx context.Context, c client.Client, namespace string) (fillers []*corev1.Pod, _ error) {
	var nodes corev1.NodeList
	var pods corev1.PodList
	if err := cmp.Or(c.List(ctx, &nodes), c.List(ctx, &pods)); err != nil {
		return nil, err
	}
	taken := map[string]lab.Size{}
	for _, pod := range pods.Items {
		taken[pod.Spec.NodeName] = taken[pod.Spec.NodeName].Plus(Reserved(&pod))
	}
	for _, node := range nodes.Items {
		all := node.Status.Allocatable
		left := corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(all.Cpu().MilliValue()-taken[node.Name].MilliCPU, resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(all.Memory().Value()-taken[node.Name].MemoryBytes, resource.BinarySI),
		}
		filler := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "on-" + node.Name, Labels: map[string]string{"role": "filler"}},
			Spec: corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{
				{Name: "filler", Image: "localhost/polypod-hello:v1", Resources: corev1.ResourceRequirements{Requests: left}},
			}},
		}
		if err := c.Create(ctx, filler); err != nil {
			return fillers, err
		}
		fillers = append(fillers, filler)
	}
	return fillers, nil
}
