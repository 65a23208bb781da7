package set

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/controller/internal/decision"
	"github.com/polypod/polypod/controller/internal/objects"
)

// This file steers the Services of spec.handover.services. Until the set takes them over they
// may lead to a Deployment that it is to replace, so it does that only once it can serve.

// listedService returns a user's Service, or why the set cannot steer it.
func (v *view) listedService(name string) (*corev1.Service, error) {
	i := slices.IndexFunc(v.Services, func(s *corev1.Service) bool { return s.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("the Service %s of spec.handover.services does not exist; create it, or remove it there", name)
	}
	service := v.Services[i]
	if !objects.IsUsers(service) || objects.IsSteered(service) && !v.steers(service) {
		return nil, fmt.Errorf("the Service %s is already kept by a set or a PolyPod; remove it from spec.handover.services", name)
	}
	return service, nil
}

// steers is false of a copy of a steered Service, unless that is listed too.
func (v *view) steers(service *corev1.Service) bool {
	isMeant := objects.IsMarkedByName(service) || slices.Contains(v.status.Handover.Services, service.Name) ||
		slices.Contains(v.spec.Handover.Services, service.Name)
	return isMeant && objects.IsSteered(service) && service.Labels[v1alpha1.LabelSet] == v.Set.Name
}

// checkSelectors fails if a listed Service would lead to no Pod of some template.
func (v *view) checkSelectors() error {
	for _, name := range v.spec.Handover.Services {
		service, _ := v.listedService(name) // checkSwitched tells of it
		if service == nil {
			continue
		}
		selector := labels.SelectorFromValidatedSet(objects.Unsteered(service).Spec.Selector)
		for _, template := range v.templates {
			if !selector.Matches(labels.Set(template.Labels)) {
				return fmt.Errorf("the Service %s of spec.handover.services selects %s, which a template lacks; add that to its metadata.labels, or take it out of the selector", name, selector)
			}
		}
	}
	return nil
}

// mayTakeOver reports whether the set can have the traffic of its listed Services, and of any
// route that leads to them. If a second revision starts, it cannot wait for all its replicas.
func (v *view) mayTakeOver() bool {
	if len(v.status.Handover.Services) == 0 || v.hasRoutes() || slices.ContainsFunc(v.Services, v.steers) {
		return true
	}
	ready := count(v.serving(), func(r replica) bool { return r.canTake(v.busiest().Name) })
	return ready > 0 && (ready >= v.desiredReplicas() || len(v.status.Revisions) > 1)
}

// syncSteered leads the listed Services to the busiest revision, and lets go of any other.
func (v *view) syncSteered() (changes decision.Changes) {
	listed := v.status.Handover.Services
	for _, service := range v.Services {
		if v.steers(service) && objects.IsMarkedByName(service) && !slices.Contains(listed, service.Name) {
			changes = changes.And(changing("the Service "+service.Name, service, objects.Unsteered(service)))
		}
	}
	if len(listed) == 0 || !v.mayTakeOver() {
		return changes
	}
	for _, name := range listed {
		if service, err := v.listedService(name); err == nil && (v.steers(service) || v.checkSelectors() == nil) {
			changes = changes.And(changing("the Service "+name, service, objects.Steered(service, v.Set, v.busiest().Name)))
		}
	}
	return changes
}

// takenOver returns the listed Services that lead to the set alone, and since when.
func (v *view) takenOver() (all []v1alpha1.TakenOverService) {
	for _, name := range v.status.Handover.Services {
		was := slices.IndexFunc(v.status.TakenOver, func(s v1alpha1.TakenOverService) bool { return s.Name == name })
		switch service, err := v.listedService(name); {
		case err != nil || !v.steers(service):
		case was >= 0:
			all = append(all, v.status.TakenOver[was])
		case v.checkTraffic() == nil:
			all = append(all, v1alpha1.TakenOverService{Name: name, Since: decision.Timestamp(v.Now)})
		}
	}
	return all
}

// checkTakeover fails while a proxy may still use the Pods and the route that a listed Service had
// before. Whoever waits for the set to be Ready goes on to delete those.
func (v *view) checkTakeover() error {
	if !v.mayTakeOver() && v.desiredReplicas() > 0 {
		return errors.New("the Services of spec.handover.services have yet to be taken over")
	}
	for _, service := range v.status.TakenOver {
		if !v.reached(decision.OutOfProxiesAt(service.Since.Time)) {
			return fmt.Errorf("the Service %s has only just been taken over, and the proxies have yet to follow", service.Name)
		}
	}
	return nil
}

// Abandoned returns what lets go of the Services that a set steered before it was deleted.
func Abandoned(services []*corev1.Service) (changes decision.Changes) {
	for _, service := range services {
		if objects.IsSteered(service) && objects.IsMarkedByName(service) {
			changes = changes.And(changing("", service, objects.Unsteered(service)))
		}
	}
	return changes
}
