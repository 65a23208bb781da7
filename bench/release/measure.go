package main

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/polypod/polypod/bench/internal/run"
	"github.com/polypod/polypod/test/lab"
)

const (
	// perSecond is the load, of all the tenants together. It runs for warmUp before each release.
	perSecond = 100
	warmUp    = 3 * time.Second
	// fullPatience is some three times what any way takes on full nodes, if it finishes.
	fullPatience = 45 * time.Second
)

// results are all that is measured of one service in one way. The last two are nil where they are not measured.
type results struct {
	way
	releases    []release
	undo        *undo
	onFullNodes *release
}

// release is one, from its edit on.
type release struct {
	isFinished bool
	// done is when Kubernetes says that it is, and gone when the last old Pod has gone.
	done, gone time.Duration
	samples    []sample
	requests   lab.Exchanges
}

// undo has the times from the command until the earlier revision's Pods are Ready, and until they get all requests.
type undo struct{ ready, back time.Duration }

// latency returns a quantile, from 0 to 1.
func (r release) latency(quantile float64) time.Duration {
	var all []time.Duration
	for _, request := range r.requests {
		all = append(all, request.Took)
	}
	slices.Sort(all)
	return all[int(quantile*float64(len(all)-1))]
}

// measure starts a service in one way, and releases it some times under load.
func measure(t lab.T, c cluster, service service, w way, rounds int) results {
	s := &site{
		cluster: c, service: service, t: t, namespace: c.Namespace(t, service.name+"-"+w.name), patience: lab.Patience,
		caller: &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 64}},
	}
	t.Cleanup(func() {
		c.Kubectl(t, "delete", "polypodsets,deployments,httproutes", "--all", "--namespace", s.namespace)
		s.must("the Pods go", s.await(func() bool { return len(s.pods(nil)) == 0 }))
	})
	s.must("it starts", w.release(s))
	traffic, all := s.startTraffic(), results{way: w}
	for range rounds {
		all.releases = append(all.releases, s.measureRelease(w, traffic))
		s.must("it is released", all.releases[len(all.releases)-1].isFinished)
	}
	if service.isAlsoUndone && w.undo != nil {
		all.undo = new(s.measureUndo(w))
	}
	if service.isAlsoOnFullNodes {
		run.Part(t, "on full nodes", func(t lab.T) {
			c.FillNodes(t, c.Namespace(t, s.namespace+"-filler"))
			s.patience = fullPatience
			all.onFullNodes = new(s.measureRelease(w, traffic))
		})
	}
	return all
}

func (s *site) must(what string, hasHappened bool) {
	if !hasHappened {
		s.t.Fatalf("in %s it should be that %s", s.namespace, what)
	}
}

func (s *site) startTraffic() *lab.Traffic {
	ask := func(n int) error { _, err := s.get(s.path(n%tenants), n%tenants); return err }
	for n := range tenants {
		lab.Eventually(s.t, "a tenant has a route", func() error { return ask(n) })
	}
	// In turn, a gateway that alternates between two Pods would give each only half of the tenants.
	return lab.StartTraffic(s.t, perSecond, func(n int) error { return ask(n / s.replicas) })
}

func (s *site) measureRelease(w way, traffic *lab.Traffic) (r release) {
	time.Sleep(warmUp)
	s.releases++
	atRest, stopWatching, start := s.reserved(), s.watchPods(), time.Now()
	traffic.Take()
	r.isFinished, r.done = w.release(s), time.Since(start)
	if r.isFinished {
		s.must("the old Pods go", s.await(s.hasOnlyItsReplicas))
	}
	r.gone, r.requests = time.Since(start), traffic.Take()
	if r.isFinished {
		s.awaitReserved(atRest)
	}
	r.samples = stopWatching()
	return r
}

func (s *site) measureUndo(w way) (u undo) {
	const answersInARow = 20 // a gateway takes its Pods in turn
	earlier, atRest, start := s.releases-1, s.reserved(), time.Now()
	lab.Output(s.t, s.Command(lab.Bin(w.undo[0]), append(slices.Clone(w.undo[1:]), "--namespace", s.namespace)...))
	s.must("the earlier Pods start", s.await(func() bool { return s.isReady(earlier) }))
	u.ready = time.Since(start)
	s.must("the traffic moves back", s.await(func() bool {
		u.back = time.Since(start)
		for range answersInARow {
			if answer, _ := s.get("/env?name=RELEASE", 0); answer != fmt.Sprint("r", earlier) {
				return false
			}
		}
		return true
	}))
	s.must("the later Pods go", s.await(s.hasOnlyItsReplicas))
	s.awaitReserved(atRest)
	return u
}

// awaitReserved waits for a set's anchors, which are resized only once the old Pods have gone.
func (s *site) awaitReserved(atRest lab.Size) {
	s.must("it reserves what it did before", s.await(func() bool { return s.reserved() == atRest }))
}
