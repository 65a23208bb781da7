package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/polypod/polypod/api/v1alpha1"
)

// A revision's name is a prefix that stands for its version, a dash and a hash.
const (
	maxPrefix  = 18
	hashDigits = 10
	// MaxRevisionName is the length of the longest.
	MaxRevisionName = maxPrefix + 1 + hashDigits
)

// digest quotes in ASCII, as what else is printable changes with the version of Unicode.
func digest(digits int, parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%+q", parts)))[:digits]
}

// revisionName must give the same in every release, or an upgrade would release
// every set. The hash has both names in full, so that the names made from a
// revision's differ between sets, however they are shortened.
func revisionName(set *v1alpha1.PolyPodSet, version v1alpha1.Version) string {
	prefix := version.Name
	if len(prefix) > maxPrefix {
		prefix = prefix[:maxPrefix-8] + digest(8, version.Name)
	}
	var template string
	if version.Template != nil {
		template = string(version.Template.Raw)
	}
	return prefix + "-" + digest(hashDigits, set.Name, version.Name, template, set.Annotations[v1alpha1.AnnotationRestartedAt])
}

// versionOf returns what all the revisions of a version have in common.
func versionOf(revision string) string { return revision[:max(0, strings.LastIndex(revision, "-"))] }

// AsPolyPod returns what a set asks of each replica's sizes, as the spec of a PolyPod.
func AsPolyPod(set *v1alpha1.PolyPodSet) v1alpha1.Spec {
	s := set.Spec
	spec := v1alpha1.Spec{
		Budget: s.Budget, SharedMemory: s.SharedMemory, SharedFiles: s.SharedFiles, Resize: s.Resize, ReserveStep: s.ReserveStep,
		CPULending: cmp.Or(s.CPULending, v1alpha1.CPULendingIdle), Steps: s.Steps,
	}
	for _, v := range s.Versions {
		spec.Versions = append(spec.Versions, v1alpha1.Version(v))
	}
	return spec
}

// Revisions returns the newest revision of each of a set's versions. Templates that
// mean the same must have the same text.
func Revisions(set *v1alpha1.PolyPodSet) []v1alpha1.Version {
	return withRevisions(set, AsPolyPod(set)).Versions
}

func withRevisions(set *v1alpha1.PolyPodSet, spec v1alpha1.Spec) v1alpha1.Spec {
	spec.Versions = slices.Clone(spec.Versions)
	for i, v := range spec.Versions {
		spec.Versions[i].Name = revisionName(set, v)
	}
	return spec
}
