package main

import (
	"fmt"

	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/apps"
)

const mib = 1 << 20

// service is an application that knows nothing of PolyPod.
type service struct {
	name, title string
	replicas    int
	// container has the fields that say what to run, and request is what one Pod requests.
	container string
	request   lab.Size
	// path returns what a tenant asks for.
	path func(tenant int) string
	// isAlsoDeclared, isAlsoOnFullNodes and isAlsoUndone say what else is measured with it.
	isAlsoDeclared, isAlsoOnFullNodes, isAlsoUndone bool
}

// Every service has this many tenants, though only the cache and its declared set tell them apart.
const tenants = 20

// These are the cache's sizes in one replica, as someone has worked them out.
var cacheBase, cachePerTenant = lab.Size{MilliCPU: 10, MemoryBytes: 24 * mib}, lab.Size{MilliCPU: 25, MemoryBytes: 51 * mib}

// cacheSize returns that of some revisions, which have some tenants between them.
func cacheSize(revisions, tenants int64) lab.Size {
	return lab.Size{
		MilliCPU:    revisions*cacheBase.MilliCPU + tenants*cachePerTenant.MilliCPU,
		MemoryBytes: revisions*cacheBase.MemoryBytes + tenants*cachePerTenant.MemoryBytes,
	}
}

func allServices() []service {
	light, heavy, single := ordinary("light", 40, 2), ordinary("heavy", 80, 2), ordinary("single", 40, 1)
	light.isAlsoOnFullNodes, light.isAlsoUndone, heavy.isAlsoOnFullNodes = true, true, true
	single.title += ", one replica"
	cache := service{
		name: "cache", title: "a cache of 1 GiB", replicas: 2, request: cacheSize(1, tenants), isAlsoDeclared: true,
		container: fmt.Sprintf(`image: %s, resources: {limits: %s}`, apps.CacheImage, resources(cacheSize(1, tenants))),
		path:      func(tenant int) string { return fmt.Sprint("/tenants/", tenant) },
	}
	return []service{light, heavy, cache, single}
}

// ordinary returns a service that takes a share of its memory request as it starts, and spends a millisecond on each request.
func ordinary(name string, percent int64, replicas int) service {
	const ownMiB = 7 // what the program uses anyway
	request := lab.Size{MilliCPU: 200, MemoryBytes: 256 * mib}
	return service{
		name: name, title: fmt.Sprintf("%d%% of its request in use", percent), replicas: replicas, request: request,
		container: fmt.Sprintf(`image: %q, args: [":8080"], resources: {requests: %s, limits: {memory: 512Mi}},
      startupProbe: {httpGet: {path: "/anon?mib=%d", port: 8080}, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 30}`,
			lab.WorkloadImage, resources(request), request.MemoryBytes/mib*percent/100-ownMiB),
		path: func(int) string { return "/work?cpu=1ms" },
	}
}

// times returns a reservation as multiples of what the service's replicas request.
func (s service) times(reserved lab.Size) (cpu, memory float64) {
	return float64(reserved.MilliCPU) / float64(int64(s.replicas)*s.request.MilliCPU),
		float64(reserved.MemoryBytes) / float64(int64(s.replicas)*s.request.MemoryBytes)
}

func resources(s lab.Size) string {
	return fmt.Sprintf("{cpu: %dm, memory: %dMi}", s.MilliCPU, s.MemoryBytes/mib)
}

// template returns a Pod template whose container has some fields. A release changes a label and a variable.
func template(release int, container string) string {
	return fmt.Sprintf(`{metadata: {labels: {app: app, release: r%d}}, spec: {containers: [{name: app, %s,
      env: [{name: RELEASE, value: r%[1]d}, {name: TENANT_MIB, value: "46"}], ports: [{containerPort: 8080}],
      readinessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 2, timeoutSeconds: 5}}]}}`, release, container)
}
