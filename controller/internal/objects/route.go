package objects

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/internal/semantic"
)

// Gateway API's limits for one route.
const (
	MaxRules          = 16
	MaxMatches        = 128
	MaxMatchesPerRule = 64
)

// annotationRoute has a routeRecord, on each of a set's own routes.
const annotationRoute = "polypod.io/route"

// routeRecord is what the set must know of its route, and cannot read in the spec.
type routeRecord struct {
	// Revisions has the revision that each backend stands for.
	Revisions map[string]string `json:"revisions,omitempty"`
	// Labels and Annotations are the keys that have come from the set's spec, and that go when they leave it.
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
}

// Route is an HTTPRoute or a GRPCRoute. Just one of its fields is set.
type Route struct {
	HTTP *gateway.HTTPRoute
	GRPC *gateway.GRPCRoute
}

// Backend is a Service of the route's namespace, and its share of the requests.
type Backend struct {
	Service string
	// Revision is the one that it stands for, if the route says.
	Revision     string
	Port, Weight int32
}

// Entry is where one of a set's routes sends the requests of a tenant, or with no tenant those of the unnamed users.
type Entry struct {
	Tenant    string
	Hostnames []string
	// Header, if set, must have the tenant's name as its value.
	Header   string
	Backends []Backend
}

// RouteName returns the name of a set's main route. Each of its other routes has that name, a dot and a part.
func RouteName(set *v1alpha1.PolyPodSet, spec *v1alpha1.Route) string {
	return cmp.Or(spec.Name, set.Name)
}

// FurtherPart returns the part in the name of a route for the tenants that the routes before it cannot hold. No
// tenant's name has a dot, so no tenant's own route is called the same.
func FurtherPart(number int) string { return fmt.Sprintf("more.%d", number) }

// IsFurtherPart reports whether FurtherPart could have returned a part.
func IsFurtherPart(part string) bool {
	number, _ := strconv.Atoi(strings.TrimPrefix(part, "more.")) // with an error it is not that part
	return part == FurtherPart(number)
}

// IsTenantsPart reports whether a part of a route's name is the name of a tenant.
func IsTenantsPart(part string) bool { return part != "" && !strings.Contains(part, ".") }

// AsRoute returns an object as a Route, if it is one.
func AsRoute(object client.Object) (route Route, isRoute bool) {
	route.HTTP, _ = object.(*gateway.HTTPRoute)
	route.GRPC, _ = object.(*gateway.GRPCRoute)
	return route, route != Route{}
}

// Object returns the one that is set.
func (r Route) Object() client.Object {
	if r.GRPC != nil {
		return r.GRPC
	}
	return r.HTTP
}

// Kind returns which that is.
func (r Route) Kind() v1alpha1.RouteKind {
	if r.GRPC != nil {
		return v1alpha1.GRPCRoute
	}
	return v1alpha1.HTTPRoute
}

func (r Route) String() string { return fmt.Sprintf("the %s %s", r.Kind(), r.Object().GetName()) }

func (r Route) record() (record routeRecord) {
	_ = json.Unmarshal([]byte(r.Object().GetAnnotations()[annotationRoute]), &record) // one that is lost is written again
	return record
}

// Repaired returns a copy with the spec, the labels and the annotations of another of its kind. It keeps those that others have added.
func (r Route) Repaired(want Route) Route {
	record, repaired := r.record(), Route{r.HTTP.DeepCopy(), r.GRPC.DeepCopy()}
	if r.GRPC != nil {
		repaired.GRPC.Spec = want.GRPC.Spec
	} else {
		repaired.HTTP.Spec = want.HTTP.Spec
	}
	replaced := func(have map[string]string, given []string, want map[string]string) map[string]string {
		maps.DeleteFunc(have, func(key, _ string) bool { return slices.Contains(given, key) })
		return merge(have, want)
	}
	object := repaired.Object()
	object.SetLabels(replaced(object.GetLabels(), record.Labels, want.Object().GetLabels()))
	object.SetAnnotations(replaced(object.GetAnnotations(), record.Annotations, want.Object().GetAnnotations()))
	return repaired
}

// Hostnames returns those of the route.
func (r Route) Hostnames() (all []string) {
	var hostnames []gateway.Hostname
	if r.GRPC != nil {
		hostnames = r.GRPC.Spec.Hostnames
	} else {
		hostnames = r.HTTP.Spec.Hostnames
	}
	for _, hostname := range hostnames {
		all = append(all, string(hostname))
	}
	return all
}

// match is all that a set's route can ask of a request, besides its host name.
type match struct{ path, header, tenant string }

// rule is one of a set's route, of either kind.
type rule struct {
	matches  []match
	backends []Backend
}

func (r Route) rules() (rules []rule) {
	revisions := r.record().Revisions
	backend := func(ref gateway.BackendRef) Backend {
		return Backend{string(ref.Name), revisions[string(ref.Name)], *cmp.Or(ref.Port, new(int32(0))), *cmp.Or(ref.Weight, new(int32(1)))}
	}
	for _, stored := range cmp.Or(r.GRPC, &gateway.GRPCRoute{}).Spec.Rules {
		read := rule{matches: make([]match, max(1, len(stored.Matches)))}
		for i, m := range stored.Matches {
			for _, header := range m.Headers {
				read.matches[i] = match{header: string(header.Name), tenant: header.Value}
			}
		}
		for _, ref := range stored.BackendRefs {
			read.backends = append(read.backends, backend(ref.BackendRef))
		}
		rules = append(rules, read)
	}
	for _, stored := range cmp.Or(r.HTTP, &gateway.HTTPRoute{}).Spec.Rules {
		read := rule{matches: make([]match, max(1, len(stored.Matches)))}
		for i, m := range stored.Matches {
			if m.Path != nil && m.Path.Value != nil {
				read.matches[i].path = *m.Path.Value
			}
			for _, header := range m.Headers {
				read.matches[i].header, read.matches[i].tenant = string(header.Name), header.Value
			}
		}
		for _, ref := range stored.BackendRefs {
			read.backends = append(read.backends, backend(ref.BackendRef))
		}
		rules = append(rules, read)
	}
	return rules
}

// Backends returns those of all its rules.
func (r Route) Backends() (backends []Backend) {
	for _, rule := range r.rules() {
		backends = append(backends, rule.backends...)
	}
	return backends
}

// Entries returns what NewRoute was given, by tenant.
func (r Route) Entries() map[string]Entry {
	_, owner, _ := strings.Cut(r.Object().GetName(), ".")
	entries, hostnames := map[string]Entry{}, r.Hostnames()
	for _, rule := range slices.Backward(r.rules()) { // of two rules that match, the first counts
		for _, m := range rule.matches {
			tenant := cmp.Or(m.tenant, owner)
			entries[tenant] = Entry{tenant, hostnames, m.header, rule.backends}
		}
	}
	return entries
}

// Shadows reports whether another route would take some of the same requests from the same gateway.
func (r Route) Shadows(other Route) bool {
	ours, theirs := r.Hostnames(), other.Hostnames()
	sharesHost := len(ours)+len(theirs) == 0 || slices.ContainsFunc(ours, func(name string) bool { return slices.Contains(theirs, name) })
	if r.Kind() != other.Kind() || !sharesHost || !r.sharesListener(other) {
		return false
	}
	matches := map[match]bool{}
	for _, rule := range r.rules() {
		for _, m := range rule.matches {
			matches[m] = true
		}
	}
	return slices.ContainsFunc(other.rules(), func(rule rule) bool {
		return slices.ContainsFunc(rule.matches, func(m match) bool { return matches[m] })
	})
}

func (r Route) sharesListener(other Route) bool {
	ours, _ := r.parents()
	theirs, _ := other.parents()
	for _, a := range ours {
		for _, b := range theirs {
			a, b := r.withDefaults(a), other.withDefaults(b)
			// A reference that names no listener is to them all.
			a.SectionName, b.SectionName = cmp.Or(a.SectionName, b.SectionName), cmp.Or(b.SectionName, a.SectionName)
			a.Port, b.Port = cmp.Or(a.Port, b.Port), cmp.Or(b.Port, a.Port)
			if semantic.Equal(a, b) {
				return true
			}
		}
	}
	return false
}

// ByPrecedence orders routes that have the same requests. The first gets them.
func ByPrecedence(a, b Route) int {
	return cmp.Or(OldestFirst(a.Object(), b.Object()), cmp.Compare(a.Object().GetNamespace(), b.Object().GetNamespace()))
}
