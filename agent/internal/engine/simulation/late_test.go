package simulation

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
)

// A runtime that has given up on a hook starts the container where its Pod
// would have it, although the engine has answered with a placement.
func TestPlacementThatCameTooLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &sim{dice: rand.New(rand.NewPCG(1, 1)), tally: map[string]int{}, node: newNode(true, true), disk: newDisk(), clients: newClients()}
		s.startAgent()
		for !s.known.exists && s.broken == "" {
			s.apply()
		}
		s.start(s.create(s.newPod("green")))
		blue := s.create(s.newPod("blue"))
		s.hooks, s.disturbed = false, true
		blue.CgroupsPath, blue.limits = "/kubepods/"+blue.PodUID+"/"+blue.ID, unlimited
		s.start(blue)
		s.synchronize()

		s.reconcile()
		is, want := conditions(s.get()), rounded(sizeOf(s.recorded, "blue"))
		if s.broken != "" || blue.limits != want || !is["Ready"] || is["Placed"] {
			t.Errorf("after one reconcile blue has %s, want %s; the conditions are %v %s", show(blue.limits), show(want), is, s.broken)
		}
	})
}
