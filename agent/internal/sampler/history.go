package sampler

import (
	"maps"
	"slices"
	"strings"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// What a history keeps is bounded by these.
const (
	maxSharedFiles  = 256
	maxObservations = 64
)

// history is what the samples of one PolyPod have shown.
type history struct {
	latest  *pb.Measurement
	samples int

	sharedFiles []string
	// sharedPeak is the most that was shared, and sharedCached the most that
	// the shared cgroup held, in the sharedSamples with two members or more.
	sharedPeak, sharedCached, sharedSamples int64
	// versions holds each version's observations, by count of users.
	versions map[string]map[int64]*observation
	// revision is the PolyPod's at the latest sample.
	revision int64
}

type observation struct {
	peakBytes, samples int64
	// last is the number of the latest sample in it.
	last int
}

func newHistory() *history { return &history{versions: map[string]map[int64]*observation{}} }

// hasMembers reports whether the latest sample is of exactly these containers.
func (h *history) hasMembers(instances []*pb.Instance) bool {
	return slices.EqualFunc(h.latest.GetMembers(), instances, func(m *pb.MemberMeasurement, i *pb.Instance) bool {
		return m.GetContainerId() == i.GetContainerId()
	})
}

func (h *history) add(p *pb.PolyPod, m *pb.Measurement) {
	if m.SharedBytes != nil && len(m.GetMembers()) > 1 {
		h.sharedPeak, h.sharedSamples = max(h.sharedPeak, m.GetSharedBytes()), h.sharedSamples+1
		h.sharedCached = max(h.sharedCached, m.GetShared().GetUsageBytes())
		h.sharedFiles = sharedFiles(m)
	}
	// Memory follows users with a lag, so counts must have stood for a whole
	// interval before a sample says anything about them.
	if p.GetRevision() == h.revision && p.GetStatus().GetStep() == nil {
		h.observe(p, m)
	}
	maps.DeleteFunc(h.versions, func(name string, _ map[int64]*observation) bool {
		return !slices.ContainsFunc(p.GetSpec().GetVersions(), func(v *pb.VersionSpec) bool { return v.GetName() == name })
	})
	for _, member := range m.GetMembers() {
		member.Files = nil
	}
	h.latest, h.revision = m, p.GetRevision()
	h.samples++
}

func (h *history) observe(p *pb.PolyPod, m *pb.Measurement) {
	for _, v := range p.GetStatus().GetVersions() {
		i := slices.IndexFunc(m.GetMembers(), func(member *pb.MemberMeasurement) bool { return member.GetVersion() == v.GetName() })
		if i < 0 || len(v.GetInstances()) != 1 || m.GetMembers()[i].GetCharged() == nil {
			continue
		}
		member := m.GetMembers()[i]
		// Mapped files that only it uses could be reclaimed, but not for long.
		need := member.GetCharged().GetUnreclaimableBytes()
		for _, f := range member.GetFiles() {
			if isFile(f.GetPath()) {
				need += f.GetPrivateBytes()
			}
		}
		h.record(v.GetName(), v.GetUsers(), need)
	}
}

func (h *history) record(version string, users, bytes int64) {
	byUsers := h.versions[version]
	if byUsers == nil {
		byUsers = map[int64]*observation{}
		h.versions[version] = byUsers
	}
	o := byUsers[users]
	if o == nil {
		if len(byUsers) == maxObservations {
			delete(byUsers, slices.MinFunc(slices.Collect(maps.Keys(byUsers)), func(a, b int64) int { return byUsers[a].last - byUsers[b].last }))
		}
		o = &observation{}
		byUsers[users] = o
	}
	o.peakBytes, o.samples, o.last = max(o.peakBytes, bytes), o.samples+1, h.samples
}

// isFile tells a file in an image from anonymous and shared memory.
func isFile(path string) bool {
	return strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "/dev/") && !strings.HasSuffix(path, " (deleted)")
}

func sharedFiles(m *pb.Measurement) []string {
	var paths []string
	for _, member := range m.GetMembers() {
		for _, f := range member.GetFiles() {
			if f.GetSharedBytes() > 0 && isFile(f.GetPath()) && len(paths) < maxSharedFiles && !slices.Contains(paths, f.GetPath()) {
				paths = append(paths, f.GetPath())
			}
		}
	}
	return paths
}
