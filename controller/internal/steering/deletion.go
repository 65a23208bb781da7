package steering

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
)

const (
	// longestDelay is within the time that the chart gives the webhook.
	longestDelay = 8 * time.Second
	pollInterval = 100 * time.Millisecond
)

// DeletionDelay is the admission webhook that keeps a deleted set's replicas running until the user's Services
// have their own selectors back. A Service that also selects a Deployment then never lacks an endpoint.
//
// It delays a deletion and never refuses one. A finalizer on the set would keep its namespace from
// being deleted while the controller is away, and would not hold the replicas in a foreground deletion.
type DeletionDelay struct {
	Sets kube.SetSource
	// Reader asks the API server.
	Reader client.Reader
}

// Handle answers for the deletion of a PolyPod.
func (d DeletionDelay) Handle(ctx context.Context, req admission.Request) admission.Response {
	var replica kube.PolyPod
	err := json.Unmarshal(req.OldObject.Raw, &replica)
	if set := (client.ObjectKey{Namespace: replica.Namespace, Name: replica.ReplicaOf()}); err == nil && set.Name != "" {
		err = wait.PollUntilContextTimeout(ctx, pollInterval, longestDelay, true, func(ctx context.Context) (bool, error) {
			return d.mayStop(ctx, set)
		})
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "a replica is deleted, though its set's Services may still lead to it alone")
	}
	return admission.Allowed("")
}

// mayStop reports whether a set exists, or else no Service and no EndpointSlice of its user's is still steered by it.
func (d DeletionDelay) mayStop(ctx context.Context, key client.ObjectKey) (bool, error) {
	if set, err := d.Sets.Set(ctx, key); err != nil || set != nil && set.DeletionTimestamp == nil {
		return true, err
	}
	steered := []client.ListOption{
		client.InNamespace(key.Namespace), client.MatchingLabels{v1alpha1.LabelSet: key.Name, v1alpha1.LabelSteered: "true"},
	}
	var services corev1.ServiceList
	err := d.Reader.List(ctx, &services, steered...)
	if err != nil || slices.ContainsFunc(kube.Pointers(services.Items), objects.IsMarkedByName) {
		return false, err
	}
	// The Services that are left are copies, which keep the labels. A slice loses them as it takes up its Service's selector.
	var endpoints discoveryv1.EndpointSliceList
	err = d.Reader.List(ctx, &endpoints, steered...)
	isBehind := func(slice discoveryv1.EndpointSlice) bool {
		name := slice.Labels[discoveryv1.LabelServiceName]
		return !slices.ContainsFunc(services.Items, func(service corev1.Service) bool { return service.Name == name })
	}
	return !slices.ContainsFunc(endpoints.Items, isBehind), err
}
