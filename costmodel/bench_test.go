package costmodel

import (
	"fmt"
	"testing"
)

// tightPod returns the planner's worst case: both resources have room for a
// step of 1 and no more, from the first user to the last.
func tightPod(mode Resize, users int64) PolyPod {
	a := Version{Name: "a", PerUser: Resources{90, 24 << 20}, Users: users}
	b := Version{Name: "b", PerUser: a.PerUser}
	peak := a.Size(users + 1)
	if mode == Restart {
		// Scaling up counts the destination twice. So it stays level if a user
		// costs half as much there, and binds if the base is large.
		b.PerUser, b.Base = Resources{45, 12 << 20}, a.Size(users)
		peak = a.Size(users).Plus(b.Size(0)).Plus(b.Size(1))
	}
	return PolyPod{Budget: peak.Plus(Resources{1, 1}), Resize: mode, Versions: []Version{a, b}}
}

// plannerCalls are the calls that the benchmark times. Each checks its answer.
var plannerCalls = []struct {
	name string
	call func(p PolyPod, users int64) bool
}{
	{"plan", func(p PolyPod, users int64) bool {
		plan, err := NewPlan(p, Migration{From: "a", To: "b"})
		return err == nil && plan.Len() == users
	}},
	{"no-plan", func(p PolyPod, _ int64) bool {
		p.Budget = p.Budget.Minus(Resources{1, 1})
		plan, err := NewPlan(p, Migration{From: "a", To: "b"})
		return err == nil && !plan.Feasible() && plan.Obstacle.MoreBudget == Resources{1, 1} && plan.Obstacle.FewerUsers == 1
	}},
	{"capacity", func(p PolyPod, users int64) bool {
		plan, err := Capacity(p, CapacityQuery{From: "a", To: "b"})
		return err == nil && plan.Users == users
	}},
	{"admit", func(p PolyPod, _ int64) bool {
		v, err := Admit(p, Step{From: "a", To: "b", Users: 1})
		return err == nil && v.Admitted
	}},
	{"slots", func(p PolyPod, _ int64) bool {
		p = p.clone()
		p.Versions[0].Users /= 2
		rooms, err := Rooms(p, 0)
		return err == nil && rooms[0].Slots == p.Versions[0].Users
	}},
}

func TestAnswersAtTheLimitOfUsers(t *testing.T) {
	for _, mode := range []Resize{InPlace, Restart} {
		for _, c := range plannerCalls {
			if !c.call(tightPod(mode, MaxUsers), MaxUsers) {
				t.Errorf("%s is wrong in mode %d", c.name, mode)
			}
		}
	}
}

func BenchmarkPlanner(b *testing.B) {
	for _, c := range plannerCalls {
		for mode, name := range []string{InPlace: "InPlace", Restart: "Restart"} {
			for _, users := range []int64{10_000, 100_000, MaxUsers} {
				p := tightPod(Resize(mode), users)
				b.Run(fmt.Sprintf("%s/%s/users=%d", c.name, name, users), func(b *testing.B) {
					for b.Loop() {
						if !c.call(p, users) {
							b.Fatal("wrong answer")
						}
					}
				})
			}
		}
	}
}
