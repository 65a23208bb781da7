package smaps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// survey is one Measure under way.
type survey struct {
	reader
	opts    Options
	members []*member
	// frames indexes owners by frame number. A page that the kernel says is
	// mapped only once needs no entry.
	frames map[uint64]int32
	owners []owner
	// exactErr voids the whole exact view: without one member's pages, the
	// others' sharing is unknown too.
	exactErr error
	pages    []page // scratch space for one process
}

// owner counts the members that map a frame. They are surveyed in order, so
// the last one is enough to count each once.
type owner struct {
	frame       uint64
	last, count int32
}

type member struct {
	index     int32
	processes int
	smaps     Usage
	smapsErr  error
	files     []*file
	byPath    map[string]int32
	// claims are its pages that have an owner entry.
	claims []claim
}

type claim struct{ owner, file int32 }

type file struct {
	path  string
	smaps Usage
	// aloneBytes are mapped by nobody else at all.
	aloneBytes int64
	// link opens the file, and resident maps page offsets to frames. Both are
	// kept only for finding duplicates.
	link     string
	resident map[uint64]uint64
}

// page is a resident page, or a run of exclusive ones, of a process.
type page struct {
	frame, offset uint64
	file          int32
	// alone is the length of the run, or 0 for a page that others may map.
	alone int32
	// cached is set for the file's own page, as against a private copy of it.
	cached bool
}

func (m *member) fileFor(mp *mapping) int32 {
	path := Anonymous
	if mp != nil && mp.file {
		path = mp.path
	}
	i, ok := m.byPath[path]
	if !ok {
		i = int32(len(m.files))
		m.byPath[path], m.files = i, append(m.files, &file{path: path})
	}
	return i
}

func (s *survey) addProcess(ctx context.Context, m *member, pid int) {
	read := s.readInFull
	if s.opts.Quick {
		read = s.readQuickly
	}
	switch err := read(ctx, m, pid); {
	case err == nil:
		m.processes++
	case !gone(err):
		m.smapsErr, s.exactErr = err, cmp.Or(s.exactErr, err)
	}
}

func (s *survey) readInFull(ctx context.Context, m *member, pid int) error {
	mappings, err := s.readMappings(pid, "smaps")
	if err != nil {
		return err
	}
	// Runtimes reserve terabytes that they never touch.
	resident := slices.DeleteFunc(mappings, func(mp mapping) bool { return mp.SharedBytes+mp.PrivateBytes == 0 })
	if err := s.addPages(ctx, m, pid, resident); err != nil {
		return err
	}
	for i := range resident {
		m.smaps.add(resident[i].Usage)
		m.files[m.fileFor(&resident[i])].smaps.add(resident[i].Usage)
	}
	return nil
}

func (s *survey) readQuickly(ctx context.Context, m *member, pid int) error {
	all, anonymous, err := s.readResident(pid)
	if err != nil {
		return err
	}
	var usage Usage
	if all > QuickSmapsLimit {
		m.smapsErr = fmt.Errorf("process %d is too large for its smaps to be sampled; measure it on request", pid)
	} else if !s.opts.SkipSmaps {
		rollup, err := s.readMappings(pid, "smaps_rollup")
		if err != nil {
			return err
		}
		usage = rollup[0].Usage
	}
	mappings, err := s.readMappings(pid, "maps")
	if err != nil {
		return err
	}
	if err := s.addPages(ctx, m, pid, slices.DeleteFunc(mappings, func(mp mapping) bool { return !mp.file })); err != nil {
		return err
	}
	m.smaps.add(usage)
	m.files[m.fileFor(nil)].aloneBytes += anonymous
	return nil
}

// addPages adds the pages of a process's mappings to the exact view: all of
// them, or none if the process has gone, which is the only error returned.
func (s *survey) addPages(ctx context.Context, m *member, pid int, mappings []mapping) error {
	if s.exactErr != nil {
		return nil
	}
	if err := s.readPages(ctx, m, pid, mappings); gone(err) {
		return err
	} else if err != nil {
		s.exactErr = err
		return nil
	}
	for _, p := range s.pages {
		f := m.files[p.file]
		if f.resident != nil && p.cached {
			f.resident[p.offset] = p.frame
		}
		if p.alone > 0 {
			f.aloneBytes += int64(p.alone) * pageSize
			continue
		}
		i, seen := s.frames[p.frame]
		if !seen {
			i = int32(len(s.owners))
			s.frames[p.frame], s.owners = i, append(s.owners, owner{frame: p.frame, last: -1})
		}
		if o := &s.owners[i]; o.last != m.index {
			o.last, o.count = m.index, o.count+1
			m.claims = append(m.claims, claim{i, p.file})
		}
	}
	return nil
}

// readPages fills s.pages.
func (s *survey) readPages(ctx context.Context, m *member, pid int, mappings []mapping) error {
	pagemap, err := openFile(s.path(pid, "pagemap"))
	if err != nil {
		return err
	}
	defer pagemap.close()
	s.pages = s.pages[:0]
	mappings = slices.DeleteFunc(slices.Clone(mappings), func(mp mapping) bool { return mp.kernelOwned() })
	for len(mappings) > 0 {
		// Mappings that are nearly adjacent, as libraries are, take one read.
		n := 1
		for n < len(mappings) && mappings[n].start-mappings[n-1].end <= 64*uint64(pageSize) {
			n++
		}
		run, index := mappings[:n], int32(-1)
		mappings = mappings[n:]
		err := walkPages(ctx, pagemap, s.buf, run[0].start, run[n-1].end, func(address uint64, e entry) {
			for address >= run[0].end {
				run, index = run[1:], -1
			}
			if address < run[0].start {
				return
			}
			if index < 0 {
				index = m.fileFor(&run[0])
				s.noteFile(m.files[index], pid, &run[0])
			}
			s.addPage(&run[0], index, address, e)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) addPage(mp *mapping, file int32, address uint64, e entry) {
	p := page{frame: e.frame(), offset: mp.offset + address - mp.start, file: file, cached: e.file()}
	switch {
	case !e.file() && s.opts.Quick: // a private copy, which the counters include
	case !mp.file && !e.exclusive() && (e.file() || e.frame() == zeroFrame()): // a huge zero page passes for a file's
	case !e.exclusive():
		s.pages = append(s.pages, p)
	case p.cached && s.opts.Duplicates:
		p.alone = 1
		s.pages = append(s.pages, p)
	default:
		if last := len(s.pages) - 1; last >= 0 && s.pages[last].frame == 0 && s.pages[last].file == file {
			s.pages[last].alone++
		} else {
			s.pages = append(s.pages, page{file: file, alone: 1})
		}
	}
}
