// Package history is the format in which a set's earlier templates are kept. Each entry is a
// ControllerRevision that the set owns. The controller writes them, and the CLI reads them.
package history

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/quantity"
	"github.com/polypod/polypod/internal/semantic"
)

// AnnotationChangeCause is copied from a set to its newest entry, as a Deployment copies it to its ReplicaSet.
const AnnotationChangeCause = "kubernetes.io/change-cause"

// Snapshot is an entry's data: all that makes a set's revisions what they are, and nothing of who uses them.
type Snapshot struct {
	Template *runtime.RawExtension `json:"template,omitempty"`
	// Versions have no users.
	Versions []v1alpha1.SetVersion `json:"versions,omitempty"`
	// RestartedAt is the value of v1alpha1.AnnotationRestartedAt.
	RestartedAt string `json:"restartedAt,omitempty"`
}

// Of returns the snapshot of a set as it is now.
func Of(set *v1alpha1.PolyPodSet) Snapshot {
	return Snapshot{set.Spec.Template, set.Spec.Versions, set.Annotations[v1alpha1.AnnotationRestartedAt]}.normalized()
}

// normalized returns a copy in the one form that all snapshots of the same revisions have.
func (s Snapshot) normalized() Snapshot {
	set := s.Set("").DeepCopy()
	podtemplate.NormalizeSet(set)
	s.Template, s.Versions = set.Spec.Template, set.Spec.Versions
	for i := range s.Versions {
		s.Versions[i].Users = 0
	}
	slices.SortFunc(s.Versions, func(a, b v1alpha1.SetVersion) int { return cmp.Compare(a.Name, b.Name) })
	return s
}

// Data returns the snapshot as an entry holds it.
func (s Snapshot) Data() runtime.RawExtension {
	data, _ := json.Marshal(s) // the API's types always marshal
	return runtime.RawExtension{Raw: data}
}

// Read returns the snapshot in an entry.
func Read(entry *appsv1.ControllerRevision) (Snapshot, error) {
	var s Snapshot
	if err := quantity.Unmarshal(entry.Data.Raw, &s); err != nil {
		return s, fmt.Errorf("the ControllerRevision %s cannot be read: %w", entry.Name, err)
	}
	return s.normalized(), nil
}

// Set returns a set that has nothing but a name and the snapshot.
func (s Snapshot) Set(name string) *v1alpha1.PolyPodSet {
	return &v1alpha1.PolyPodSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.AnnotationRestartedAt: s.RestartedAt}},
		Spec:       v1alpha1.SetSpec{Template: s.Template, Versions: s.Versions},
	}
}

// IsOf reports whether a set has the snapshot's templates and sizes now.
func (s Snapshot) IsOf(set *v1alpha1.PolyPodSet) bool { return semantic.Equal(s, Of(set)) }

// Restore gives a set the snapshot's templates and sizes. Each version keeps its users.
func (s Snapshot) Restore(set *v1alpha1.PolyPodSet) error {
	hasSameName := func(a, b v1alpha1.SetVersion) bool { return a.Name == b.Name }
	switch now := Of(set); {
	case (s.Template == nil) != (now.Template == nil):
		return errors.New("the set has since changed between spec.template and spec.versions")
	case !slices.EqualFunc(s.Versions, now.Versions, hasSameName):
		return errors.New("versions have since been added to the set or removed from it")
	}
	if err := s.checkAgainst(&set.Spec); err != nil {
		return fmt.Errorf("its template does not suit the rest of the spec (%w)", err)
	}
	set.Spec.Template = s.Template
	for i, version := range set.Spec.Versions {
		earlier := s.Versions[slices.IndexFunc(s.Versions, func(v v1alpha1.SetVersion) bool { return hasSameName(v, version) })]
		earlier.Users = version.Users
		set.Spec.Versions[i] = earlier
	}
	if delete(set.Annotations, v1alpha1.AnnotationRestartedAt); s.RestartedAt != "" {
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1alpha1.AnnotationRestartedAt, s.RestartedAt)
	}
	return nil
}

// checkAgainst passes a template that cannot be parsed, as the set says what is wrong with that.
func (s Snapshot) checkAgainst(spec *v1alpha1.SetSpec) error {
	if s.Template == nil {
		return nil
	}
	if template, err := podtemplate.Parse(s.Template.Raw); err == nil {
		return template.CheckAgainst(spec)
	}
	return nil
}

// Entries returns those of some ControllerRevisions that a set controls, oldest first.
func Entries(set *v1alpha1.PolyPodSet, all []*appsv1.ControllerRevision) []*appsv1.ControllerRevision {
	own := slices.DeleteFunc(slices.Clone(all), func(entry *appsv1.ControllerRevision) bool { return !metav1.IsControlledBy(entry, set) })
	slices.SortFunc(own, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	return own
}
