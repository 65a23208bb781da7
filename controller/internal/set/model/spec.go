// Package model has the two values that every part of a set reads: its Spec, which is what it is
// asked for, and its State, which is where it is.
package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/controller/internal/ownership"
	"github.com/polypod/polypod/controller/internal/window"
	"github.com/polypod/polypod/internal/plan"
	"github.com/polypod/polypod/internal/podtemplate"
)

// Spec is a set's spec, resolved once for a decision: its defaults are filled in, its templates
// parsed, and its windows read.
type Spec struct {
	// Set is the resource, for its metadata and for the fields that need no resolving.
	Set   *v1alpha1.PolyPodSet
	Owner ownership.Owner
	// Plan has the sizing that the spec asks for.
	Plan plan.Set
	// Revisions has the newest revision of each version, and Roster the seat of each tenant on those.
	Revisions []v1alpha1.Version
	Roster    plan.Roster
	Trust     plan.Trust

	Replicas     int
	DrainSeconds int32
	Deadline     time.Duration
	Checks       v1alpha1.Checks
	// IsOneStep is set if the spec's handover, which may not be in force yet, moves all users at once.
	IsOneStep bool

	// Templates are those by which the replicas are placed, and References the objects that they name.
	Templates  []*podtemplate.Template
	References podtemplate.References

	Tenants map[string]*v1alpha1.Tenant
	// Windows has the state of each tenant's window. One that cannot be read is closed.
	Windows map[string]window.State

	// Err is what is wrong with the templates, and with the tenants' versions and windows.
	Err error
	// TenantRoutingErr is why the spec's handover cannot tell the tenants' requests apart.
	TenantRoutingErr error
}

// Resolve reads a set's spec at the time of a decision.
func Resolve(set *v1alpha1.PolyPodSet, references podtemplate.References, clock *decision.Clock) *Spec {
	s := &Spec{
		Set: set, Owner: ownership.Owner(objects.SetOwnerReference(set)), Plan: plan.OfSet(set), References: references,
		Replicas: int(plan.Replicas(set)), DrainSeconds: plan.DrainSeconds(set), Checks: plan.Checks(set),
		IsOneStep: plan.IsOneStep(set.Spec.Handover),
		Deadline:  plan.ProgressDeadline(plan.DeadlineSeconds(set)), TenantRoutingErr: checkTenantRouting(&set.Spec),
	}
	s.Revisions, s.Roster = s.Plan.Wanted(plan.SetState{})
	s.Trust = s.Plan.TrustOf(set.Annotations, &set.Status)
	s.Err = errors.Join(s.readTemplates(), s.readTenants(clock))
	return s
}

// readTemplates parses the templates. One that is at fault must move no replica, so the template
// of the version's newest accepted revision takes its place.
func (s *Spec) readTemplates() error {
	var errs []error
	accepted := State{s.Set.Status}.Sizing().Versions
	for i, version := range s.Plan.Versions {
		template, err := objects.SetTemplate(&version, s.References)
		if err == nil && s.Plan.IsMeasured() {
			err = template.CheckAgainst(&s.Set.Spec)
		}
		if err == nil {
			s.Templates = append(s.Templates, template)
			continue
		}
		errs = append(errs, err)
		for _, revision := range slices.Backward(accepted) {
			if plan.VersionOf(revision.Name) == plan.VersionOf(s.Revisions[i].Name) {
				s.Templates = append(s.Templates, objects.Templates([]v1alpha1.Version{revision})...)
				break
			}
		}
	}
	return errors.Join(errs...)
}

// readTenants indexes the tenants and reads their windows. It returns the first fault.
func (s *Spec) readTenants(clock *decision.Clock) (first error) {
	s.Tenants, s.Windows = map[string]*v1alpha1.Tenant{}, map[string]window.State{}
	mayMove := len(s.Set.Status.Revisions) > 1 || len(s.Set.Status.Waiting) > 0 // or else no window matters
	for i, tenant := range s.Set.Spec.Tenants {
		s.Tenants[tenant.Name] = &s.Set.Spec.Tenants[i]
		var err error
		if tenant.Window != nil {
			if s.Windows[tenant.Name], err = window.At(*tenant.Window, clock.Now()); err != nil {
				err = fmt.Errorf("the tenant %s: its window's %w", tenant.Name, err)
			}
			if mayMove {
				clock.WakeAt(s.Windows[tenant.Name].Until)
			}
		}
		switch version := plan.TenantVersion(s.Set, tenant); {
		case version == "":
			err = fmt.Errorf("the tenant %s names no version, and the set has several; give each tenant one", tenant.Name)
		case s.Plan.IsMeasured() && version != v1alpha1.MeasuredVersion:
			err = fmt.Errorf("the tenant %s has the version %q, and a set with spec.template has no versions; remove that",
				tenant.Name, version)
		case plan.Version(s.Plan.Versions, version) == nil:
			err = fmt.Errorf("the tenant %s has the version %q, which is not in spec.versions", tenant.Name, version)
		}
		first = cmp.Or(first, err)
	}
	if len(s.Tenants) > 0 && len(s.Plan.Steps) > 0 {
		return errors.New("spec.steps cannot say which tenants move; remove it, " +
			"and give the tenants windows if they must move in some order")
	}
	return first
}

// HasRevision reports whether a revision is the newest of one of the spec's versions.
func (s *Spec) HasRevision(name string) bool { return plan.Version(s.Revisions, name) != nil }

// Command returns a command of the CLI for this set, to quote in a message.
func (s *Spec) Command(verb string) string {
	return fmt.Sprintf("polypod %s %s --namespace %s", verb, s.Set.Name, s.Set.Namespace)
}
