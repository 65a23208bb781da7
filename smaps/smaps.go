// Package smaps tells who maps what.
//
// It measures members, each a set of processes, in two views. The smaps view
// is the kernel's own count, in which a page is shared if anyone at all maps
// it twice. The exact view compares page frames, so that a page is shared only
// if two of the members map it. Frames are the only sound key: one file can
// show different devices and inodes in different containers.
//
// What could not be read is nil, never zero.
package smaps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/procfs"
)

// Anonymous is the Path of the File that stands for all anonymous memory.
const Anonymous = "[anon]"

// QuickSmapsLimit is the resident size above which a quick measurement leaves
// out a process's smaps, whose cost is proportional to it.
const QuickSmapsLimit = 256 << 20

// Options choose what Measure reads.
type Options struct {
	// Quick makes the cost independent of the members' heaps. Only mapped files
	// are walked. Anonymous memory, and shared memory that has no name, are
	// taken from the kernel's counters, and are private to each process even if
	// a fork left them shared. Files have no smaps view, and nor has a member
	// with a process over QuickSmapsLimit.
	Quick bool
	// SkipSmaps leaves the smaps view out of a quick measurement.
	SkipSmaps bool
	// Duplicates asks for Report.Duplicates, which reads the files in question.
	Duplicates bool
}

// Report is a measurement.
type Report struct {
	// SharedBytes is what two or more members map, counted once.
	SharedBytes *int64
	// SavedBytes is what they would need beyond this on one node each.
	SavedBytes *int64
	// Members are in the order given.
	Members    []Member
	Duplicates []Duplicate
	// Missing says why figures are nil.
	Missing []string

	root   string
	shared []sharedFrames
}

// sharedFrames are those of a block that two or more members map.
type sharedFrames struct{ block, frames uint64 }

// Member is the memory of one member's processes.
type Member struct {
	// Smaps is summed over its processes, so a page that two of them map
	// counts twice.
	Smaps *Usage
	Exact *Exact
	Files []File
}

// Exact is the exact view of a member's memory, each page counted once.
type Exact struct {
	SharedBytes  int64 // another member maps it too
	PrivateBytes int64 // no other member does
}

// File is all of a member's mappings of one path.
type File struct {
	Path string
	// ExtentBytes is how far into the file the mappings in use reach, resident
	// or not. It is known only with the exact view.
	ExtentBytes int64
	Smaps       *Usage
	Exact       *Exact
}

// Measure measures members, each given as its pids, through the proc file
// system at root. It skips processes that exit meanwhile, and fails only if
// ctx ends.
func Measure(ctx context.Context, root string, members [][]int, opts Options) (*Report, error) {
	s := newSurvey(root, opts)
	defer s.end()
	var rootErr error
	if s.procfs, rootErr = procfs.NewFS(root); rootErr != nil {
		s.exactErr, members = rootErr, make([][]int, len(members)) // none can be read
	}
	for i, pids := range members {
		m := &member{index: int32(i), byPath: map[string]int32{}, smapsErr: rootErr}
		s.members = append(s.members, m)
		for _, pid := range pids {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			s.addProcess(ctx, m, pid)
		}
		if m.processes == 0 && m.smapsErr == nil {
			m.smapsErr = fmt.Errorf("member %d has no process with any memory", i+1)
		}
	}
	// The wrong proc file system, or one that hides processes, looks like this.
	if len(members) > 0 && !slices.ContainsFunc(s.members, func(m *member) bool { return m.processes > 0 }) {
		s.exactErr = cmp.Or(s.exactErr, errors.New("no process could be read"))
	}
	report := s.report()
	if opts.Duplicates && s.exactErr == nil {
		report.Duplicates, report.Missing = s.duplicates(ctx, report.Missing)
	}
	return report, ctx.Err()
}
