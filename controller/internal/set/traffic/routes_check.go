package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

// rivalInterval is how often to look whether another set's route still has the same requests.
const rivalInterval = 10 * time.Second

// checkAPI fails if the handover asks for a kind of route that the cluster lacks.
func (in *Inputs) checkAPI() error {
	refs := RouteRefs(in.State.Handover)
	if route := in.State.Handover.Route; route != nil {
		refs = append(refs, v1alpha1.RouteRef{Kind: cmp.Or(route.Kind, v1alpha1.HTTPRoute)})
	}
	for _, ref := range refs {
		if slices.Contains(in.MissingKinds, ref.Kind) {
			in.Clock.WakeAt(in.Clock.Now().Add(GatewayAPIInterval))
			return fmt.Errorf("spec.handover needs the kind %s of gateway.networking.k8s.io/v1, which this cluster lacks; "+
				"install Gateway API's CRDs, and the set goes on by itself", ref.Kind)
		}
	}
	return nil
}

// checkRivals fails if an older route of another set has some of the same requests, which Gateway API then gives to that one.
func (r *routes) checkRivals() error {
	for _, rival := range r.Rivals {
		for _, want := range r.wanted() {
			if theirs := rival.Object(); want.exists && objects.ByPrecedence(rival, want.Route) < 0 && rival.Shadows(want.Route) {
				r.Clock.WakeAt(r.Clock.Now().Add(rivalInterval))
				return fmt.Errorf("%s has the same gateway, host name and path as %s of the set %s/%s, "+
					"and only one can get those requests; give one of the sets other hostnames or paths",
					want, rival, theirs.GetNamespace(), theirs.GetLabels()[v1alpha1.LabelSet])
			}
		}
	}
	return nil
}

// cannotMake says why a tenant's missing route stays so.
func (r *routes) cannotMake(tenant string) error {
	if r.Spec.Set.Spec.Handover.Route == nil {
		return fmt.Errorf("the route of the tenant %s cannot be found; give spec.handover its route again until the release ends", tenant)
	}
	return fmt.Errorf("the route of the tenant %s cannot be found, nor made until the spec is mended", tenant)
}

// checkInSync fails unless every route is written and accepted. It passes over a tenant who has left
// the spec, since to remove one must mend a route that no gateway will take. It also passes over a
// route that is withheld, which must not hold up the release that gives it something to serve it.
func (r *routes) checkInSync() error {
	if order := r.State.Order; order != nil && r.spec != nil {
		for _, tenant := range slices.Sorted(maps.Keys(order.Tenants)) {
			if _, isKnown := r.match(tenant); !isKnown && r.Spec.Tenants[tenant] != nil {
				return r.cannotMake(tenant)
			}
		}
	}
	for _, want := range r.wanted() {
		owner := keyOf(want.Route).part
		hasLeft := objects.IsTenantsPart(owner) && r.Spec.Tenants[owner] == nil && !r.isMoving(owner)
		if hasLeft || r.isWithheld(want) {
			continue
		}
		if err := r.checkInForce(want); err != nil {
			return err
		}
	}
	return nil
}

func (r *routes) checkInForce(want wantedRoute) error {
	if !want.isUpToDate {
		return r.notWritten(want)
	}
	return r.checkAccepted(want.have, want.have.Object().GetGeneration())
}

// checkEntrance fails unless each route is accepted, at whatever weights. It leaves out the routes
// of users who are only now being added.
func (r *routes) checkEntrance() error {
	roster := r.State.Roster()
	hasUnnamedUsers := slices.ContainsFunc(r.State.Revisions, func(revision v1alpha1.RevisionStatus) bool {
		return r.State.UnnamedUsers(revision.Name) > 0
	})
	hasUsers := func(entry objects.Entry) bool {
		return roster[entry.Tenant].Users > 0 || entry.Tenant == "" && hasUnnamedUsers
	}
	for _, want := range r.wanted() {
		if !slices.ContainsFunc(want.entries, hasUsers) {
			continue
		}
		if !want.exists {
			return r.notWritten(want)
		}
		if err := r.checkAccepted(want.have, 0); err != nil {
			return err
		}
	}
	return nil
}

func (r *routes) notWritten(want wantedRoute) error {
	return cmp.Or(r.checkAPI(), fmt.Errorf("%s has yet to be written", want))
}

// checkAccepted fails unless a route's parents have accepted some generation of it. It passes over a backend
// that no replica serves. Some gateways call that unresolved, which must not hold up the release that mends it.
func (r *routes) checkAccepted(route objects.Route, generation int64) error {
	isEmpty := func(b objects.Backend) bool { return !r.Endpoints.IsServed(r.revisionOf(b)) }
	err := route.CheckAccepted(generation)
	if errors.As(err, new(objects.UnresolvedRefs)) && slices.ContainsFunc(route.Backends(), isEmpty) {
		return nil
	}
	return err
}

// checkWithheld fails while a set that is to have replicas withholds a route.
func (r *routes) checkWithheld() error {
	if i := slices.IndexFunc(r.wanted(), r.isWithheld); i >= 0 && r.Spec.Replicas > 0 {
		return fmt.Errorf("%s is made once a replica serves it", r.wanted()[i])
	}
	return nil
}
