package objects

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/history"
)

// HistoryEntry returns the ControllerRevision that keeps a snapshot of a set. It has no number yet.
func HistoryEntry(set *v1alpha1.PolyPodSet, snapshot history.Snapshot) *appsv1.ControllerRevision {
	return &appsv1.ControllerRevision{ObjectMeta: setMetadata(set, set.Name+"-"+Hash(snapshot), nil), Data: snapshot.Data()}
}
