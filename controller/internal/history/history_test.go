package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/history"
)

// namespace is a set, and the ControllerRevisions that have its label.
type namespace struct {
	set    v1alpha1.PolyPodSet
	stored []*appsv1.ControllerRevision
}

// do takes a word for an edit, or else for an image, and then makes the writes that follow.
func (n *namespace) do(word string) {
	switch word {
	case "pause", "resume":
		n.set.Spec.Paused = word == "pause"
	case "keep-one":
		n.set.Spec.RevisionHistoryLimit = new(int32(1))
	case "orphan":
		n.set.UID = "second"
		for _, entry := range n.stored {
			entry.OwnerReferences = nil
		}
	default:
		n.set.Spec.Template = &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"image": %q}`, word)}
		n.set.Annotations = map[string]string{history.AnnotationChangeCause: word}
	}
	created, changes := Sync(&n.set, n.stored)
	for _, update := range changes.Update {
		n.stored[slices.Index(n.stored, update.Before.(*appsv1.ControllerRevision))] = update.After.(*appsv1.ControllerRevision)
	}
	for _, deletion := range changes.Delete {
		n.stored = slices.DeleteFunc(n.stored, func(entry *appsv1.ControllerRevision) bool { return entry.UID == deletion.Object.GetUID() })
	}
	if created != nil {
		created.UID, n.stored = types.UID(created.Name), append(n.stored, created)
	}
}

func TestSync(t *testing.T) {
	for words, want := range map[string]string{
		"a":                       "1=a",
		"a a":                     "1=a",
		"a b c":                   "1=a 2=b 3=c",
		"a b c a":                 "2=b 3=c 4=a",
		"a b c keep-one":          "2=b 3=c",
		"a keep-one b c b":        "3=c 4=b",
		"a pause b c":             "1=a",
		"a pause b c resume":      "1=a 2=c",
		"a b orphan c":            "1=a 2=b 3=c",
		"a b c d e f g h i j k l": "2=b 3=c 4=d 5=e 6=f 7=g 8=h 9=i 10=j 11=k 12=l",
	} {
		n := namespace{set: v1alpha1.PolyPodSet{ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: "first"}}}
		for word := range strings.FieldsSeq(words) {
			n.do(word)
		}
		var got []string
		for _, entry := range history.Entries(&n.set, n.stored) {
			got = append(got, fmt.Sprint(entry.Revision, "=", entry.Annotations[history.AnnotationChangeCause]))
		}
		if created, changes := Sync(&n.set, n.stored); strings.Join(got, " ") != want || created != nil || !changes.Empty() {
			t.Errorf("%s: got %v, want %s; it would go on to write %v and %v", words, got, want, created, changes)
		}
	}
}

func TestACopyUnderAnotherNameIsLeftAlone(t *testing.T) {
	n := namespace{set: v1alpha1.PolyPodSet{ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: "first"}}}
	n.do("a")
	backup := n.stored[0].DeepCopy()
	backup.Name, backup.UID, backup.OwnerReferences = "backup", "backup", nil
	n.stored = append(n.stored, backup)
	for word := range strings.FieldsSeq("keep-one b c") {
		n.do(word)
	}
	if !slices.Contains(n.stored, backup) {
		t.Error("it was changed or deleted")
	}
}
