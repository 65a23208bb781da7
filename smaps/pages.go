package smaps

import (
	"context"

	"github.com/polypod/polypod/internal/pagemap"
)

// found is some resident pages of a process: frames in one block, or a number
// of anonymous pages that the kernel says are mapped only there.
type found struct {
	block, frames uint64
	alone         int64
	file          int32
}

// addPages adds the pages of a process's mappings to the exact view: all of
// them, or none if the process has gone, which is the only error returned. It
// returns the bytes that it tallied, a frame once for each time it is mapped.
func (s *survey) addPages(ctx context.Context, m *member, pid int, mappings []mapping) (tallied int64, err error) {
	if s.exactErr != nil {
		return 0, nil
	}
	if err := s.readPages(ctx, m, pid, mappings); gone(err) {
		return 0, err
	} else if err != nil {
		s.exactErr = err
		return 0, nil
	}
	for _, f := range s.found {
		if f.alone > 0 {
			m.files[f.file].aloneBytes += f.alone * pageSize
		} else if block, fresh := s.tally.add(m.index, f.block, f.frames); fresh != 0 {
			m.claims = append(m.claims, claim{fresh, block, f.file})
		}
		tallied += bytesIn(f.frames)
	}
	return tallied, nil
}

// readPages fills s.found.
func (s *survey) readPages(ctx context.Context, m *member, pid int, mappings []mapping) error {
	file, err := openFile(s.path(pid, "pagemap"))
	if err != nil {
		return err
	}
	defer file.close()
	s.found = s.found[:0]
	for len(mappings) > 0 {
		if mappings[0].kernelOwned() {
			mappings = mappings[1:]
			continue
		}
		n := neighbours(mappings)
		run, index := mappings[:n], int32(-1)
		mappings = mappings[n:]
		visit := func(address uint64, e pagemap.Entry) {
			for address >= run[0].end {
				run, index = run[1:], -1
			}
			mp := &run[0]
			if address < mp.start {
				return
			}
			if index < 0 {
				index = m.fileFor(mp)
				s.noteFile(m.files[index], pid, mp)
			}
			if c := m.files[index].copy; c != nil && e.File() {
				c.pages.add((mp.offset + address - mp.start) / uint64(pageSize))
				c.frames.add(e.Frame())
			}
			s.addPage(mp, index, e)
		}
		if start, end := run[0].start, run[n-1].end; s.mayScan(pid, start, end) {
			err = walkResident(ctx, file, s.buf, start, end, visit)
		} else {
			err = walkPages(ctx, file, s.buf, start, end, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// neighbours returns how many of the first mappings are close enough, as
// libraries are, to take one read. A process that changes its mappings while
// they are listed can make them overlap.
func neighbours(mappings []mapping) int {
	n := 1
	for n < len(mappings) && mappings[n].start >= mappings[n-1].end &&
		mappings[n].start-mappings[n-1].end <= maxGapPages*uint64(pageSize) && !mappings[n].kernelOwned() {
		n++
	}
	return n
}

func (s *survey) addPage(mp *mapping, file int32, e pagemap.Entry) {
	next := found{file: file}
	switch {
	case !e.File() && s.opts.Quick: // a private copy, which the counters include
		return
	case !mp.file && !e.Exclusive() && (e.File() || e.Frame() == zeroFrame()): // a huge zero page passes for a file's
		return
	case !e.File() && e.Exclusive():
		next.alone = 1
	default:
		next.block, next.frames = e.Frame()/blockSize, 1<<(e.Frame()%blockSize)
	}
	if n := len(s.found); n > 0 {
		last := &s.found[n-1]
		if last.file == file && last.block == next.block && (last.alone > 0) == (next.alone > 0) && last.frames&next.frames == 0 {
			last.frames, last.alone = last.frames|next.frames, last.alone+next.alone
			return
		}
	}
	s.found = append(s.found, next)
}

// noteFile is told of each mapping of f that has a resident page.
func (s *survey) noteFile(f *file, pid int, mp *mapping) {
	if !mp.file {
		return
	}
	f.extent = max(f.extent, mp.offset+mp.end-mp.start)
	if s.opts.Duplicates && f.copy == nil {
		f.copy = s.newCopy(pid, mp)
	}
}
