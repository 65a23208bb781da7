package simulation

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/polypod/polypod/agent/internal/store"
	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// retired returns the first of the versions that keep their last sizes. There must be one.
func (s *sim) retired() string { return slices.Min(slices.Collect(maps.Keys(s.recorded.LastSizes))) }

// checkLastSizes checks a record that is about to be saved. A retiring version that has no users stays
// at the size that it or its Pod had, and any other has the size of its users.
func (s *sim) checkLastSizes(r *store.Record) {
	before := s.recorded
	if before == nil || before.Deleted || r.Deleted || r.Revision == before.Revision {
		return
	}
	for _, v := range r.Spec.GetVersions() {
		name := v.GetName()
		latest := versionOf(cmp.Or(r.Requested.Spec, r.Spec.Spec), name)
		isEmpty := r.Users[name] == 0 && (r.Step == nil || r.Step.To != name)
		last, keeps := r.LastSizes[name]
		isItsPods := keeps && isFrozenAt(before, name, last)
		switch mustKeep := isEmpty && latest.GetRetiring() && versionOf(before.Spec.Spec, name) != nil; {
		case mustKeep && sizeOf(r, name) != sizeOf(before, name) && !isItsPods:
			s.fail("last size", "%s is retiring, and goes from %s to %s", name, show(sizeOf(before, name)), show(sizeOf(r, name)))
		case keeps && (!isEmpty || latest != nil && !latest.GetRetiring()):
			s.fail("last size", "%s keeps %s, although it has users or is not retiring", name, show(sizeOf(r, name)))
		case mustKeep && sizeOf(r, name) != sizeAt(r, name, 0):
			s.tally["retired"]++
		}
	}
}

// isFrozenAt reports whether a record holds one of a version's containers at a size. A container's ID begins with its version.
func isFrozenAt(r *store.Record, version string, size store.Size) bool {
	for id, frozen := range r.FrozenSizes {
		if strings.HasPrefix(id, version) && frozen == size {
			return true
		}
	}
	return false
}

// stopRetired does what a caller has promised of the versions that have retired, whose room a replacement may need.
// One that is wanted again loses the Pod that it kept, which serves nobody.
func (s *sim) stopRetired() {
	for _, v := range s.get().GetStatus().GetVersions() {
		if _, isRetired := s.recorded.LastSizes[v.GetName()]; isRetired && len(s.spec.GetVersions()) > 1 {
			s.edit(func(spec *pb.Spec) {
				spec.Versions = slices.DeleteFunc(spec.Versions, func(other *pb.VersionSpec) bool { return other.GetName() == v.GetName() })
			})
		} else if instances := v.GetInstances(); v.GetUsers() == 0 && len(instances) == 1 && instances[0].GetOutdated() {
			s.removePod(instances[0].GetPodUid())
		}
	}
}

// newRelease returns a story in which blue has 2 users and green none, in a budget that holds both at full size.
func newRelease() *sim {
	s := newStory()
	base, perUser := &pb.Resources{MilliCpu: 20, MemoryBytes: 8 * mib}, &pb.Resources{MilliCpu: 100, MemoryBytes: 32 * mib}
	s.sendApply(state{exists: true, users: [3]int64{2}}, &pb.Spec{
		Budget: &pb.Resources{MilliCpu: 900, MemoryBytes: 256 * mib}, CpuLending: pb.CpuLending_CPU_LENDING_IDLE,
		Versions: []*pb.VersionSpec{{Name: "blue", Base: base, PerUser: perUser, Users: 2}, {Name: "green", Base: base, PerUser: perUser}},
	})
	s.replace()
	return s
}

// edit applies the spec that is in force with some change, and reports whether that was acknowledged.
func (s *sim) edit(change func(*pb.Spec)) bool {
	spec := proto.CloneOf(s.spec)
	change(spec)
	return s.sendApply(s.known, spec)
}

func TestRetiredVersionKeepsItsSizeAndItsLoansUntilItExits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRelease()
		blue := s.where(func(c *container) bool { return c.Version == "blue" })[0]
		full := blue.limits
		wantSpared := func(when string) {
			t.Helper()
			blue.demand = 2000
			for range 4 {
				s.tick()
			}
			is := conditions(s.get())
			if blue.limits != full || blue.quota() < 800 || is["OverBudget"] || is["Deferred"] || s.broken != "" {
				t.Fatalf("%s, blue has %s and a quota of %dm; %v %s", when, show(blue.limits), blue.quota(), is, s.broken)
			}
		}
		step := &pb.BeginStepRequest{Ref: ref, Id: "last", From: "blue", To: "green", Users: 2}
		s.sendBegin(step)
		s.edit(func(spec *pb.Spec) { spec.Versions[0].Retiring = true })
		s.sendClose(step, true)
		wantSpared("after its last step")

		s.edit(func(spec *pb.Spec) { spec.Versions = spec.GetVersions()[1:] })
		wantSpared("once it has left the spec")

		s.crash()
		s.recover(s.known)
		wantSpared("after a crash that left its loan behind")

		s.kill(blue)
		s.reconcile()
		if s.edit(func(*pb.Spec) {}); len(s.recorded.LastSizes) > 0 {
			t.Errorf("after its exit the record has %v", s.recorded.LastSizes)
		}
	})
}

func TestRetiredVersionIsNotReplacedForAnEarlierStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRelease()
		s.edit(func(spec *pb.Spec) { spec.Resize, spec.Versions[0].Retiring = pb.Resize_RESIZE_RESTART, true })
		for _, id := range []string{"first", "last"} {
			step := &pb.BeginStepRequest{Ref: ref, Id: id, From: "blue", To: "green", Users: 1}
			s.sendBegin(step)
			s.sendClose(step, true)
		}
		blue := s.get().GetStatus().GetVersions()[0]
		if s.broken != "" || blue.GetUsers() != 0 || blue.GetInstances()[0].GetOutdated() {
			t.Errorf("blue is %v %s", blue, s.broken)
		}
	})
}

func TestLostLimitsGiveNobodyARetiredVersionsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRelease()
		s.edit(func(spec *pb.Spec) { spec.Versions[0].Retiring = true })
		step := &pb.BeginStepRequest{Ref: ref, Id: "last", From: "blue", To: "green", Users: 2}
		s.sendBegin(step)
		s.sendClose(step, true)
		s.disturbed, s.where(func(c *container) bool { return c.Version == "green" })[0].limits = true, unlimited

		// Green's 200Mi would fit in the budget, but not beside blue's 72Mi.
		_, err := s.agent.engine.SetUsers(ctx, &pb.SetUsersRequest{Ref: ref, Version: "green", Users: 6})
		if status.Code(err) != codes.FailedPrecondition || s.broken != "" {
			t.Errorf("got %v, want a refusal %s", err, s.broken)
		}
	})
}

func TestBudgetIsLoweredOnlyToWhatTheMembersHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRelease()
		blue := s.where(func(c *container) bool { return c.Version == "blue" })[0]
		blue.anon = 60 * mib
		step := &pb.BeginStepRequest{Ref: ref, Id: "last", From: "blue", To: "green", Users: 2}
		s.sendBegin(step)
		s.sendClose(step, true)
		lower := func(spec *pb.Spec) { spec.Budget = &pb.Resources{MilliCpu: 250, MemoryBytes: 96 * mib} }
		if s.edit(lower) {
			t.Errorf("it was lowered while blue held %s", show(blue.limits))
		}

		blue.anon = 0
		s.wait()
		s.reconcile()
		parent := s.groups[s.get().GetStatus().GetCgroup()]
		if !s.edit(lower) || parent.limits != (size{MilliCPU: 250, MemoryBytes: 96 * mib}) {
			t.Errorf("once blue had %s, the parent had %s", show(blue.limits), show(parent.limits))
		}
		if s.broken != "" {
			t.Error(s.broken)
		}
	})
}
