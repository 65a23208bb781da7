package release

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	. "github.com/polypod/polypod/controller/internal/set/settest"
	"github.com/polypod/polypod/internal/convert"
	"github.com/polypod/polypod/internal/plan"
)

// A detour can wait for the tenants of one version while those of another are free to move.
func TestOnlyAnUntrustedDetourWaitsForATenant(t *testing.T) {
	atNight := v1alpha1.Window{Schedule: "0 3 * * *", Duration: metav1.Duration{Duration: time.Hour}}
	for _, hasServed := range []bool{false, true} {
		s := newSituation(t, "", "")
		s.Set.Spec.Tenants = []v1alpha1.Tenant{{Name: "acme", Window: &atNight}}
		seats := plan.Roster{"acme": {Revision: s.New, Users: 1}}
		s.State = s.State.WithRevisions(s.Set.Name, s.State.Accepted, convert.Counts{s.New: 1}, seats)
		r := s.release()
		if hasServed {
			r.Spec.Trust.Served = []string{s.New}
		}
		detour := plan.SetAction{Waits: true, Detour: &plan.Roster{"acme": {Revision: Old, Users: 1}}}
		if waiting := r.waitingTenants(Next{SetAction: detour}); (len(waiting) == 0) != hasServed {
			t.Errorf("the spec's revision has served: %v; these wait: %v", hasServed, waiting)
		}
	}
}
