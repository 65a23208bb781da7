// Package history keeps the record of a set's earlier templates, as a Deployment keeps its old
// ReplicaSets. No release depends on it. It does no I/O.
package history

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/ownership"
	"github.com/polypod/polypod/internal/history"
	"github.com/polypod/polypod/internal/plan"
)

// IsAffected reports whether an update of a set may call for a change of its history.
func IsAffected(before, after *v1alpha1.PolyPodSet) bool {
	differs := func(annotation string) bool { return before.Annotations[annotation] != after.Annotations[annotation] }
	return before.Generation != after.Generation || differs(v1alpha1.AnnotationRestartedAt) || differs(history.AnnotationChangeCause)
}

// Sync returns what makes a set's templates the newest entry of its history, and drops the entries beyond its limit:
// an entry to create or nil, and the other writes. labelled are the ControllerRevisions that have the set's label.
func Sync(set *v1alpha1.PolyPodSet, labelled []*appsv1.ControllerRevision) (created *appsv1.ControllerRevision, changes decision.Changes) {
	stored, copies := map[string]*appsv1.ControllerRevision{}, make([]*appsv1.ControllerRevision, len(labelled))
	for i, entry := range labelled {
		stored[entry.Name], copies[i] = entry, adopted(set, entry)
	}
	entries := history.Entries(set, copies)
	if !set.Spec.Paused || len(entries) == 0 { // the edits of a pause make one revision together
		entries = withCurrent(set, entries)
	}
	surplus := max(0, len(entries)-1-plan.HistoryLimit(set))
	for _, entry := range entries[surplus:] {
		if before := stored[entry.Name]; before != nil && entry.UID != "" {
			changes = changes.And(decision.Updating("", before, entry))
		} else {
			created = entry
		}
	}
	return created, changes.And(decision.Deleting(entries[:surplus]...))
}

// adopted returns a copy of a ControllerRevision. If that is an orphan with a name that the set would give it, the set controls the copy.
func adopted(set *v1alpha1.PolyPodSet, entry *appsv1.ControllerRevision) *appsv1.ControllerRevision {
	entry = entry.DeepCopy()
	if !ownership.IsOrphan(entry) {
		return entry
	}
	if snapshot, err := history.Read(entry); err == nil && objects.HistoryEntry(set, snapshot).Name == entry.Name {
		entry.OwnerReferences = append(entry.OwnerReferences, objects.SetOwnerReference(set))
	}
	return entry
}

// withCurrent returns some entries with that of the set's present templates last, under the highest number.
func withCurrent(set *v1alpha1.PolyPodSet, entries []*appsv1.ControllerRevision) []*appsv1.ControllerRevision {
	current := objects.HistoryEntry(set, history.Of(set))
	if i := slices.IndexFunc(entries, func(entry *appsv1.ControllerRevision) bool { return entry.Name == current.Name }); i >= 0 {
		current = entries[i]
		entries = slices.Delete(entries, i, i+1)
	}
	if current.Revision = max(current.Revision, 1); len(entries) > 0 {
		current.Revision = max(current.Revision, entries[len(entries)-1].Revision+1)
	}
	if cause := set.Annotations[history.AnnotationChangeCause]; cause != "" {
		metav1.SetMetaDataAnnotation(&current.ObjectMeta, history.AnnotationChangeCause, cause)
	}
	return append(entries, current)
}
