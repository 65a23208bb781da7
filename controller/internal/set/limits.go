package set

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/plan"
)

// This file bounds what one set can make the controller hold. Every replica has a copy of the
// templates, the anchor's constraints and the tenants, and one controller caches them all.

// maxReplicaBytes is what the specs of a set's replicas may take together. It admits 500 replicas
// of a template of 15 KiB, in mid-release.
const maxReplicaBytes = 16 << 20

// replicaBytes returns about how large a replica's spec gets. It counts each version twice, or more
// if more revisions run, so that a set which is admitted can also be released.
func (v *view) replicaBytes() int {
	size := func(version v1alpha1.Version) int {
		if version.Template == nil {
			return 0
		}
		return len(version.Template.Raw)
	}
	var desired, outgoing int
	for _, revision := range v.desired {
		desired += size(revision)
	}
	if v.hasStarted() {
		for _, revision := range v.status.Accepted.Versions {
			if plan.Version(v.desired, revision.Name) == nil {
				outgoing += size(revision)
			}
		}
	}
	anchor, _ := json.Marshal(v.anchor()) // the API's types always marshal
	bytes := desired + max(desired, outgoing) + len(anchor)
	for _, tenant := range v.spec.Tenants {
		bytes += len(tenant.Name) + len(`"":1,`)
	}
	for _, glob := range v.spec.SharedFiles {
		bytes += len(glob)
	}
	return bytes
}

// mostReplicas returns how many replicas the set may have, besides a successor.
func (v *view) mostReplicas() int { return maxReplicaBytes / v.replicaBytes() }

// checkLimits fails if the spec asks for more than that, or for an anchor that is too large to write.
func (v *view) checkLimits() error {
	if objects.HasTooManyTerms(v.anchor()) {
		return errors.New("an anchor must meet the required node affinities of spec.anchor and of every version, and their terms multiply " +
			"to over 1 MiB; give the versions the same terms, or fewer")
	}
	if most := v.mostReplicas(); v.desiredReplicas() > most {
		return fmt.Errorf("each replica holds a copy of the templates and the tenants, %d KiB during a release, and a set's replicas may hold "+
			"%d MiB in all; give at most %d replicas, or move bulky data from the template to a ConfigMap", v.replicaBytes()>>10, maxReplicaBytes>>20, most)
	}
	return nil
}
