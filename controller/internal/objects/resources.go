package objects

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/internal/podtemplate"
	"github.com/polypod/polypod/internal/sizing"
)

// The anchor reserves the budget, and the agent sets the main container's limits. So what
// that container has in its Pod's spec is only a token. This file keeps the token small, and
// keeps the application from taking it for its size.

var (
	// These have enough memory for a sandbox. Under pressure the kubelet first evicts the Pods that use more than they request.
	tokenRequests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("4Mi")}
	// A token is raised in these steps.
	tokenUnits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("1Mi")}
	// The limits are those of the member Pod's own cgroup too, in which its sandbox must be able to start.
	tokenLimits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("20m"), corev1.ResourceMemory: resource.MustParse("24Mi")}
)

// demands are what a namespace asks of a container, in one resource.
type demands struct {
	needsLimit bool
	// givesLimit is set if a container that has no limit is given one.
	givesLimit bool
	least      resource.Quantity
	// maxRatio is that of the limit to the request, or 0.
	maxRatio float64
}

func (s Surroundings) demands(name corev1.ResourceName, pod *corev1.PodSpec) (d demands) {
	for _, quota := range s.Quotas {
		_, countsLimits := quota.Spec.Hard["limits."+name]
		d.needsLimit = d.needsLimit || countsLimits && covers(quota.Spec, pod)
	}
	for _, limits := range s.LimitRanges {
		for _, item := range limits.Spec.Limits {
			if item.Type != corev1.LimitTypeContainer && item.Type != corev1.LimitTypePod {
				continue
			}
			_, hasDefault := item.Default[name]
			d.least, d.givesLimit = larger(d.least, item.Min[name]), d.givesLimit || hasDefault
			if ratio, given := item.MaxLimitRequestRatio[name]; given {
				d.needsLimit, d.maxRatio = true, min(cmp.Or(d.maxRatio, math.Inf(1)), ratio.AsApproximateFloat64())
			}
			// For a container, a maximum is also the default.
			if _, given := item.Max[name]; given && item.Type == corev1.LimitTypePod {
				d.needsLimit = true
			}
		}
	}
	return d
}

// covers reports whether a quota's scopes may include a member.
func covers(quota corev1.ResourceQuotaSpec, pod *corev1.PodSpec) bool {
	leavesOut := func(scope corev1.ScopedResourceSelectorRequirement) bool {
		if scope.ScopeName != corev1.ResourceQuotaScopePriorityClass || pod.PriorityClassName == "" { // it may get a default class
			return scope.ScopeName == corev1.ResourceQuotaScopeTerminating
		}
		isListed := slices.Contains(scope.Values, pod.PriorityClassName)
		return scope.Operator == corev1.ScopeSelectorOpDoesNotExist ||
			scope.Operator == corev1.ScopeSelectorOpIn && !isListed || scope.Operator == corev1.ScopeSelectorOpNotIn && isListed
	}
	return !slices.Contains(quota.Scopes, corev1.ResourceQuotaScopeTerminating) &&
		(quota.ScopeSelector == nil || !slices.ContainsFunc(quota.ScopeSelector.MatchExpressions, leavesOut))
}

func larger(a, b resource.Quantity) resource.Quantity {
	if b.Cmp(a) > 0 {
		return b
	}
	return a
}

// giveTokens gives the main container the least requests and limits that its namespace
// admits, apart from those that it has. It gets a limit only where it must, since that would
// hold a member that the runtime does not let the agent place.
func (s Surroundings) giveTokens(pod *corev1.PodSpec, main *corev1.Container, largest costmodel.Resources) {
	own := &main.Resources
	for name, token := range tokenRequests {
		d := s.demands(name, pod)
		limit, hasLimit := own.Limits[name]
		if !hasLimit && d.needsLimit {
			limit = larger(d.tokenLimit(name, pod, largest), own.Requests[name])
			own.Limits = withAmount(own.Limits, name, limit)
		}
		if _, hasRequest := own.Requests[name]; !hasRequest {
			own.Requests = withAmount(own.Requests, name, d.leastRequest(token, tokenUnits[name], limit))
		}
	}
}

// storageToken covers an anchor's log.
var storageToken = resource.MustParse("1Mi")

// giveStorageToken has an anchor request storage if a member does, or under disk pressure it would be evicted before that member.
func (s Surroundings) giveStorageToken(anchor *corev1.PodSpec, versions []v1alpha1.Version) {
	const name = corev1.ResourceEphemeralStorage
	requestsStorage := func(c corev1.Container) bool {
		return !c.Resources.Requests.StorageEphemeral().IsZero() || !c.Resources.Limits.StorageEphemeral().IsZero()
	}
	isNeeded := slices.ContainsFunc(Templates(versions), func(t *podtemplate.Template) bool {
		return slices.ContainsFunc(t.Spec.Containers, requestsStorage)
	})
	if d, own := s.demands(name, anchor), &anchor.Containers[0].Resources; isNeeded && !d.givesLimit {
		own.Requests = withAmount(maps.Clone(own.Requests), name, larger(storageToken, d.least))
	}
}

// tokenLimit returns the least limit with which a member's Pod can start, and its volumes in memory have their sizes.
func (d demands) tokenLimit(name corev1.ResourceName, pod *corev1.PodSpec, largest costmodel.Resources) resource.Quantity {
	limit := tokenLimits[name].DeepCopy()
	if name == corev1.ResourceMemory {
		limit.Add(memoryVolumes(pod, largest))
	}
	return larger(limit, d.least)
}

// leastRequest returns a token, raised as far as the namespace demands beside a limit, in steps of a unit.
func (d demands) leastRequest(token, unit, limit resource.Quantity) resource.Quantity {
	if d.maxRatio > 0 {
		token = larger(token, inUnitsOf(unit, limit.AsApproximateFloat64()/d.maxRatio))
	}
	return larger(token, d.least)
}

func withAmount(list corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) corev1.ResourceList {
	if list == nil {
		list = corev1.ResourceList{}
	}
	list[name] = amount
	return list
}

// inUnitsOf rounds an amount up to a multiple of a unit.
func inUnitsOf(unit resource.Quantity, amount float64) resource.Quantity {
	const tolerance = 1e-9 // for a quotient that is whole but for its rounding
	count := int64(math.Ceil(amount/unit.AsApproximateFloat64() - tolerance))
	return *resource.NewMilliQuantity(count*unit.MilliValue(), unit.Format)
}

// memoryVolumes returns the size of a Pod's largest volume in memory. The kubelet makes none
// larger than the Pod's limit.
func memoryVolumes(pod *corev1.PodSpec, largest costmodel.Resources) (size resource.Quantity) {
	for _, volume := range pod.Volumes {
		if dir := volume.EmptyDir; dir != nil && dir.Medium == corev1.StorageMediumMemory {
			size = larger(size, *cmp.Or(dir.SizeLimit, resource.NewQuantity(largest.MemoryBytes, resource.BinarySI)))
		}
	}
	return size
}

// largestSize returns the most that a version can have in its budget.
func largestSize(p *v1alpha1.PolyPod, v *v1alpha1.Version) costmodel.Resources {
	alone := sizing.OfPolyPod(&p.Spec).WithVersions([]v1alpha1.Version{*v}).ModelAt(nil)
	return alone.Versions[0].Largest(alone.Available())
}

// tellSize gives the main container the variables that have its largest size, apart from any
// that it has. The agent would add them too, but only those in a Pod's spec, and ahead of its
// own, can be used there as $(NAME).
//
// Where the Downward API is asked for a request or a limit that the template does not give,
// the answer is that size too, and not the token or the whole node.
func tellSize(pod *corev1.Pod, main *corev1.Container, largest costmodel.Resources) {
	main.Env = append(sizing.MissingSizeVariables(main, largest), main.Env...)
	answers, size := corev1.ResourceRequirements{}, sizing.Quantities(largest)
	for name, amount := range map[corev1.ResourceName]resource.Quantity{corev1.ResourceCPU: size.CPU, corev1.ResourceMemory: size.Memory} {
		if _, given := main.Resources.Requests[name]; !given {
			answers.Requests = withAmount(answers.Requests, name, amount)
		}
		if _, given := main.Resources.Limits[name]; !given {
			answers.Limits = withAmount(answers.Limits, name, amount)
		}
	}
	downwardAnswers{main.Name: answers}.writeInto(pod)
}
