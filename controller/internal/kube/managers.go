package kube

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
)

// A Service's selector and a route's rules are atomic. Whoever changes one becomes its only manager, and its user's
// next server-side apply then conflicts. So the controller's writes of those objects leave their managers as they were.

// FieldManager is the controller's name in such a write. The API server would take the same from the name of the program.
const FieldManager = "polypod-controller"

// UsersManagers returns the managers of an object's fields, without the controller.
func UsersManagers(object metav1.Object) []metav1.ManagedFieldsEntry {
	return slices.DeleteFunc(slices.Clone(object.GetManagedFields()), isControllers)
}

func isControllers(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == FieldManager }

// updateUsers writes a user's Service or route. The webhook puts its managers back in the same write. If that
// could not be reached, a second write does.
func (w writer) updateUsers(ctx context.Context, before, after client.Object) error {
	patch, managers := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), UsersManagers(before)
	err := w.client.Patch(ctx, after, patch, client.FieldOwner(FieldManager))
	if err != nil || len(managers) == 0 || !slices.ContainsFunc(after.GetManagedFields(), isControllers) {
		return err
	}
	// This has no resourceVersion, as a gateway writes the route's status at about the same time.
	restore, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: before.GetUID(), ManagedFields: managers}})
	if err != nil {
		return err
	}
	return w.client.Patch(ctx, after, client.RawPatch(types.MergePatchType, restore), client.FieldOwner(FieldManager))
}

// withoutManagers returns a replica whose write has the API server stop tracking who manages its fields. Only the controller
// writes a replica, some forty times in a release, and the tracking is a third of its size and of the cost of each write.
func withoutManagers(replica *v1alpha1.PolyPod) *v1alpha1.PolyPod {
	replica = replica.DeepCopy()
	replica.SetManagedFields([]metav1.ManagedFieldsEntry{{}})
	return replica
}
