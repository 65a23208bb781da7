package costmodel

import (
	"fmt"
	"slices"
	"testing"
)

// paperPod is the paper's example: 1750m, CPU only, no base, 90m a user on
// the first version, which has them all.
func paperPod(perUser int64, mode Resize, users int64) PolyPod {
	return PolyPod{Budget: Resources{MilliCPU: 1750}, Resize: mode, Versions: []Version{
		{Name: "a", PerUser: Resources{MilliCPU: 90}, Users: users},
		{Name: "b", PerUser: Resources{MilliCPU: perUser}},
	}}
}

func mustPlan(t testing.TB, p PolyPod, m Migration) Plan {
	t.Helper()
	m.From, m.To = "a", "b"
	plan, err := NewPlan(p, m)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// sequences returns every ordered way to split users into steps.
func sequences(users int64) [][]int64 {
	all := [][]int64{{users}}
	for first := users - 1; first > 0; first-- {
		for _, rest := range sequences(users - first) {
			all = append(all, append([]int64{first}, rest...))
		}
	}
	return all
}

func passing(t *testing.T, p PolyPod) [][]int64 {
	return slices.DeleteFunc(sequences(p.Versions[0].Users), func(steps []int64) bool {
		return !mustPlan(t, p, Migration{Steps: steps}).Feasible()
	})
}

func TestPaperCapacities(t *testing.T) {
	for _, tc := range []struct {
		perUser int64
		mode    Resize
		// Any plan, steps of 1, one step, two steps at most, whatever the steps.
		want [5]int64
	}{
		{90, InPlace, [5]int64{18, 18, 9, 12, 9}},
		{90, Restart, [5]int64{9, 9, 9, 9, 9}},
		{65, InPlace, [5]int64{18, 18, 11, 14, 11}},
		{65, Restart, [5]int64{11, 9, 11, 11, 9}},
		{115, InPlace, [5]int64{14, 14, 8, 11, 8}},
		{115, Restart, [5]int64{8, 7, 8, 8, 7}},
	} {
		var got [5]int64
		for i, q := range []CapacityQuery{{}, {StepSize: 1}, {MaxSteps: 1}, {MaxSteps: 2}} {
			q.From, q.To = "a", "b"
			plan, err := Capacity(paperPod(tc.perUser, tc.mode, 0), q)
			if err != nil {
				t.Fatal(err)
			}
			got[i] = plan.Users
		}
		for len(passing(t, paperPod(tc.perUser, tc.mode, got[4]+1))) == 1<<got[4] {
			got[4]++
		}
		if got != tc.want {
			t.Errorf("90m to %dm, mode %d: got %v, want %v", tc.perUser, tc.mode, got, tc.want)
		}
	}
}

func TestPaperFewestSteps(t *testing.T) {
	for _, tc := range []struct{ perUser, users, want int64 }{
		{90, 13, 3}, {90, 15, 4}, {90, 16, 6}, {90, 17, 9}, {90, 18, 18}, {65, 18, 6}, {115, 14, 7},
	} {
		if got := mustPlan(t, paperPod(tc.perUser, InPlace, tc.users), Migration{}).Len(); got != tc.want {
			t.Errorf("90m to %dm with %d users: %d steps, want %d", tc.perUser, tc.users, got, tc.want)
		}
	}
}

func TestPaperDeadEnd(t *testing.T) {
	p := paperPod(115, InPlace, 15)
	o := mustPlan(t, p, Migration{StepSize: 1}).Obstacle
	if o == nil || o.Moved != 12 || o.Verdict.Peak.MilliCPU != 1765 || o.FewerUsers != 1 {
		t.Errorf("obstacle = %+v, want the thirteenth step at 1765m, and one user fewer", o)
	}
	if v, _ := Admit(p, Step{From: "a", To: "b", Users: 1}); !v.DeadEnd {
		t.Errorf("the first step toward the dead end: %+v", v)
	}
	if v, _ := Admit(p, Step{From: "a", To: "b", Users: 1, Leave: 3}); !v.Admitted {
		t.Errorf("the first of only twelve steps: %+v", v)
	}
}

func TestWherePaperTextDepartsFromFormulas(t *testing.T) {
	cheaper := paperPod(65, Restart, 11)
	if got := fmt.Sprint(passing(t, cheaper)); got != "[[11] [10 1]]" {
		t.Errorf("90m to 65m with 11 users: %s pass", got)
	}
	if v, _ := Admit(cheaper, Step{From: "a", To: "b", Users: 9}); v.Admitted || v.Peak.MilliCPU != 1755 {
		t.Errorf("a first step of 9: %+v, want refused at 1755m", v)
	}

	dearer := passing(t, paperPod(115, Restart, 8))
	if len(dearer) != 16 {
		t.Errorf("90m to 115m with 8 users: %d sequences pass, want 16", len(dearer))
	}
	for _, want := range [][]int64{{8}, {4, 4}, {1, 7}} {
		if !slices.ContainsFunc(dearer, func(s []int64) bool { return slices.Equal(s, want) }) {
			t.Errorf("%v does not pass", want)
		}
	}

	// So a smaller step can cost more than a larger one.
	if v, _ := Admit(cheaper, Step{From: "a", To: "b", Users: 10}); !v.Admitted || v.Peak.MilliCPU != 1730 {
		t.Errorf("a first step of 10: %+v, want admitted at 1730m", v)
	}

	// The paper's two-step example passes, but is not the optimum of 12.
	if !mustPlan(t, paperPod(90, InPlace, 10), Migration{Steps: []int64{9, 1}}).Feasible() {
		t.Error("(9,1) does not pass")
	}
}
