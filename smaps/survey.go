package smaps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
)

// survey is one Measure under way.
type survey struct {
	reader
	opts    Options
	members []*member
	tally   tally
	// exactErr voids the whole exact view: without one member's pages, the
	// others' sharing is unknown too.
	exactErr error
	found    []found // scratch space for one process
}

// surveys keeps the scratch space of those that have ended. A sampler measures many PolyPods in a row.
var surveys = sync.Pool{New: func() any {
	return &survey{reader: reader{buf: make([]byte, 64<<10)}, tally: tally{index: map[uint64]int32{}}}
}}

func newSurvey(root string, opts Options) *survey {
	s := surveys.Get().(*survey)
	clear(s.tally.index)
	*s = survey{
		reader: reader{root: root, buf: s.buf, mappings: s.mappings}, opts: opts, found: s.found,
		tally: tally{index: s.tally.index, blocks: s.tally.blocks[:0]},
	}
	return s
}

// end keeps the scratch space, unless a large measurement has made it more than a small one should hold on to.
func (s *survey) end() {
	const mostKept = 1 << 13
	if s.members = nil; max(cap(s.found), cap(s.tally.blocks), cap(s.mappings)) <= mostKept {
		surveys.Put(s)
	}
}

type member struct {
	index     int32
	processes int
	smaps     Usage
	smapsErr  error
	files     []*file
	byPath    map[string]int32
	claims    []claim
}

// claim is some frames of a block in the tally. No two of a member's overlap.
type claim struct {
	frames      uint64
	block, file int32
}

type file struct {
	path   string
	smaps  Usage
	extent uint64
	// aloneBytes are not in the tally, since nobody else maps them.
	aloneBytes int64
	// copy is kept only for finding duplicates.
	copy *fileCopy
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
	err := read(ctx, m, pid)
	if gone(err) {
		// A process whose first thread has exited looks like a zombie, and only
		// its other threads show its memory.
		threads, _ := s.procfs.AllThreads(pid) // none, if it has really ended
		for _, thread := range threads {
			if thread.PID != pid && gone(err) {
				err = read(ctx, m, thread.PID)
			}
		}
	}
	switch {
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
	if _, err := s.addPages(ctx, m, pid, resident); err != nil {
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
		if usage, err = s.readRollup(pid); err != nil {
			return err
		}
	}
	mappings, err := s.readMappings(pid, "maps")
	if err != nil {
		return err
	}
	hasHeapFile := slices.ContainsFunc(mappings, func(mp mapping) bool { return mp.nameless() })
	walked, err := s.addPages(ctx, m, pid, slices.DeleteFunc(mappings, func(mp mapping) bool { return !mp.file || mp.nameless() }))
	if err != nil {
		return err
	}
	if hasHeapFile { // the kernel counts it with the files
		anonymous = max(anonymous, all-walked)
	}
	m.smaps.add(usage)
	m.files[m.fileFor(nil)].aloneBytes += anonymous
	return nil
}
