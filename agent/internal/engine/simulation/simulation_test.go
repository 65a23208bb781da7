// Package simulation drives the real engine, on a model of a node, through
// random calls, events and faults, and checks the agent's promises as it goes.
//
//	node_test.go      the kernel and the runtime
//	process_test.go   one run of the agent, and the faults that it meets
//	calls_test.go     what clients ask
//	events_test.go    what members, the kubelet and other writers do
//	promises_test.go  what must hold throughout
//	garbage_test.go   what must hold of memory that a version has not given back
//	loans_test.go     the use of CPU, and what must hold of loans
//	retiring_test.go  what must hold of a version that is about to be stopped
//	settle_test.go    what must hold once the faults are over
//	measured*_test.go what differs, and what must hold, if the PolyPod is measured
//	*stories_test.go  fixed schedules, which random ones reach too rarely
//	mutants_test.go   broken engines, which must fail
package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

var (
	schedules         = flag.Int("schedules", 200, "how many random schedules to run")
	measuredSchedules = flag.Int("measured-schedules", 200, "how many random schedules to run with measured sizes")
	sweeps            = flag.Int("sweeps", 1, "how many seeds to run with each fault at each point")
	firstSeed         = flag.Uint64("seed", 1, "the first seed")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the heap is small, and nearly all garbage
	m.Run()
}

// schedule decides all that happens in one run.
type schedule struct {
	seed uint64
	// If point is 0, faults come at random. If not, the only one is fault, at
	// that call of the agent to the node or its disk.
	point int
	fault fault
	// measured is set if the PolyPod's sizes are measured, and not declared.
	measured bool
}

// sim is one run.
type sim struct {
	schedule
	// Faults have dice of their own, so that a sweep repeats its seed's run up
	// to the point of the fault.
	dice, faultDice *rand.Rand
	node
	disk
	clients
	agent *process
	// stepSizes are the measured sizes that the open step was first seen to have.
	stepSizes stepSizes
	// added are a measured PolyPod's versions, in the order in which they were added.
	added []string

	// faultRate and busyRate are the chances of a fault, and of an event, at each point.
	faultRate, busyRate float64
	// points are the agent's calls so far, each with the faults that it can have.
	points [][]fault
	// planted has a fault for the next call of a kind, such as "resize".
	planted map[string]fault
	// upsets counts the faults, and the events in the middle of a call.
	upsets int
	// tally counts what has happened, to show that the run was not idle.
	tally map[string]int

	broken string
	trace  *strings.Builder
}

func (s *sim) logf(format string, args ...any) {
	if s.trace != nil && s.broken == "" {
		fmt.Fprintf(s.trace, format+"\n", args...)
	}
}

// fail notes the first broken promise.
func (s *sim) fail(promise, format string, args ...any) {
	if s.broken == "" {
		s.broken = "[" + promise + "] " + fmt.Sprintf(format, args...)
	}
}

func (s *sim) chance(p float64) bool { return s.dice.Float64() < p }

func (s *sim) between(least, most int64) int64 { return least + s.dice.Int64N(most-least+1) }

func pick[T any](s *sim, from ...T) (chosen T) {
	if len(from) == 0 {
		return chosen
	}
	return from[s.dice.IntN(len(from))]
}

func (s *sim) run() {
	s.dice, s.faultDice, s.tally = rand.New(rand.NewPCG(s.seed, 1)), rand.New(rand.NewPCG(s.seed, 2)), map[string]int{}
	s.node, s.disk, s.clients = newNode(s.chance(0.7), s.chance(0.5)), newDisk(), newClients()
	s.logf("cgroup v2: %v, standalone: %v", s.v2, s.standalone)
	s.startAgent()
	s.startAnchor()
	for !s.known.exists && s.broken == "" {
		s.apply()
	}
	for _, v := range s.spec.GetVersions() {
		s.start(s.create(s.newPod(v.GetName())))
	}

	actions := []func(){s.begin, s.begin, s.begin, s.close, s.close, s.close, s.reconcile, s.allocate, s.replace, s.work}
	rarer := []func(){
		s.apply, s.setUsers, s.retry, s.delete, s.allocate, s.kubelet, s.kubelet,
		s.drift, s.outage, s.loseHooks, s.anchorEvent, s.wait, s.stop, s.release,
	}
	if s.measured {
		actions = append(actions, s.setReady, s.setReady, s.allocate, s.spike, s.apply, s.reloadSystemd)
	}
	// Each seed leaves out some of the rarer actions, so that those that remain
	// meet each other more often.
	for _, action := range rarer {
		if s.chance(0.55) {
			actions = append(actions, action)
		}
	}
	s.points, s.faultRate, s.busyRate = [][]fault{}, pick(s, 0.02, 0.06, 0.15), pick(s, 0, 0.03, 0.15)
	for range 40 {
		if s.broken != "" {
			return
		}
		if !s.known.exists && s.chance(0.5) {
			s.apply()
		}
		pick(s, actions...)()
	}
	s.settle()
}

// play runs a schedule under a fake clock. If it fails, it runs again to tell how.
func play(t *testing.T, sc schedule) *sim {
	s := &sim{schedule: sc}
	synctest.Test(t, func(*testing.T) { s.run() })
	if s.broken != "" && !t.Failed() {
		again := &sim{schedule: sc, trace: &strings.Builder{}}
		synctest.Test(t, func(*testing.T) { again.run() })
		t.Errorf("%s\nseed %d broke a promise: %s\nrepeat it with: go test ./agent/internal/engine/simulation -run %s -seed %[2]d",
			again.trace, sc.seed, s.broken, t.Name())
	}
	return s
}

// eachSeed calls try for count seeds, on every processor, until one fails.
func eachSeed(t *testing.T, count int, try func(seed uint64)) {
	var wg sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for worker := range workers {
		wg.Go(func() {
			for i := worker; i < count && !t.Failed(); i += workers {
				try(*firstSeed + uint64(i))
			}
		})
	}
	wg.Wait()
}

func TestRandomFaults(t *testing.T) {
	outcomes := []string{"committed", "refused", "deferred", "lowered", "replaced", "partly shrunk", "returned", "lent", "retired"}
	playRandom(t, *schedules, false, append(outcomes, faultNames[1:]...))
}

func TestRandomMeasured(t *testing.T) {
	outcomes := []string{"committed", "refused", "reserved more", "raised", "over budget", "back over budget", "starting"}
	playRandom(t, *measuredSchedules, true, append(outcomes, faultNames[failure], faultNames[crashAfter], faultNames[late]))
}

// playRandom plays some seeds. If they are the first, each of some things must happen in one of a hundred; among
// the many shards of a soak, some fall short by chance.
func playRandom(t *testing.T, seeds int, measured bool, mustHappen []string) {
	var mu sync.Mutex
	total := map[string]int{}
	eachSeed(t, seeds, func(seed uint64) {
		tally := play(t, schedule{seed: seed, measured: measured}).tally
		mu.Lock()
		defer mu.Unlock()
		for what, n := range tally {
			total[what] += n
		}
	})
	if t.Failed() {
		return
	}
	t.Logf("%d schedules: %v", seeds, total)
	for _, what := range mustHappen {
		if least := seeds / 100; *firstSeed == 1 && total[what] < least {
			t.Errorf("the schedules are too tame: %q happened %d times, want at least %d", what, total[what], least)
		}
	}
}

// A change to the dice gives a seed another schedule, so each of these has a direct test too.
func TestSeedsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{
		12915,  // a shrink was called off while another replacement waited for its room
		56882,  // a delete went ahead although a loan could not be ended
		119896, // a deleted PolyPod left cgroups under a later anchor
		173866, // a PolyPod that was created again knew nothing of a late update
		175205, // a version outside a step gave no room for it
		189128, // the same, with page cache
		269197, // a delete called off a shrink from an old reading
		397095, // a deleted PolyPod was forgotten although a throttle could not be lifted
		767523, // the same, after a shrink was called off
		478355, // a step was acknowledged again while only a stray ran its destination
		709900, // the same, on cgroup v2
		16822,  // a retiring version was to be replaced at a size that did not fit
		29695,  // a member that had lost its limits was given users in a retired version's room
		382655, // a member that had become a stray lost its throttle while a shrink was on its way

		// In these it was the simulation that erred.
		73570, 92636, 157643, 176253, 181071, // it gave lending no time to end a loan again
		116348, 176124, // another writer put back the very quota of a loan
		208434, 214636, 291818, // it expected an agent that is stopping to notice drift
	} {
		play(t, schedule{seed: seed})
	}
}

func TestEachFaultAtEachPoint(t *testing.T) {
	var mu sync.Mutex
	var runs int
	eachSeed(t, *sweeps, func(seed uint64) {
		for i, faults := range play(t, schedule{seed: seed, point: 1}).points {
			for _, f := range faults {
				if play(t, schedule{seed: seed, point: i + 1, fault: f}).tally[faultNames[f]] != 1 && !t.Failed() {
					t.Errorf("seed %d did not repeat itself up to point %d", seed, i+1)
				}
				mu.Lock()
				runs++
				mu.Unlock()
			}
		}
	})
	t.Logf("%d schedules from %d seeds", runs, *sweeps)
}
