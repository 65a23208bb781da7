package ledger

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/polypod/polypod/agent/internal/store"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/cgroup"
	"github.com/polypod/polypod/costmodel"
	"github.com/polypod/polypod/cri"
	"github.com/polypod/polypod/internal/convert"
)

const mib = 1 << 20

var (
	now  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	tree = cgroup.Tree{Parent: "/anchor"}
)

// size has ten millicores for each MiB.
func size(mebibytes int64) costmodel.Resources {
	return costmodel.Resources{MilliCPU: 10 * mebibytes, MemoryBytes: mebibytes * mib}
}

// shop has 100Mi. Each version needs 10Mi, and 10Mi a user.
func shop(blue, green int64) *store.Record {
	ten := convert.ResourcesToProto(size(10))
	return &store.Record{Users: map[string]int64{"blue": blue, "green": green}, Spec: store.Spec{Spec: &pb.Spec{
		Budget:   convert.ResourcesToProto(size(100)),
		Versions: []*pb.VersionSpec{{Name: "blue", Base: ten, PerUser: ten}, {Name: "green", Base: ten, PerUser: ten}},
	}}}
}

// member is placed and running. Its version is its name up to any dash.
func member(name string, mebibytes int64) *Container {
	version, _, _ := strings.Cut(name, "-")
	return &Container{
		Container: cri.Container{ID: name, PodName: name, PodUID: name, Name: "app", Version: version, Running: true, Created: now},
		Cgroup:    tree.Private() + "/" + name, Limits: size(mebibytes), IsRead: true,
	}
}

func (c *Container) with(change func(*Container)) *Container {
	change(c)
	return c
}

func of(r *store.Record, containers ...*Container) *Ledger { return New(r, tree, containers, now) }

func wantError(t *testing.T, what string, err error, phrase string) {
	t.Helper()
	if (err == nil) != (phrase == "") || !strings.Contains(fmt.Sprint(err), phrase) {
		t.Errorf("%s: got %v, want %q", what, err, phrase)
	}
}

func TestWhatAVersionIsAllocated(t *testing.T) {
	for name, c := range map[string]struct {
		blue []*Container
		want int64
	}{
		"it has no Pod yet":      {nil, 40},
		"it is at its size":      {[]*Container{member("blue", 40)}, 40},
		"it has yet to grow":     {[]*Container{member("blue", 20)}, 40},
		"it has yet to shrink":   {[]*Container{member("blue", 60)}, 60},
		"an update may land":     {[]*Container{member("blue", 40).with(func(c *Container) { c.Pending = size(70) })}, 70},
		"a shrink may be undone": {[]*Container{member("blue", 40).with(func(c *Container) { c.RollbackMemory = 50 * mib })}, 50},
		"it has no limit": {
			[]*Container{member("blue", 40).with(func(c *Container) { c.Limits.MemoryBytes = cgroup.Unlimited })}, 100,
		},
	} {
		if got := of(shop(3, 0), c.blue...).Account("blue").Allocated().MemoryBytes; got != c.want*mib {
			t.Errorf("%s: %dMi, want %dMi", name, got/mib, c.want)
		}
	}
}

func TestWhichContainerIsTheInstance(t *testing.T) {
	older := func(c *Container) { c.Created = now.Add(-time.Hour) }
	for name, c := range map[string]struct {
		other            *Container
		instance, strays string
	}{
		"the older":            {member("blue-2", 10).with(older), "blue-2", "[blue]"},
		"the placed":           {member("blue-2", 10).with(older).with(func(c *Container) { c.Cgroup = "/elsewhere" }), "blue", "[blue-2]"},
		"no unknown version's": {member("red", 10), "blue", "[red]"},
		"no anchor":            {member("blue-2", 10).with(older).with(func(c *Container) { c.Anchor = true }), "blue", "[]"},
		"no abandoned attempt": {
			member("blue-2", 10).with(older).with(func(c *Container) { c.PodUID, c.Running = "blue", false }), "blue", "[]",
		},
	} {
		l := of(shop(3, 0), member("blue", 40), c.other)
		var strays []string
		for _, stray := range l.Strays {
			strays = append(strays, stray.ID)
		}
		if instances := l.Instances(); len(instances) != 1 || instances[0].ID != c.instance || fmt.Sprint(strays) != c.strays {
			t.Errorf("%s: the instances are %v, and the strays %v", name, instances, strays)
		}
		if got, want := l.Model().Retired != (costmodel.Resources{}), len(strays) > 0; got != want {
			t.Errorf("%s: admission counts %v for the strays %v", name, l.Model().Retired, strays)
		}
	}
}

func TestNewestPodOfAMeasuredVersionIsItsInstance(t *testing.T) {
	r := shop(3, 0)
	r.Spec.Measured = &pb.Measured{}
	stopping := member("blue-2", 10).with(func(c *Container) { c.Created = now.Add(-time.Hour) })
	if l := of(r, stopping, member("blue", 10)); l.Instances()[0].ID != "blue" || l.Strays[0] != stopping {
		t.Errorf("the instances are %v, and the strays %v", l.Instances(), l.Strays)
	}
}

func TestGrowth(t *testing.T) {
	green := member("green", 10)
	wantError(t, "up to the budget", of(shop(3, 0), member("blue", 60), green).CheckGrow(green, size(40)), "")
	wantError(t, "past it", of(shop(3, 0), member("blue", 60), green).CheckGrow(green, size(41)), "310m/31Mi more does not fit yet")
	withSurplus := of(shop(3, 0), member("blue", 10), member("blue-2", 10), green).CheckGrow(green, size(20))
	wantError(t, "beside a surplus", withSurplus, "is a surplus")
	unread := member("blue", 10).with(func(c *Container) { c.ReadErr = errors.New("no") })
	wantError(t, "beside limits that are not known", of(shop(3, 0), unread, green).CheckGrow(green, size(20)), "cannot be read")

	shared := shop(3, 0)
	shared.Spec.SharedMemoryBytes = mib
	wantError(t, "into the shared memory", of(shared, member("blue", 60), green).CheckGrow(green, size(40)), "does not fit yet")
}

func TestPlacement(t *testing.T) {
	// replacing has frozen the sizes that two members have.
	replacing := func(blue, green int64) *Ledger {
		r := shop(blue, green)
		r.Spec.Resize = pb.Resize_RESIZE_RESTART
		r.FrozenSizes = map[string]store.Size{"blue": store.Size(size(30)), "green": store.Size(size(10))}
		return of(r, member("blue", 30), member("green", 10))
	}
	for name, c := range map[string]struct {
		l         *Ledger
		container string
		mebibytes int64
		refusal   string
	}{
		"the first":                          {of(shop(3, 1), member("blue", 40)), "green", 20, ""},
		"before the other has shrunk":        {of(shop(3, 1), member("blue", 90)), "green", 0, "does not fit yet"},
		"of no version":                      {of(shop(3, 1)), "red", 0, `no version "red"`},
		"a second":                           {of(shop(3, 1), member("blue", 40)), "blue-2", 0, "is a surplus"},
		"a second of the same size":          {replacing(2, 0), "blue-2", 0, "is a surplus"},
		"a larger replacement":               {replacing(1, 1), "green-2", 20, ""},
		"a smaller one, before the larger":   {replacing(1, 1), "blue-2", 0, `waits until Pod "green"`},
		"a replacement with no room":         {replacing(1, 6), "green-2", 0, "needs 1100m/110Mi in all"},
		"a smaller one, which may make room": {replacing(1, 6), "blue-2", 20, ""},
	} {
		limits, err := c.l.Place(member(c.container, 0))
		if wantError(t, name, err, c.refusal); err == nil && limits != size(c.mebibytes) {
			t.Errorf("%s: it gets %v", name, limits)
		}
	}
}

func TestMemoryThatIsKept(t *testing.T) {
	blue := member("blue", 80).with(func(c *Container) { c.InUse = new(int64(57 * mib)) })
	r := shop(3, 0)
	l := of(r, blue, member("green", 10))
	// 57Mi is 95% of 60Mi, and a page more keeps it under that.
	least := blue.Limits.MemoryBytes - l.Spare(blue)
	if least <= 60*mib || least > 61*mib || l.Trimmed(blue).Allocated().MemoryBytes != least+10*mib || l.Allocated().MemoryBytes != 90*mib {
		t.Errorf("it could shrink to %d, which would take the total from %v to %v", least, l.Allocated(), l.Trimmed(blue).Allocated())
	}
	if got := l.Account("blue").Garbage; got != least-40*mib {
		t.Errorf("its garbage is %d", got)
	}

	r.Garbage = map[string]store.Garbage{"blue": {Version: "blue", Bytes: 30 * mib, Until: now.Add(time.Second)}}
	if got := of(r, blue).Spare(blue); got != 10*mib {
		t.Errorf("while users warm up, it can spare %d", got)
	}
	if got := Entitlement(r, blue, now.Add(time.Second)); got != size(40) {
		t.Errorf("once they have, it is entitled to %v", got)
	}
}

func TestLeftoversCountButStopNoRestart(t *testing.T) {
	l := of(shop(3, 1), member("green", 20))
	l.LeftoverBytes = 50 * mib
	if _, err := l.Place(member("blue", 0)); err != nil || l.LeftoversExceedBudget() {
		t.Errorf("before blue is back: %v, and over the budget: %v", err, l.LeftoversExceedBudget())
	}
	l = of(shop(3, 1), member("green", 20), member("blue", 40))
	l.LeftoverBytes = 50 * mib
	if !l.LeftoversExceedBudget() || l.Allocated().MemoryBytes != 110*mib || l.Model().Retired.MemoryBytes != 50*mib {
		t.Errorf("with blue back, %v is allocated, and admission counts %v more", l.Allocated(), l.Model().Retired)
	}
}

func TestCallingOffAShrinkStrandsNoOtherReplacement(t *testing.T) {
	// green's Pod has the size of 3 users, and is to have that of none. blue's has that of 3 too.
	for blueUsers, want := range map[int64]bool{3: true, 0: true, 2: false} {
		r := shop(blueUsers, 0)
		r.Spec.Resize = pb.Resize_RESIZE_RESTART
		r.FrozenSizes = map[string]store.Size{"blue": store.Size(size(40)), "green": store.Size(size(40))}
		after := convert.ToCostModel(r.Spec.Spec, convert.Counts{"blue": blueUsers, "green": 3})
		v, err := costmodel.AdmitChange(of(r, member("blue", 40), member("green", 40)).ChangeModel(after), after)
		if err != nil || v.Admitted != want {
			t.Errorf("with %d users on blue, green's 3 are admitted: %v, %v", blueUsers, v.Admitted, err)
		}
	}
}
