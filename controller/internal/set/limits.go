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

const (
	// maxReplicaBytes is what the specs of a set's replicas may take together. It admits 500 replicas
	// of a template of 15 KiB, in mid-release.
	maxReplicaBytes = 16 << 20
	// maxBytesOfOneReplica is what one replica's spec may take. Its status repeats the templates, and
	// by default etcd stores no object of over 1.5 MiB.
	maxBytesOfOneReplica = 640 << 10
	// maxRouteBytes is what a set's routes may take together. It admits 1,000 tenants of a route of 16 KiB.
	maxRouteBytes = 16 << 20
)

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
	bytes := desired + max(desired, outgoing) + jsonBytes(v.specAnchor())
	for _, tenant := range v.spec.Tenants {
		bytes += len(tenant.Name) + len(`"":1,`)
	}
	for _, glob := range v.spec.SharedFiles {
		bytes += len(glob)
	}
	return bytes
}

func jsonBytes[T any](value T) int {
	data, _ := json.Marshal(value) // the API's types always marshal
	return len(data)
}

// mostReplicasOf returns how many of its replicas the set may have, with some spec. That is what it
// runs now, so an edit that has been refused does not keep it from replacing a replica.
func (v *view) mostReplicasOf(spec v1alpha1.Spec) int {
	if v.checkLimits() == nil {
		return v.desiredReplicas()
	}
	return min(v.desiredReplicas(), maxReplicaBytes/jsonBytes(spec))
}

// checkLimits fails if the spec asks for replicas that are too large, alone or together, or for an anchor that is too large to write.
func (v *view) checkLimits() error {
	if objects.HasTooManyTerms(v.specAnchor()) {
		return errors.New("an anchor must meet the required node affinities of spec.anchor and of every version, and their terms multiply " +
			"to over 1 MiB; give the versions the same terms, or fewer")
	}
	each := v.replicaBytes()
	copies := fmt.Sprintf("each replica holds a copy of the templates and the tenants, %d KiB during a release", each>>10)
	if each > maxBytesOfOneReplica {
		return fmt.Errorf("%s, and can store %d KiB; move bulky data from the template to a ConfigMap", copies, maxBytesOfOneReplica>>10)
	}
	if most := maxReplicaBytes / each; v.desiredReplicas() > most {
		return fmt.Errorf("%s, and a set's replicas may hold %d MiB in all; give at most %d replicas, or move bulky data from the template "+
			"to a ConfigMap", copies, maxReplicaBytes>>20, most)
	}
	return nil
}

// checkRouteLimit fails if the routes of the spec's handover would be too large together.
func (v *view) checkRouteLimit() error {
	route := v.spec.Handover.Route
	if route == nil {
		return nil
	}
	routes := 1 + max(len(v.spec.Tenants), len(v.roster()))
	each := jsonBytes(objects.NewRoute(v.Set, route, objects.Match{Hostnames: route.Hostnames, Header: route.TenantHeader}, nil).Object())
	if routes*each > maxRouteBytes {
		return fmt.Errorf("each tenant's route repeats spec.handover.route, in %d KiB, and a set's routes may hold %d MiB in all; "+
			"give fewer or shorter paths", each>>10, maxRouteBytes>>20)
	}
	return nil
}
