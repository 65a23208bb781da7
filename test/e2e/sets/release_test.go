//go:build e2e

package sets

import (
	"slices"
	"testing"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
)

// testReleases releases a running set in each of the three ways.
func testReleases(t *testing.T, s *set) {
	s.reportIfFailed(t)
	w := s.watch(t)
	s.retemplate(t, "hello:v1", "hello:v2")
	w.awaitReleased(t, "hello from v2")

	s.retemplate(t, `"value":"hello"`, `"value":"ahoy"`)
	before := w.awaitReleased(t, "ahoy from v2")

	s.polypod(t, "restart", "--timeout", lab.Patience.String())
	after := w.awaitReleased(t, "ahoy from v2")
	if slices.ContainsFunc(after, func(pod string) bool { return slices.Contains(before, pod) }) {
		t.Errorf("%v answered before the restart, and %v after it", before, after)
	}
	w.stop(t)
}

// awaitHalfWay waits until a release with an endless drain is in its first step,
// where both revisions answer from both replicas.
func (w *watch) awaitHalfWay(t *testing.T) {
	t.Helper()
	w.awaitState(t, string(v1alpha1.PhaseDraining))
	w.awaitSizes(t, 2, 4)
	w.awaitHeard(t, "hello from v2", 2)
	w.forget()
	w.awaitHeard(t, "hello from v1", 2)
}

// testSecondThoughts edits the template while two revisions share the traffic:
// back to the first, and then on to a third.
func testSecondThoughts(t *testing.T, s *set) {
	w := s.open(t).watch(t)
	before := w.wantOnly(t, "hello from v1")

	s.setDrain(t, endlessDrain)
	s.retemplate(t, "hello:v1", "hello:v2")
	w.awaitHalfWay(t)
	s.retemplate(t, "hello:v2", "hello:v1")
	s.setDrain(t, shortDrain)
	if after := w.awaitReleased(t, "hello from v1"); !slices.Equal(before, after) {
		t.Errorf("%v answered before the release, and %v after its revert", before, after)
	}

	s.setDrain(t, endlessDrain)
	s.retemplate(t, "hello:v1", "hello:v2")
	w.awaitHalfWay(t)
	s.retemplate(t, `"value":"hello"`, `"value":"ahoy"`)
	s.setDrain(t, shortDrain)
	w.awaitReleased(t, "ahoy from v2")
	w.stop(t)
}
