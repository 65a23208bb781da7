package costmodel

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestInequalityIsStrict(t *testing.T) {
	p := paperPod(90, InPlace, 9)
	for budget, want := range map[int64]bool{1620: false, 1621: true} {
		p.Budget.MilliCPU = budget
		if v, _ := Admit(p, Step{From: "a", To: "b", Users: 9}); v.Admitted != want {
			t.Errorf("1620m in a budget of %dm: admitted = %v", budget, v.Admitted)
		}
	}
}

func TestHeldBlocksTheNextStepButNotTheRollback(t *testing.T) {
	p := moved(paperPod(90, InPlace, 18), 0, 1, 1)
	p.Versions[0].Held = p.Versions[0].Size(18)
	if v, _ := Admit(p, Step{From: "a", To: "b", Users: 1}); v.Admitted || v.Peak.MilliCPU != 1800 {
		t.Errorf("next step: %+v, want refused at 1800m", v)
	}
	if v, _ := Admit(p, Step{From: "b", To: "a", Users: 1}); !v.Admitted {
		t.Errorf("rollback: %+v", v)
	}
}

func TestAdmitChange(t *testing.T) {
	for _, tc := range []struct {
		name   string
		mode   Resize
		change func(before, after *PolyPod)
		peak   int64
		want   bool
	}{
		{"more users", InPlace, func(_, p *PolyPod) { p.Versions[0].Users = 19 }, 1710, true},
		{"too many users", InPlace, func(_, p *PolyPod) { p.Versions[0].Users = 20 }, 1800, false},
		{"old and new under Restart", Restart, func(_, p *PolyPod) { p.Versions[0].Users = 10 }, 1800 - 90, true},
		{"too much under Restart", Restart, func(_, p *PolyPod) { p.Versions[0].Users = 11 }, 1800, false},
		{"a swap is charged at its peak", InPlace, func(_, p *PolyPod) {
			p.Versions[0].Users, p.Versions[1].Users = 0, 11
		}, 1800, false},
		{"a new version", InPlace, func(_, p *PolyPod) {
			p.Versions = append(p.Versions, Version{Name: "c", Base: Resources{MilliCPU: 940}})
		}, 1750, false},
		{"a shrink while over budget", InPlace, func(before, after *PolyPod) {
			before.Retired.MilliCPU, after.Versions[0].Users = 1000, 8
		}, 1810, true},
	} {
		before := paperPod(90, tc.mode, 9)
		after := before.clone()
		tc.change(&before, &after)
		if v, err := AdmitChange(before, after); err != nil || v.Admitted != tc.want || v.Peak.MilliCPU != tc.peak {
			t.Errorf("%s: %+v, %v; want admitted = %v at %dm", tc.name, v, err, tc.want, tc.peak)
		}
	}
}

func TestSharedMemoryIsAdmitted(t *testing.T) {
	before := PolyPod{Budget: Resources{100, 100}, Versions: []Version{{Name: "a", Base: Resources{10, 60}}}}
	for shared, want := range map[int64]bool{39: true, 40: false} {
		after := before
		after.SharedMemory = shared
		if v, _ := AdmitChange(before, after); v.Admitted != want {
			t.Errorf("shared memory of %d beside 60 in 100: %+v", shared, v)
		}
	}
}

func TestInvalidInput(t *testing.T) {
	for want, spoil := range map[string]func(*PolyPod, *Step){
		"use one of: a, b": func(_ *PolyPod, s *Step) { s.To = "c" },
		"same version":     func(_ *PolyPod, s *Step) { s.To = "a" },
		"moves nobody":     func(_ *PolyPod, s *Step) { s.Users = -1 },
		`"a" has 9`:        func(_ *PolyPod, s *Step) { s.Users = 10 },
		"and leave 9":      func(_ *PolyPod, s *Step) { s.Leave = 9 },
		"appears twice":    func(p *PolyPod, _ *Step) { p.Versions[1].Name = "a" },
		"at most in all":   func(p *PolyPod, _ *Step) { p.Versions[1].Users = math.MaxInt64 },
		"too large":        func(p *PolyPod, _ *Step) { p.Versions[1].Base.MilliCPU = math.MaxInt64 },
		"would overflow":   func(p *PolyPod, _ *Step) { p.Versions[1].PerUser.MilliCPU = MaxAmount / 8 },
		"does not give":    func(p *PolyPod, _ *Step) { p.Versions[1].PerUser.MemoryBytes = 1 },
	} {
		p, s := paperPod(90, InPlace, 9), Step{From: "a", To: "b", Users: 1}
		spoil(&p, &s)
		if _, err := Admit(p, s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestOptionsAreBoundedAndSpread(t *testing.T) {
	p := moved(paperPod(90, InPlace, 10), 0, 1, 1)
	options, more, err := Options(p, "", "", 4)
	var got []string
	for _, o := range options {
		got = append(got, fmt.Sprintf("%s>%s:%d@%.2f", o.Step.From, o.Step.To, o.Step.Users, o.Verdict.Cost()))
	}
	if want := "a>b:9@0.98 a>b:5@0.77 a>b:1@0.57 b>a:1@0.57"; err != nil || !more || strings.Join(got, " ") != want {
		t.Errorf("got %v, %v, %v; want %s and more", got, more, err, want)
	}
}

func TestLoneVersionKeepsRoomForASuccessor(t *testing.T) {
	p := paperPod(90, InPlace, 10)
	p.Versions = p.Versions[:1]
	for reserve, want := range map[int64]int64{0: 8, 4: 5} {
		if rooms, err := Rooms(p, reserve); err != nil || rooms[0] != (Room{Slots: want}) {
			t.Errorf("reserve %d: %+v, %v; want %d slots", reserve, rooms, err, want)
		}
	}
}

// BenchmarkPlanner takes the budget that forces the most steps.

func TestGarbageIsNoRoomForUsersWhoComeBack(t *testing.T) {
	memory := func(n int64) Resources { return Resources{MemoryBytes: n} }
	// Blue's size is 50. It uses 80, under the limit of 100 that it had with all ten users.
	p := PolyPod{Budget: memory(161), Versions: []Version{
		{Name: "blue", PerUser: memory(10), Users: 5, Held: memory(100), Garbage: 30},
		{Name: "green", PerUser: memory(10), Users: 5},
	}}
	v, err := Admit(p, Step{From: "green", To: "blue", Users: 4})
	if err != nil || v.Admitted || v.Peak != memory(50+80+40) || v.LargestStep != 3 {
		t.Errorf("a step of 4: %+v, %v", v, err)
	}
	for users, want := range map[int64]bool{8: true, 9: false} {
		after := p.settled()
		after.Versions[0].Users = users
		if v, err := AdmitChange(p, after); err != nil || v.Admitted != want {
			t.Errorf("%d users on blue: %+v, %v", users, v, err)
		}
	}
}
