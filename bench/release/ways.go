package main

import (
	"fmt"
	"image/color"
	"time"

	"github.com/polypod/polypod/api/v1alpha1"
	"github.com/polypod/polypod/test/lab"
	"github.com/polypod/polypod/test/lab/apps"
)

// way is one of running and releasing a service.
type way struct {
	name, title string
	color       color.Color
	// release starts the service or releases it. It reports whether Kubernetes has said in time that that is done.
	release func(*site) bool
	// undo is the command that goes back, if there is one.
	undo []string
}

var (
	rolling = way{
		"rolling", "rolling update",
		color.RGBA{R: 0xe6, G: 0x9f, A: 0xff},
		func(s *site) bool { return s.roll("{}") },
		[]string{"kubectl", "rollout", "undo", "deployment/app"},
	}
	noSurge = way{
		"no-surge", "rolling, maxSurge: 0",
		color.RGBA{R: 0xcc, G: 0x79, B: 0xa7, A: 0xff},
		func(s *site) bool { return s.roll("{rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}") }, nil,
	}
	blueGreen = way{"blue-green", "blue-green", color.RGBA{R: 0x80, G: 0x86, B: 0x90, A: 0xff}, releaseBlueGreen, nil}
	measured  = way{"measured", "measured set", color.RGBA{G: 0x72, B: 0xb2, A: 0xff}, releaseMeasured, []string{"polypod", "undo", "app"}}
	declared  = way{"declared", "declared set", color.RGBA{G: 0x9e, B: 0x73, A: 0xff}, releaseDeclared, nil}
)

func (s service) ways() []way {
	if s.isAlsoDeclared {
		return []way{rolling, noSurge, blueGreen, measured, declared}
	}
	return []way{rolling, noSurge, blueGreen, measured}
}

// preStop lets the proxies follow a Pod's deletion, without which a rolling update fails requests.
const preStop = ", lifecycle: {preStop: {sleep: {seconds: 5}}}"

// workload returns a Deployment, or a set that differs from that in two lines.
func (s *site) workload(kind, name, selector, more string) string {
	return fmt.Sprintf(`
%s
metadata: {name: %s}
spec:
  replicas: %d
  selector: {matchLabels: %s}
  template: %s
  %s`, kind, name, s.replicas, selector, template(s.releases, s.container+preStop), more)
}

const (
	aDeployment = "apiVersion: apps/v1\nkind: Deployment"
	aSet        = "apiVersion: polypod.io/v1alpha1\nkind: PolyPodSet"
	allReleases = "{app: app}"
)

func (s *site) roll(strategy string) bool {
	s.apply(s.workload(aDeployment, "app", allReleases, "strategy: "+strategy))
	s.exposeOnce(allReleases)
	return s.awaitDeployment("app")
}

// releaseBlueGreen keeps the old Deployment for as long as a set drains and watches by default.
func releaseBlueGreen(s *site) bool {
	name := fmt.Sprint("r", s.releases)
	selector := "{release: " + name + "}"
	if s.apply(s.workload(aDeployment, name, selector, "")); !s.awaitDeployment(name) {
		return false
	}
	if s.expose(selector); s.releases > 0 {
		time.Sleep(v1alpha1.DefaultSetDrainSeconds * time.Second)
		s.Kubectl(s.t, "delete", "deployment", fmt.Sprint("r", s.releases-1), "--namespace", s.namespace)
	}
	return true
}

func releaseMeasured(s *site) bool {
	s.apply(s.workload(aSet, "app", allReleases, ""))
	s.exposeOnce(allReleases)
	return s.awaitSet()
}

// releaseDeclared gives the cache a budget that is just above a step of one tenant, and short waits for its many steps.
func releaseDeclared(s *site) bool {
	budget := cacheSize(2, tenants+1).Plus(lab.Size{MilliCPU: 1, MemoryBytes: mib})
	manifest := fmt.Sprintf(`
%s
metadata: {name: app}
spec:
  replicas: %d
  budget: %s
  preStopSeconds: 4
  checks: {seconds: 1}
  handover:
    drainSeconds: 4
    route: {parentRefs: [{name: public, namespace: gateway}], hostnames: [%s], tenantHeader: X-Tenant}
  versions: [{name: stable, base: %s, perUser: %s, template: %s}]
  tenants:`, aSet, s.replicas, resources(budget), s.host(),
		resources(cacheBase), resources(cachePerTenant), template(s.releases, "image: "+apps.CacheImage))
	for n := range tenants {
		manifest += fmt.Sprintf("\n  - {name: t%d}", n)
	}
	s.apply(manifest)
	return s.awaitSet()
}
