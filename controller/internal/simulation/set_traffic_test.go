package simulation

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/controller/internal/objects"
	"github.com/polypod/polypod/internal/convert"
)

// This file follows a set's requests through the proxies to the containers. Wherever
// they may go, the container has grown for them, and a Service that has users stays up.

// ledger is what the invariants remember of a set.
type ledger struct {
	// status is the last that had counts.
	status v1alpha1.SetStatus
	// least has the smallest sizes that each revision has been given.
	least map[string]v1alpha1.Version
	// measured has the resources of each measured revision's template, in each replica.
	measured map[string]map[string]corev1.ResourceRequirements
	// born has a number for each revision that runs, in the order of their starts.
	born map[string]int
	// excused are the Pods that may be too small, through no fault of the set's.
	excused []types.UID
	// lost has the replicas whose nodes have been, or that have been out of action.
	lost map[string]bool
	// harmed is set from a fault until the controller has had the time to learn of it.
	harmed bool
	// hidden is set for as long after a Service has lost the labels by which its endpoints are found.
	hidden bool
	// up has the Services that have led to a Ready Pod in every proxy, with no harm since.
	up map[string]bool
	// The controller may be acting on any spec.replicas from fewestReplicas to mostReplicas.
	fewestReplicas, mostReplicas int
}

// harm tells of something that the controller did not choose, and that may stop a Pod.
func (w *world) harm() {
	w.ledger.harmed = true
	clear(w.ledger.up)
	w.trials.spoiltStep = ""
}

func hasSetRouter(h v1alpha1.SetHandover) bool { return h.Webhook != nil || h.Manual }

func isOneService(h v1alpha1.SetHandover) bool {
	return h.Route == nil && len(h.RouteRefs) == 0 && !hasSetRouter(h)
}

// oneService returns the name of the Service by which users come if there is no route.
func (w *world) oneService() string {
	if named(last(w.services), usersService) != nil {
		return usersService
	}
	return key.Name
}

func serviceOf(revision string) string { return objects.RevisionServiceName(key.Name, revision) }

// ownRoutes returns those of the kind that the handover in force asks for.
func (w *world) ownRoutes() []client.Object {
	return slices.DeleteFunc(slices.Clone(last(w.routes)), func(object client.Object) bool {
		route, _ := objects.AsRoute(object)
		want := w.ledger.status.Handover.Route
		return want == nil || isUsersOwn(object) || route.Kind() != cmp.Or(want.Kind, v1alpha1.HTTPRoute) || w.isGarbage(object)
	})
}

// route returns the one that has a tenant, or with none the unnamed users, or nil. Of two it returns the newer.
func (w *world) route(tenant string) client.Object {
	for _, route := range slices.Backward(w.ownRoutes()) {
		if weightsOf(route)[tenant] != nil {
			return route
		}
	}
	return nil
}

// routedTo returns the weights that a tenant's route gives the revisions, by what their Services select.
func (w *world) routedTo(tenant string) map[string]int64 {
	revisions := map[string]int64{}
	if route := w.route(tenant); route != nil {
		for name, weight := range weightsOf(route)[tenant] {
			if service := named(last(w.services), name); service != nil {
				revisions[service.Spec.Selector[v1alpha1.LabelVersion]] += weight
			}
		}
	}
	return revisions
}

// demand returns the most users whose requests may be going to each Service now.
func (w *world) demand() map[string]int64 {
	status, demand, most := &w.ledger.status, map[string]int64{}, weights{}
	for _, route := range w.ownRoutes() {
		for _, c := range w.gateway.inForce(route) {
			for tenant, weights := range c.weights {
				if c.foreign || tenant == "" && c.isExchanged {
					continue
				} else if most[tenant] == nil {
					most[tenant] = map[string]int64{}
				}
				for service, weight := range weights {
					most[tenant][service] = max(most[tenant][service], weight)
				}
			}
		}
	}
	for tenant, weights := range most {
		for service, users := range weights {
			if tenant != "" {
				users *= loadOf(*status, tenant)
			}
			if users > 0 {
				demand[service] += users
			}
		}
	}
	for revision, users := range w.router.users {
		switch {
		case users == 0 || status.Handover.Route != nil || len(status.Handover.RouteRefs) > 0:
		case !isOneService(status.Handover):
			demand[serviceOf(revision)] = users
		case w.oneService() != usersService, w.users.isTakenOver && users == convert.Total(w.router.users):
			demand[w.oneService()] += users
		}
	}
	for _, service := range w.reachedByUsersRoute() {
		demand[service] = max(demand[service], min(1, convert.Total(w.router.users)))
	}
	return demand
}

// endpoint returns the Pod behind one and its limits, or nil if it takes no requests.
func (w *world) endpoint(uid types.UID) (*corev1.Pod, cgroup.Limits) {
	for _, pod := range last(w.pods) {
		if pod.UID != uid || !isReady(pod) {
			continue
		}
		if container, runs := w.node(pod.Spec.NodeName).Container(string(uid)); runs {
			return pod, container.Limits
		}
	}
	return nil, cgroup.Limits{}
}

// isUp reports whether a Service leads to a Ready Pod in every proxy.
func (w *world) isUp(service string) bool {
	return !slices.ContainsFunc(w.proxied(service), func(slice *endpointSlice) bool {
		return !slices.ContainsFunc(slice.pods, func(uid types.UID) bool { pod, _ := w.endpoint(uid); return pod != nil })
	})
}

func sizeFor(v v1alpha1.Version, users int64) cgroup.Limits {
	return cgroup.Limits{
		MilliCPU:    v.Base.CPU.MilliValue() + users*v.PerUser.CPU.MilliValue(),
		MemoryBytes: v.Base.Memory.Value() + users*v.PerUser.Memory.Value(),
	}
}

func covers(have, want cgroup.Limits) bool {
	return have.MilliCPU >= want.MilliCPU && have.MemoryBytes >= want.MemoryBytes
}

// checkTraffic follows every action, and every call of an agent.
func (w *world) checkTraffic() {
	if w.set() == nil {
		return
	}
	w.checkMeasuredLimits()
	w.checkUsersService()
	demand := w.demand()
	for _, service := range slices.Sorted(maps.Keys(demand)) {
		for _, slice := range w.proxied(service) {
			for _, uid := range slice.pods {
				pod, limits := w.endpoint(uid)
				if pod != nil && !w.isExcused(pod) && !w.hasBeenMeasured(pod) &&
					!covers(limits, sizeFor(w.ledger.least[versionOf(pod)], demand[service])) {
					w.fail("grown", "the requests of %d users go to %s, which has %dm and %dMi",
						demand[service], pod.Name, limits.MilliCPU, limits.MemoryBytes/mib)
				}
			}
		}
	}
	for _, service := range slices.Sorted(maps.Keys(w.ledger.up)) {
		if w.isUp(service) {
			continue
		}
		if delete(w.ledger.up, service); demand[service] > 0 {
			w.fail("served", "the Service %s has %d users, and has lost its last Ready Pod", service, demand[service])
		}
	}
}

// excuseDestinations is for an agent that loses its state. It gets the counts back one call
// before it gets an open step, and shrinks the step's destination in between.
func (w *world) excuseDestinations(n *node) {
	for _, p := range last(w.polypods) {
		for _, pod := range w.members(p.Name) {
			if order := p.Status.Order; order != nil && order.To == versionOf(pod) && pod.Spec.NodeName == n.name {
				w.ledger.excused = append(w.ledger.excused, pod.UID)
			}
		}
	}
}

// isExcused also holds for the Pods of a set that has been deleted.
func (w *world) isExcused(pod *corev1.Pod) bool {
	p := named(last(w.polypods), pod.Labels[v1alpha1.LabelName])
	return p == nil || w.isGarbage(p) || slices.Contains(w.ledger.excused, pod.UID)
}

// checkAtRest follows a time in which nobody had anything to do, or to try again. If
// the proxies have caught up too, the controller knows all that has happened.
func (w *world) checkAtRest() {
	s := w.set()
	if s == nil || !w.network.isAtRest() {
		return
	}
	l := &w.ledger
	l.hidden = false
	for _, route := range w.ownRoutes() {
		for _, c := range w.gateway.inForce(route) { // a set that nothing serves does not try to create a route, and so find it
			c.foreign = c.foreign || isUnlabelled(route) && desiredReplicas(s) == 0
		}
	}
	l.harmed, l.up, l.fewestReplicas, l.mostReplicas = false, map[string]bool{}, desiredReplicas(s), desiredReplicas(s)
	for _, service := range last(w.services) {
		if desiredReplicas(s) > 0 && w.isUp(service.Name) {
			l.up[service.Name] = true
		}
	}
	w.checkConditions()
	w.checkBudgets()
	w.checkSuccessors()
}

// checkDestination follows the write that lets a step's users move.
func (w *world) checkDestination(s *kube.PolyPodSet) {
	if w.ledger.harmed || desiredReplicas(s) == 0 {
		return
	}
	w.tally["destinations checked"]++
	services := []string{serviceOf(s.Status.Order.To)}
	if isOneService(s.Status.Handover) { // no request goes through the revision's own Service, so the proxies need not know that
		isReady := func(uid types.UID) bool { pod, _ := w.endpoint(uid); return pod != nil }
		if !slices.ContainsFunc(sliceOf(last(w.endpoints), services[0]).pods, isReady) {
			w.fail("served", "users may move to %s, which has no Ready Pod", s.Status.Order.To)
		}
		return
	}
	for _, route := range w.ownRoutes() {
		stored, _ := objects.AsRoute(route)
		for _, backend := range stored.Backends() {
			if backend.Revision == s.Status.Order.To {
				services = append(services, backend.Service)
			}
		}
	}
	for _, service := range services {
		if w.ledger.up[service] = true; !w.isUp(service) {
			w.fail("served", "users may move to the Service %s, which leads to no Ready Pod in some proxy", service)
		}
	}
}

// checkWrite precedes the controller's creation or update of an object.
func (w *world) checkWrite(object client.Object) {
	if _, isRoute := objects.AsRoute(object); !isRoute {
		return
	}
	all := weightsOf(object)
	if service := w.missingBackend(all); service != "" && !w.ledger.harmed {
		w.fail("route", "it lists %s, which does not exist", service)
	}
	before, err := w.stored(object)
	if isUsersOwn(object) {
		w.checkUsersRoute(before.(*gatewayv1.HTTPRoute), object.(*gatewayv1.HTTPRoute))
		return
	}
	isFirst := err != nil
	for tenant, weights := range all {
		if sameCounts(weights, nil) {
			w.fail("route", "all its weights are 0")
		} else if tenant != "" && convert.Total(weights) != 1 {
			w.fail("tenants", "%s is split: %s", tenant, listed(weights))
		}
		isFirst = isFirst && !slices.ContainsFunc(last(w.routes), func(other client.Object) bool { return weightsOf(other)[tenant] != nil })
	}
	isServed := func(service string) bool {
		return all.services()[service] > 0 && len(sliceOf(last(w.endpoints), service).pods) > 0
	}
	if isFirst && !w.ledger.harmed && !slices.ContainsFunc(slices.Collect(maps.Keys(all.services())), isServed) {
		w.fail("route", "it is made with nothing to serve it")
	}
	if err != nil {
		return
	}
	w.checkTenantsKeepARoute(before, all)
	route, _ := objects.AsRoute(object)
	for _, backend := range route.Backends() {
		_, wasListed := weightsOf(before).services()[backend.Service]
		order := w.ledger.status.Order
		if order != nil && order.From != "" && backend.Revision == order.To && backend.Weight > 0 && !wasListed && !w.ledger.harmed {
			w.fail("route", "%s arrives together with its weight", backend.Service)
		}
	}
}

// checkTenantsKeepARoute precedes a write or a deletion, after which a route has some weights.
func (w *world) checkTenantsKeepARoute(route client.Object, after weights) {
	for tenant := range weightsOf(route) {
		hasTenant := func(other client.Object) bool { return other != route && weightsOf(other)[tenant] != nil }
		isLost := after[tenant] == nil && slices.Contains(w.ownRoutes(), route) && !slices.ContainsFunc(w.ownRoutes(), hasTenant)
		if isLost && !w.ledger.harmed && isStaying(w.ledger.status, tenant) {
			w.fail("tenants", "%s loses its route", tenant)
		}
	}
}

// checkDeletion precedes the controller's deletion of an object.
func (w *world) checkDeletion(object client.Object) {
	switch object := object.(type) {
	case *corev1.Service:
		for _, route := range slices.Concat(w.ownRoutes(), w.usersRoutes()) {
			if _, isListed := weightsOf(route).services()[object.Name]; isListed && (isUsersOwn(route) || !isUnlabelled(route)) {
				w.fail("route", "it outlives the Service %s", object.Name)
			}
		}
	case *gatewayv1.HTTPRoute, *gatewayv1.GRPCRoute:
		w.checkTenantsKeepARoute(object, nil)
	case *kube.PolyPod:
		for _, pod := range w.members(object.Name) {
			w.checkDrained(pod)
		}
	case *corev1.Pod:
		p := named(last(w.polypods), object.Labels[v1alpha1.LabelName])
		if p != nil && restartOf(p).PodUID == string(object.UID) && !w.ledger.harmed {
			w.checkDrained(object)
		}
	}
}

func restartOf(p *kube.PolyPod) v1alpha1.ReplicaRestart {
	return *cmp.Or(cmp.Or(p.Spec.Replica, &v1alpha1.Replica{}).Restart, &v1alpha1.ReplicaRestart{})
}

func (w *world) checkDrained(pod *corev1.Pod) {
	listsPod := func(s *endpointSlice) bool { return slices.Contains(s.pods, pod.UID) }
	if isReady(pod) && !w.ledger.hidden && slices.ContainsFunc(w.proxied(serviceOf(versionOf(pod))), listsPod) {
		w.fail("drained", "%s is deleted while a proxy has it", pod.Name)
	}
}
