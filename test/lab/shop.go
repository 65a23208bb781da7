package lab

import (
	"fmt"
	"time"

	"github.com/polypod/polypod/internal/labels"
)

// StartLoad asks examples/shop for every tenant once, which must succeed, and
// then goes on in the background.
func StartLoad(t T, router string, tenants int) *Load {
	t.Helper()
	return StartLoadEvery(t, 5*time.Millisecond, router, tenants)
}

// StartLoadEvery is StartLoad with a given pause between requests.
func StartLoadEvery(t T, pause time.Duration, router string, tenants int) *Load {
	t.Helper()
	url := func(n int) string { return fmt.Sprintf("http://%s/tenants/%d", router, n%tenants) }
	for n := range tenants {
		Eventually(t, "the tenants are served", func() error {
			_, err := Get(url(n))
			return err
		})
	}
	return Repeat(t, pause, func(n int) error {
		_, err := Get(url(n))
		return err
	})
}

// Store is examples/shop running as the members of a PolyPod, behind its router.
type Store struct {
	Pods   map[string]*Pod
	Router string
}

// OpenShop starts a member of the PolyPod "shop" for each version, with all
// the tenants on the first.
func (r *Runtime) OpenShop(tenants int, versions ...string) *Store {
	r.t.Helper()
	r.Import(Shop(r.t, versions...))
	s := &Store{Pods: map[string]*Pod{}, Router: Address()}
	route := []string{Bin("shop"), "route", "--listen", s.Router, "--tenants", fmt.Sprint(versions[0], "=", tenants)}
	for _, version := range versions {
		spec := Member("shop", version)
		spec.Image, spec.Address = "localhost/shop:"+version, Address()
		spec.Args = []string{"serve", "--listen", spec.Address}
		spec.Annotations = map[string]string{labels.RequiredPlugins: "[" + labels.Plugin + "]"}
		s.Pods[version] = r.Run(spec)
		route = append(route, "--backend", version+"=http://"+spec.Address)
	}
	StartDaemon(r.t, route...)
	return s
}

// MoveCommand is the --exec of "polypod migrate" for the shop.
func (s *Store) MoveCommand() string { return "shop move --router http://" + s.Router }

// Cgroups returns the cgroups of the members.
func (s *Store) Cgroups() (groups []string) {
	for _, pod := range s.Pods {
		groups = append(groups, pod.Cgroup)
	}
	return groups
}
