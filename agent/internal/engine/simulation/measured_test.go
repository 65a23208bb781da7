package simulation

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// This file has what callers and members do only if the PolyPod is measured.

func (s *sim) newMeasuredVersion(name string, users int64) *pb.VersionSpec {
	request := pick[int64](s, 256*mib, 256*mib, 256*mib, 100_000_000, 0)
	v := &pb.VersionSpec{
		Name: name, Users: users, MemoryRequestBytes: request,
		Limits: &pb.Resources{MilliCpu: pick[int64](s, 0, 255, 1000), MemoryBytes: pick(s, 0, request, 2*request)},
	}
	if s.chance(0.2) { // an estimate, and most likely a wrong one
		v.Base, v.PerUser = &pb.Resources{MemoryBytes: s.between(0, 400*mib)}, &pb.Resources{MemoryBytes: s.between(0, 40*mib)}
	}
	return v
}

func (s *sim) newMeasuredSpec() *pb.Spec {
	return &pb.Spec{
		Budget:   &pb.Resources{MemoryBytes: pick[int64](s, 256*mib, 256*mib, 384*mib)},
		Measured: &pb.Measured{MemoryFollowsUsers: s.chance(0.5)},
		Versions: []*pb.VersionSpec{s.newMeasuredVersion("blue", s.between(2, 6)), s.newMeasuredVersion("green", s.between(0, 1))},
	}
}

func (s *sim) editedMeasuredSpec() *pb.Spec {
	spec, name := proto.CloneOf(s.spec), pick(s, versions...)
	i := slices.IndexFunc(spec.GetVersions(), func(v *pb.VersionSpec) bool { return v.GetName() == name })
	switch {
	case s.chance(0.4):
		spec.Budget = &pb.Resources{MemoryBytes: pick(s, 256*mib, s.between(0, 768*mib))}
	case i < 0:
		spec.Versions = append(spec.Versions, s.newMeasuredVersion(name, 0))
	case s.chance(0.6) && len(spec.GetVersions()) > 1:
		spec.Versions = slices.Delete(spec.Versions, i, i+1)
	default:
		spec.Versions[i] = s.newMeasuredVersion(name, 0)
	}
	return spec
}

func (s *sim) setBudget(bytes int64) {
	spec := proto.CloneOf(s.spec)
	spec.Budget = &pb.Resources{MemoryBytes: bytes}
	s.sendApply(s.known, spec)
}

func (s *sim) setReady() {
	if c := pick(s, s.where(isRunning)...); c != nil {
		s.logf("%s is ready", c.ID)
		s.call(s.known, func() error {
			_, err := s.agent.engine.SetReady(ctx, &pb.SetReadyRequest{Ref: ref, ContainerId: c.ID})
			return err
		})
	}
}

// spike has a member use more memory for a second, between two reconciles.
func (s *sim) spike() {
	upsets := s.upsets
	s.reconcile()
	c := pick(s, s.where(isRunning)...)
	if c == nil || !s.alone(c) {
		return
	}
	usual, isReleasing := c.anon, len(s.where(isRunning)) > 1
	c.anon += s.room(c)
	highest := c.anon
	s.logf("    %s uses %dMi for a moment", c.ID, highest/mib)
	s.call(s.known, func() error {
		s.agent.engine.Meter()
		return nil
	})
	c.anon = min(c.anon, usual)
	if s.reconcile(); isReleasing && s.upsets == upsets && s.known.exists {
		s.checkPeakIsKept(c.Version, highest)
	}
}

func (s *sim) reloadSystemd() {
	s.logf("systemd reloads")
	for _, c := range s.containers {
		c.weight = 0
	}
}

// finishMeasuredRelease does as a controller would once the faults are over. With no more than its versions' requests
// reserved it must get every user to the last version, and then be back within that version's request.
func (s *sim) finishMeasuredRelease() {
	if !s.measured || !s.known.exists {
		return
	}
	s.close()
	s.setBudget(0) // this drops any spec that waited
	for _, c := range s.where(func(c *container) bool { return isMember(c) && versionOf(s.spec, c.Version) == nil }) {
		s.kill(c) // its version left the spec when the step closed
	}
	var requests int64
	for _, v := range s.spec.GetVersions() {
		requests += v.GetMemoryRequestBytes()
	}
	s.setBudget(requests)
	last := s.spec.GetVersions()[len(s.spec.GetVersions())-1]
	for i, users := range s.known.users {
		if users > 0 && versions[i] != last.GetName() {
			s.allocate()
			req := &pb.BeginStepRequest{Ref: ref, Id: s.name("step"), From: versions[i], To: last.GetName(), Users: users}
			s.sendBegin(req)
			s.sendClose(req, true)
		}
	}

	if budget := s.spec.GetBudget().GetMemoryBytes(); budget != requests {
		s.fail("recovery", "the steps asked for %d bytes more than the versions' requests", budget-requests)
	}
	spec := proto.CloneOf(s.spec)
	spec.Versions, spec.Budget = []*pb.VersionSpec{last}, &pb.Resources{MemoryBytes: last.GetMemoryRequestBytes()}
	if !s.sendApply(s.known, spec) {
		s.fail("recovery", "the release cannot be finished with %dMi reserved: %v", requests/mib, s.get().GetStatus())
	}
	for _, c := range s.where(func(c *container) bool { return isMember(c) && c.Version != last.GetName() }) {
		s.kill(c)
	}
	if s.reconcile(); conditions(s.get())["OverBudget"] {
		s.fail("reservation", "one version does not fit in its own request: %v", s.get().GetStatus())
	}
}
