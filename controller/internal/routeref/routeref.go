// Package routeref edits the routes of spec.handover.routeRefs, which are their users' own. It does no I/O.
//
// A route is split by giving each backend that names one of a set's Services a second one beside it. Nothing is
// kept of the route from before: a split is undone by taking out what it put in, so any edit since then stays. A
// route is edited as it is stored, and so keeps the fields that are newer than Gateway API's Go types.
package routeref

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	gateway "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/semantic"
)

// AnnotationPrefix begins the annotation that a route has while it is split, which ends in the name of the set.
const AnnotationPrefix = "release.polypod.io/"

// record is the value of that annotation.
type record struct {
	// Services are the users' Services that have a second one beside them.
	Services []string `json:"services"`
	// Moved, Header and Tenants are as in Split.
	Moved   int64    `json:"moved"`
	Header  string   `json:"header,omitempty"`
	Tenants []string `json:"tenants,omitempty"`
	// TenantRules is how many rules have been added for those tenants.
	TenantRules int `json:"tenantRules,omitempty"`
	// WrittenAt is when the set last changed the rules.
	WrittenAt metav1.Time `json:"writtenAt"`
}

// isForTenants reports whether each match of a rule is for one of the tenants that have moved.
func (rec record) isForTenants(rule fields) bool {
	namesTenant := func(header fields) bool {
		return header.text("name") == rec.Header && slices.Contains(rec.Tenants, header.text("value"))
	}
	return !slices.ContainsFunc(rule.matches(), func(match fields) bool { return !slices.ContainsFunc(match.list("headers"), namesTenant) })
}

// SplitBy returns the names of the sets that have split a route.
func SplitBy(route metav1.Object) (sets []string) {
	for _, key := range slices.Sorted(maps.Keys(route.GetAnnotations())) {
		if set, isRecord := strings.CutPrefix(key, AnnotationPrefix); isRecord {
			sets = append(sets, set)
		}
	}
	return sets
}

// IsSplitBy reports whether a set has split a route.
func IsSplitBy(route metav1.Object, set string) bool {
	_, hasRecord := route.GetAnnotations()[AnnotationPrefix+set]
	return hasRecord
}

// Route is a user's HTTPRoute or GRPCRoute.
type Route struct{ *unstructured.Unstructured }

// Ref returns the reference that names the route, with its kind filled in.
func (r Route) Ref() v1alpha1.RouteRef {
	return v1alpha1.RouteRef{Name: r.GetName(), Kind: v1alpha1.RouteKind(r.GetKind())}
}

func (r Route) String() string { return fmt.Sprintf("the %s %s", r.GetKind(), r.GetName()) }

// Typed returns the route with the fields that the Go types have, to read its status.
func (r Route) Typed() objects.Route {
	typed := objects.Route{HTTP: &gateway.HTTPRoute{}}
	if r.Ref().Kind == v1alpha1.GRPCRoute {
		typed = objects.Route{GRPC: &gateway.GRPCRoute{}}
	}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(r.Object, typed.Object()) // the API server has checked its schema
	return typed
}

func (r Route) record(set string) (found record) {
	_ = json.Unmarshal([]byte(r.GetAnnotations()[AnnotationPrefix+set]), &found) // a route that is not split has none
	return found
}

// WrittenAt returns when a set last changed the route's rules, or zero if it has not split them.
func (r Route) WrittenAt(set string) time.Time { return r.record(set).WrittenAt.Time }

// SplitOf returns the split that a set has last written.
func (r Route) SplitOf(set string) Split {
	rec := r.record(set)
	return Split{Set: set, Services: rec.Services, Moved: rec.Moved, Header: rec.Header, Tenants: rec.Tenants}
}

// Services returns the names of those in its own namespace that its backends name.
func (r Route) Services() (names []string) {
	for _, rule := range r.rules() {
		for _, backend := range rule.backends() {
			if name := backend.service(r.GetNamespace()); name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// HasWeightOn reports whether some of the route's requests go to a Service.
func (r Route) HasWeightOn(service string) bool {
	return slices.ContainsFunc(r.rules(), func(rule fields) bool {
		return slices.ContainsFunc(rule.backends(), func(b fields) bool { return b.service(r.GetNamespace()) == service && b.weight() > 0 })
	})
}

// HasRulesOf reports whether it has the rules of another route.
func (r Route) HasRulesOf(other Route) bool { return semantic.Equal(r.rules(), other.rules()) }

func (r Route) rules() []fields { return fields(r.Object).child("spec").list("rules") }

// with returns a copy with some rules, and with a set's record, or if that is nil without one.
func (r Route) with(rules []fields, set string, rec *record) Route {
	edited := Route{r.DeepCopy()}
	fields(edited.Object).child("spec").setList("rules", rules)
	annotations := map[string]string{}
	maps.Copy(annotations, r.GetAnnotations())
	if delete(annotations, AnnotationPrefix+set); rec != nil {
		text, _ := json.Marshal(rec) // texts and a time always marshal
		annotations[AnnotationPrefix+set] = string(text)
	}
	if edited.SetAnnotations(annotations); len(annotations) == 0 {
		edited.SetAnnotations(nil)
	}
	return edited
}
