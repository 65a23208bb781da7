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

	var shared []uint64
	var saved int64
	for _, o := range s.owners {
		if o.count > 1 {
			shared, saved = append(shared, o.frame), saved+int64(o.count-1)
		}
	}
	r.SharedBytes, r.SavedBytes = new(int64(len(shared))*pageSize), new(saved*pageSize)
	if s.opts.SharedCgroup != 0 {
		if pages, err := s.chargedTo(s.opts.SharedCgroup, shared); err != nil {
			missing("who pays for shared pages", err)
		} else {
			r.ChargedBytes = new(pages * pageSize)
		}
	}
	return r
}

func (s *survey) describe(m *member) Member {
	var out Member
	if m.processes == 0 {
		return out
	}
	exact := make([]Exact, len(m.files))
	for _, c := range m.claims {
		if s.owners[c.owner].count > 1 {
			exact[c.file].SharedBytes += pageSize
		} else {
			exact[c.file].PrivateBytes += pageSize
		}
	}
	if m.smapsErr == nil && (!s.opts.Quick || !s.opts.SkipSmaps) {
		out.Smaps = new(m.smaps)
	}
	if s.exactErr == nil {
		out.Exact = &Exact{}
	}
	for i, f := range m.files {
		file := File{Path: f.path}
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
