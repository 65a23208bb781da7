package smaps

import (
	"errors"
	"slices"
)

func (s *survey) report() *Report {
	r := &Report{}
	missing := func(view string, err error) {
		if line := view + ": " + err.Error(); !slices.Contains(r.Missing, line) {
			r.Missing = append(r.Missing, line)
		}
	}
	for _, m := range s.members {
		if m.smapsErr != nil && !errors.Is(m.smapsErr, s.exactErr) {
			missing("smaps view", m.smapsErr)
		}
		r.Members = append(r.Members, s.describe(m))
	}
	if s.exactErr != nil {
		missing("exact view", s.exactErr)
		return r
	}

	// Each member's shared pages are one copy too many, but for the first.
	var shared, copies int64
	for _, b := range s.tally.blocks {
		if b.twice != 0 {
			shared, r.shared = shared+bytesIn(b.twice), append(r.shared, sharedFrames{b.number, b.twice})
		}
	}
	for _, m := range r.Members {
		if m.Exact != nil {
			copies += m.Exact.SharedBytes
		}
	}
	r.SharedBytes, r.SavedBytes = &shared, new(copies-shared)
	r.root = s.root
	return r
}

func (s *survey) describe(m *member) Member {
	var out Member
	if m.processes == 0 {
		return out
	}
	exact := make([]Exact, len(m.files))
	for _, c := range m.claims {
		twice := s.tally.blocks[c.block].twice
		exact[c.file].SharedBytes += bytesIn(c.frames & twice)
		exact[c.file].PrivateBytes += bytesIn(c.frames &^ twice)
	}
	if m.smapsErr == nil && (!s.opts.Quick || !s.opts.SkipSmaps) {
		out.Smaps = new(m.smaps)
	}
	if s.exactErr == nil {
		out.Exact = &Exact{}
	}
	for i, f := range m.files {
		file := File{Path: f.path, ExtentBytes: int64(f.extent)}
		if out.Smaps != nil && !s.opts.Quick {
			file.Smaps = new(f.smaps)
		}
		if out.Exact != nil {
			file.Exact = &exact[i]
			file.Exact.PrivateBytes += f.aloneBytes
			out.Exact.SharedBytes += file.Exact.SharedBytes
			out.Exact.PrivateBytes += file.Exact.PrivateBytes
		}
		out.Files = append(out.Files, file)
	}
	return out
}
