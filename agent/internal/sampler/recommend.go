package sampler

import (
	"fmt"
	"maps"
	"math"
	"slices"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
	"github.com/polypod/polypod/internal/model"
	"github.com/polypod/polypod/internal/units"
)

const (
	// minSamples is how many samples make a figure worth using.
	minSamples = 3
	// headroom covers the margin that a shrink needs, and peaks between samples.
	headroom = 1.2
)

// Recommend proposes memory sizes for p from the samples since the agent started.
func (s *Sampler) Recommend(p *pb.PolyPod) *pb.RecommendResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.histories[p.GetUid()]
	if h == nil {
		h = newHistory()
	}
	resp := &pb.RecommendResponse{}
	if h.sharedSamples < minSamples {
		resp.Evidence = fmt.Sprintf("not enough data: %d of the %d exact samples needed with two members running", h.sharedSamples, minSamples)
	} else {
		// A file is charged whole or not at all, so it needs room beyond the
		// pages that are in use.
		resp.SharedMemoryBytes = new(roundUp(headroom*float64(h.extentPeak), 1<<20))
		resp.Evidence = fmt.Sprintf("in %d samples the members shared up to %s, of files that take %s; 20%% is added",
			h.sharedSamples, units.About(h.sharedPeak), units.About(h.extentPeak))
	}
	for _, v := range p.GetSpec().GetVersions() {
		resp.Versions = append(resp.Versions, recommendVersion(v.GetName(), h.versions[v.GetName()]))
	}
	return resp
}

func recommendVersion(name string, byUsers map[int64]*observation) *pb.VersionRecommendation {
	r := &pb.VersionRecommendation{Name: name}
	var usable []*pb.Observation
	for _, users := range slices.Sorted(maps.Keys(byUsers)) {
		o := &pb.Observation{Users: users, PeakBytes: byUsers[users].peakBytes, Samples: byUsers[users].samples}
		if r.Observations = append(r.Observations, o); o.GetSamples() >= minSamples {
			usable = append(usable, o)
		}
	}
	if len(usable) < 2 {
		r.Evidence = fmt.Sprintf("not enough data: it takes %d samples at each of two counts of users, and there are that many at %d", minSamples, len(usable))
		return r
	}
	base, perUser := coveringLine(usable)
	r.BaseMemoryBytes = new(max(roundUp(headroom*base, 1<<20), model.MinMemoryBytes))
	r.PerUserMemoryBytes = new(roundUp(headroom*perUser, 4<<10))
	r.Evidence = fmt.Sprintf("%s + %s a user covers the peaks at %d counts from %d to %d users; 20%% is added",
		units.About(int64(base)), units.About(int64(perUser)), len(usable), usable[0].GetUsers(), usable[len(usable)-1].GetUsers())
	return r
}

// coveringLine fits a slope by least squares and raises the line until no
// peak is above it, since a limit that suits the average kills at the peak.
func coveringLine(points []*pb.Observation) (intercept, slope float64) {
	var meanX, meanY, sxy, sxx float64
	for _, p := range points {
		meanX += float64(p.GetUsers()) / float64(len(points))
		meanY += float64(p.GetPeakBytes()) / float64(len(points))
	}
	for _, p := range points {
		dx := float64(p.GetUsers()) - meanX
		sxy, sxx = sxy+dx*(float64(p.GetPeakBytes())-meanY), sxx+dx*dx
	}
	slope = max(0, sxy/sxx)
	for _, p := range points {
		intercept = max(intercept, float64(p.GetPeakBytes())-slope*float64(p.GetUsers()))
	}
	return intercept, slope
}

func roundUp(n float64, unit int64) int64 { return (int64(math.Round(n)) + unit - 1) / unit * unit }
