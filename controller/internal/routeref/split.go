package routeref

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/objects"
)

// Parts is into how many a backend's weight is cut. All the weights of a rule that is split are multiplied by it.
const Parts = v1alpha1.MeasuredUsers

// maxWeight is Gateway API's.
const maxWeight = 1_000_000

// Split is how a set shares out the requests for its Services.
type Split struct {
	Set string
	// Services are the users' Services of the set.
	Services []string
	// Moved is how many of Parts go to the second Services.
	Moved int64
	// Tenants send all their requests there. Each is known by its name in Header.
	Header  string
	Tenants []string
}

// Restored returns the route without a set's split.
func (r Route) Restored(set string) Route {
	if !IsSplitBy(r, set) {
		return r
	}
	return r.with(r.usersRules(set, nil), set, nil)
}

// With returns the route with a split, in the place of any that the set has made before.
func (r Route) With(split Split, now metav1.Time) Route {
	rec := record{Services: split.Services, Moved: split.Moved, Header: split.Header, Tenants: split.Tenants, WrittenAt: now}
	users := r.usersRules(split.Set, split.Services)
	var rules []fields
	for _, rule := range users {
		rules = append(rules, r.weighed(rule, split))
	}
	added := r.tenantRules(users, split)
	rules, rec.TenantRules = append(rules, added...), len(added)
	if was := r.record(split.Set).WrittenAt; !was.IsZero() && r.HasRulesOf(r.with(rules, split.Set, nil)) {
		rec.WrittenAt = was
	}
	return r.with(rules, split.Set, &rec)
}

// usersRules returns copies of the rules, as they are without a set's split. services are any that its record may lack.
func (r Route) usersRules(set string, services []string) (rules []fields) {
	rec, firstOf := r.record(set), map[string]string{}
	for _, service := range slices.Concat(rec.Services, services) {
		firstOf[objects.SecondServiceName(service)] = service
	}
	// The record outlasts an apply that replaces the rules, and then says nothing of them.
	isStillSplit := slices.ContainsFunc(r.Services(), func(name string) bool { return firstOf[name] != "" })
	for _, rule := range r.rules() {
		if isStillSplit && rec.TenantRules > 0 && rec.isForTenants(rule) {
			rec.TenantRules--
		} else {
			rules = append(rules, r.folded(rule, firstOf))
		}
	}
	return rules
}

// folded returns a copy of a rule in which each second Service has given its weight back to the first.
func (r Route) folded(rule fields, firstOf map[string]string) fields {
	rule = rule.copy()
	var backends []fields
	for _, backend := range rule.backends() {
		switch first, last := firstOf[backend.service(r.GetNamespace())], len(backends)-1; {
		case first == "":
			backends = append(backends, backend)
		case last >= 0 && backends[last].service(r.GetNamespace()) == first:
			backends[last]["weight"] = backends[last].weight() + backend.weight()
		default: // an edit has taken the first away
			backend["name"] = first
			backends = append(backends, backend)
		}
	}
	// Weights that an edit has made uneven keep their proportions by staying as they are.
	areMultiples := !slices.ContainsFunc(backends, func(b fields) bool { return b.weight()%Parts != 0 })
	if len(backends) < len(rule.backends()) && areMultiples {
		for _, backend := range backends {
			backend["weight"] = backend.weight() / Parts
		}
	}
	rule.setList("backendRefs", backends)
	return rule
}

func (r Route) isFor(split Split) func(backend fields) bool {
	return func(backend fields) bool { return slices.Contains(split.Services, backend.service(r.GetNamespace())) }
}

// weighed returns a rule with a second backend after each that names one of the set's Services.
func (r Route) weighed(rule fields, split Split) fields {
	if !slices.ContainsFunc(rule.backends(), r.isFor(split)) {
		return rule
	}
	rule = rule.copy()
	var backends []fields
	for _, backend := range rule.backends() {
		weight := backend.weight()
		backend["weight"], backends = weight*Parts, append(backends, backend)
		if r.isFor(split)(backend) {
			second := backend.copy()
			second["name"], second["weight"] = objects.SecondServiceName(backend.text("name")), weight*split.Moved
			backend["weight"], backends = weight*(Parts-split.Moved), append(backends, second)
		}
	}
	rule.setList("backendRefs", backends)
	return rule
}

// tenantRules repeats every rule for the tenants that have moved, whatever its backends. A match with one more header
// beats the user's own, so a rule that was left out could lose a tenant's requests to one that has not its filters.
func (r Route) tenantRules(users []fields, split Split) (added []fields) {
	for _, rule := range users {
		var matches []fields
		for _, tenant := range split.Tenants {
			for _, match := range rule.matches() {
				if match = match.copy(); r.Ref().Kind == v1alpha1.HTTPRoute && match["path"] == nil { // as the API server would store it
					match["path"] = map[string]any{"type": "PathPrefix", "value": "/"}
				}
				match.setList("headers", append(match.list("headers"), fields{"type": "Exact", "name": split.Header, "value": tenant}))
				matches = append(matches, match)
			}
		}
		for some := range slices.Chunk(matches, rule.mostMatches()) {
			repeated := rule.copy()
			repeated.setList("matches", some)
			for _, backend := range repeated.backends() {
				if r.isFor(split)(backend) {
					backend["name"] = objects.SecondServiceName(backend.text("name"))
				}
			}
			added = append(added, repeated)
		}
	}
	return added
}

// Check fails unless the route could have a split, and says what to do about it.
func (r Route) Check(split Split) error {
	rules := r.usersRules(split.Set, split.Services)
	for _, rule := range rules {
		isTooHeavy := func(backend fields) bool { return backend.weight() > maxWeight/Parts }
		if slices.ContainsFunc(rule.backends(), r.isFor(split)) && slices.ContainsFunc(rule.backends(), isTooHeavy) {
			return fmt.Errorf("%s has a weight above %d, which cannot be cut into steps; lower its weights", r, maxWeight/Parts)
		}
	}
	if len(split.Tenants) == 0 {
		return nil
	}
	for _, other := range SplitBy(r) {
		if other != split.Set && r.record(other).TenantRules > 0 {
			return fmt.Errorf("%s has rules for the tenants of the set %s; this set goes on once that one's release has ended", r, other)
		}
	}
	return r.checkTenants(rules, split)
}

func (r Route) checkTenants(rules []fields, split Split) error {
	isTenantHeader := func(header fields) bool { return strings.EqualFold(header.text("name"), split.Header) }
	for _, rule := range rules {
		switch {
		case rule.text("name") != "":
			return fmt.Errorf("%s has the named rule %s, and a policy on that would miss the rules that are added for tenants; "+
				"remove the rules' names, and attach any policy to the whole route", r, rule.text("name"))
		case slices.ContainsFunc(rule.matches(), func(m fields) bool { return slices.ContainsFunc(m.list("headers"), isTenantHeader) }):
			return fmt.Errorf("%s matches on the header %s itself; remove those matches, or give another spec.handover.tenantHeader",
				r, split.Header)
		}
	}
	if most := mostTenants(rules); len(split.Tenants) > most {
		return fmt.Errorf("%s can hold %d tenants, as each repeats all its rules, and the set has %d; "+
			"give it fewer rules and matches, or give spec.handover.route with allowMoreRoutes", r, most, len(split.Tenants))
	}
	return nil
}

// mostTenants returns for how many tenants some rules can be repeated in one route.
func mostTenants(users []fields) int {
	for tenants := 1; tenants < objects.MaxMatches; tenants++ {
		var rules, matches int
		for _, rule := range users {
			repeated := tenants * len(rule.matches())
			rules += 1 + (repeated+rule.mostMatches()-1)/rule.mostMatches()
			matches += len(rule.matches()) + repeated
		}
		if rules > objects.MaxRules || matches > objects.MaxMatches {
			return tenants - 1
		}
	}
	return objects.MaxMatches - 1
}
