package steering

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
)

// wayBack is a cluster in which the Service web, and then its EndpointSlice, lose a set's labels at some times.
type wayBack struct {
	kube.SetSource
	client.Reader
	setExists, isCopy      bool
	givenBack, hasFollowed time.Time
}

func (w wayBack) Set(context.Context, client.ObjectKey) (*kube.PolyPodSet, error) {
	if w.setExists {
		return &kube.PolyPodSet{}, nil
	}
	return nil, nil
}

func (w wayBack) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if services, isServices := list.(*corev1.ServiceList); isServices && time.Now().Before(w.givenBack) {
		services.Items = make([]corev1.Service, 1)
		if services.Items[0].Name = "web"; !w.isCopy {
			objects.MarkByName(&services.Items[0])
		}
	} else if !isServices && time.Now().Before(w.hasFollowed) {
		slice := discoveryv1.EndpointSlice{}
		slice.Labels = map[string]string{discoveryv1.LabelServiceName: "web"}
		list.(*discoveryv1.EndpointSliceList).Items = []discoveryv1.EndpointSlice{slice}
	}
	return nil
}

func TestHowLongADeletionIsDelayed(t *testing.T) {
	const replica, lone, never = `{spec: {replica: {set: shop}}}`, `{spec: {}}`, time.Hour
	for name, c := range map[string]struct {
		polypod                  string
		cluster                  wayBack
		givenBack, follows, want time.Duration
	}{
		"until the endpoints have followed":   {replica, wayBack{}, time.Second, 3 * time.Second, 3 * time.Second},
		"for a Service that has no slice":     {replica, wayBack{}, time.Second, 0, time.Second},
		"not for ever":                        {replica, wayBack{}, never, never, longestDelay},
		"not while the set exists":            {replica, wayBack{setExists: true}, never, never, 0},
		"not for a copy of a steered Service": {replica, wayBack{isCopy: true}, never, never, 0},
		"not for a lone PolyPod":              {lone, wayBack{}, never, never, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, req := time.Now(), admission.Request{}
			req.OldObject.Raw = asJSON(t, c.polypod)
			c.cluster.givenBack, c.cluster.hasFollowed = began.Add(c.givenBack), began.Add(c.follows)
			response := DeletionDelay{Sets: c.cluster, Reader: c.cluster}.Handle(t.Context(), req)
			if took := time.Since(began); took != c.want || !response.Allowed {
				t.Errorf("%s: it took %v, and whether it is allowed is %v", name, took, response.Allowed)
			}
		})
	}
}
