package convert

import (
	"testing"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/costmodel"
)

// These are the figures under "Slots" in docs/formulas.md.
func TestSlotsOfTheExample(t *testing.T) {
	spec := &pb.Spec{Budget: &pb.Resources{MilliCpu: 1750, MemoryBytes: 1 << 30}, SharedMemoryBytes: 64 << 20}
	base, perUser := &pb.Resources{MilliCpu: 10, MemoryBytes: 16 << 20}, &pb.Resources{MilliCpu: 90, MemoryBytes: 24 << 20}
	spec.Versions = []*pb.VersionSpec{{Name: "blue", Base: base, PerUser: perUser}, {Name: "green", Base: base, PerUser: perUser}}
	for _, tc := range []struct{ users, reserve, slots, largest int64 }{{18, 0, 0, 1}, {13, 0, 5, 6}, {13, 4, 2, 6}} {
		rooms, err := costmodel.Rooms(ToCostModel(spec, Counts{"blue": tc.users}), tc.reserve)
		want := costmodel.Room{Partner: "green", Slots: tc.slots, LargestStep: tc.largest}
		if err != nil || rooms[0] != want || rooms[1].Slots != tc.slots {
			t.Errorf("%+v: %+v, %v", tc, rooms, err)
		}
	}
}
