// Package steering has the admission webhooks that let a set and its user share a Service or a route.
//
// The API server settles who manages each field before it asks a webhook, so what a webhook adds belongs
// to nobody, and no server-side apply conflicts with it. The webhook fails open, and the controller
// then does the same with further writes.
package steering

import (
	"context"
	"encoding/json"
	"errors"
	"maps"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/set/traffic"
)

// Webhook is the one for updates. It reads only the API server itself and remembers nothing, so any replica of the controller can answer.
type Webhook struct{ Sets kube.SetSource }

// Handle answers for an update.
func (w Webhook) Handle(ctx context.Context, req admission.Request) admission.Response {
	response, err := w.review(ctx, req)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot review an update, and lets it through", "namespace", req.Namespace, "name", req.Name)
		return admission.Allowed("")
	}
	return response
}

func (w Webhook) review(ctx context.Context, req admission.Request) (admission.Response, error) {
	var options metav1.UpdateOptions
	switch err := json.Unmarshal(req.Options.Raw, &options); {
	case err != nil:
		return admission.Response{}, err
	case options.FieldManager == kube.FieldManager:
		return keepManagers(req)
	case req.Kind.Kind == "Service":
		return w.keepSteering(ctx, req)
	}
	return admission.Allowed(""), nil
}

// keepManagers has a write of the controller's leave each field to whoever managed it before.
func keepManagers(req admission.Request) (admission.Response, error) {
	var before metav1.PartialObjectMetadata
	if err := json.Unmarshal(req.OldObject.Raw, &before); err != nil || len(kube.UsersManagers(&before)) == 0 {
		return admission.Allowed(""), err
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/metadata/managedFields", kube.UsersManagers(&before))), nil
}

// keepSteering has a user's write of a steered Service leave the set's key in its selector, and the set's labels on it.
// A write that points the Service at other Pods takes those away instead, or it would lead nowhere until the set has let it go.
func (w Webhook) keepSteering(ctx context.Context, req admission.Request) (admission.Response, error) {
	var before, written corev1.Service
	if err := errors.Join(json.Unmarshal(req.OldObject.Raw, &before), json.Unmarshal(req.Object.Raw, &written)); err != nil {
		return admission.Response{}, err
	}
	set := objects.SteeredBy(&before)
	if set == "" || !objects.IsMarkedByName(&before) || objects.IsPinned(&before) { // the members may not have the label yet
		return admission.Allowed(""), nil
	}
	stored := objects.Steered(&written, set)
	if !maps.Equal(stored.Spec.Selector, objects.Steered(&before, set).Spec.Selector) {
		switch s, err := w.Sets.Set(ctx, client.ObjectKey{Namespace: req.Namespace, Name: set}); {
		case err != nil:
			return admission.Response{}, err
		case s == nil || !traffic.IsFor(&s.PolyPodSet, stored):
			stored = objects.Unsteered(stored)
		}
	}
	// Both are encoded from the Go types, so that the patch leaves alone any field that those lack.
	from, fromErr := json.Marshal(written)
	to, toErr := json.Marshal(stored)
	return admission.PatchResponseFromRaw(from, to), errors.Join(fromErr, toErr)
}
