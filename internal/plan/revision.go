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

// VersionOf returns what all the revisions of a version have in common.
func VersionOf(revision string) string { return revision[:max(0, strings.LastIndex(revision, "-"))] }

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

// Revisions returns the newest revision of each of a set's versions, with the users of
// its tenants added to its own. Templates that mean the same must have the same text.
func Revisions(set *v1alpha1.PolyPodSet) []v1alpha1.Version {
	return SetState{}.goal(set, AsPolyPod(set)).spec.Versions
}

// TenantVersion returns the name of the version that a tenant is for.
func TenantVersion(set *v1alpha1.PolyPodSet, t v1alpha1.Tenant) string {
	if t.Version == "" && len(set.Spec.Versions) == 1 {
		return set.Spec.Versions[0].Name
	}
	return t.Version
}

// Wanted returns the revisions that a set is bound for, and the seats of its tenants on
// them. They are the newest, but for any that is rolled back.
func (at SetState) Wanted(set *v1alpha1.PolyPodSet) ([]v1alpha1.Version, Roster) {
	g := at.goal(set, AsPolyPod(set))
	return g.spec.Versions, g.tenants
}

// goal takes the sizes and the unnamed users from spec, and the rest from the set. It
// passes over a tenant whose version does not exist.
func (at SetState) goal(set *v1alpha1.PolyPodSet, spec v1alpha1.Spec) goal {
	g, revisions := goal{spec: spec, tenants: make(Roster, len(set.Spec.Tenants))}, map[string]*v1alpha1.Version{}
	g.spec.Versions = slices.Clone(spec.Versions)
	for i, v := range spec.Versions {
		revision := &g.spec.Versions[i]
		revision.Name, revisions[v.Name] = revisionName(set, v), revision
		if standIn := at.standIn(revision.Name); standIn != revision.Name {
			*revision = *Version(at.Accepted.Versions, standIn)
			revision.Users = v.Users
		}
	}
	for _, t := range set.Spec.Tenants {
		if revision := revisions[TenantVersion(set, t)]; revision != nil {
			g.tenants[t.Name] = Seat{revision.Name, cmp.Or(t.Users, 1)}
			revision.Users += g.tenants[t.Name].Users
		}
	}
	return g
}
