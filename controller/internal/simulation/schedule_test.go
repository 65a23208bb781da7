package simulation

import (
	"flag"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

var firstSeed = flag.Uint64("seed", 1, "the first seed")

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000)      // the heap is small, and nearly all garbage
	debug.SetMemoryLimit(4 << 30) // or one long schedule would let it grow to eleven times its own size
	m.Run()
}

// schedule is all that happens to a world, as its dice decide.
type schedule func(*world)

// play runs it for one seed, under a fake clock.
func (s schedule) play(t *testing.T, seed uint64, m mutant, trace *strings.Builder) (w *world) {
	synctest.Test(t, func(*testing.T) {
		w = newWorld(seed, m)
		w.trace, w.hasDetails = trace, trace != nil
		s(w)
	})
	return w
}

// runSchedules plays many seeds. If they are the first, each of some things must happen once in 50 of
// them; among the many shards of a soak, some fall short by chance. In a short run half the things must happen.
func runSchedules(t *testing.T, s schedule, seeds int, mustHappen ...string) {
	var (
		mu    sync.Mutex
		wg    sync.WaitGroup
		taken atomic.Int64
	)
	total := map[string]int{}
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for n := taken.Add(1); n <= int64(seeds) && !t.Failed(); n = taken.Add(1) {
				seed := *firstSeed + uint64(n) - 1
				w := s.play(t, seed, mutant{}, nil)
				if w.broken != "" {
					t.Errorf("%s\nseed %d broke an invariant: %s\n"+
						"repeat it with: go test ./controller/internal/simulation -run %s -seed %[2]d",
						s.play(t, seed, mutant{}, &strings.Builder{}).trace, seed, w.broken, t.Name())
				}
				mu.Lock()
				for what, n := range w.tally {
					total[what] += n
				}
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	t.Logf("%d schedules: %v", seeds, total)
	rare := slices.DeleteFunc(slices.Clone(mustHappen), func(what string) bool { return total[what] >= max(1, seeds/50) })
	mayBeRare := 0
	if seeds < 200 {
		mayBeRare = len(mustHappen) / 2
	}
	if *firstSeed == 1 && !t.Failed() && len(rare) > mayBeRare {
		t.Errorf("the schedules are too tame, as these seldom happen: %q", rare)
	}
}

// Only a long run reaches these. A change to the dice gives a seed another schedule.
func TestSeedsThatOnceFailed(t *testing.T) {
	lone, measured, forecasts := schedule((*world).play), schedule((*world).playMeasured), schedule((*world).playSetForecasts)
	for seed, s := range map[uint64]schedule{
		45602: lone,      // a PolyPod that adopted an anchor took its checkpoint from a cache that was behind
		72778: lone,      // an anchor's checkpoint lacked a step, as a cache had shown it with that
		1839:  measured,  // a set that was restored in mid-undo did not ask its handover to move the users back
		4104:  measured,  // an order that added users waited without end for one replica's Pod
		6258:  measured,  // a tenant's route was missing, the spec had routeRefs by then, and the advice could not be followed
		2314:  forecasts, // a set was Ready while a detour waited for a tenant's window
		3594:  forecasts, // a tenant that gave up its host names lost their route before the main route had room for it
	} {
		if w := s.play(t, seed, mutant{}, nil); w.broken != "" {
			t.Errorf("seed %d broke an invariant: %s", seed, w.broken)
		}
	}
}
