package smaps

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
)

// maxCompared bounds the size of the files whose contents are compared.
const maxCompared = 1 << 30

// Duplicate is one content that members map from separate copies, as they do
// when their images hold it in different layers.
type Duplicate struct {
	Paths []string
	// Members are positions in Report.Members.
	Members []int
	// SavableBytes is what a single copy would save now.
	SavableBytes int64
}

// fileCopy is what one member maps of a file.
type fileCopy struct {
	path   string
	member int
	// link opens it.
	link string
	// pages are those of the file that are resident, and frames hold them.
	pages, frames pageSet
}

// newCopy returns nil for what is in no image. map_files reaches the very file
// that is mapped, with no path for a container to redirect.
func (s *survey) newCopy(pid int, mp *mapping) *fileCopy {
	if strings.HasSuffix(mp.path, " (deleted)") {
		return nil
	}
	return &fileCopy{
		path: mp.path, member: len(s.members) - 1, link: s.path(pid, fmt.Sprintf("map_files/%x-%x", mp.start, mp.end)),
		pages: pageSet{}, frames: pageSet{},
	}
}

// duplicates returns the most wasteful first, and adds its failures to missing.
func (s *survey) duplicates(ctx context.Context, missing []string) ([]Duplicate, []string) {
	fail := func(err error) {
		if !gone(err) {
			missing = append(missing, "duplicates: "+err.Error())
		}
	}
	bySize := map[int64][]*fileCopy{}
	for _, m := range s.members {
		for _, f := range m.files {
			if f.copy == nil {
				continue
			}
			if info, err := os.Stat(f.copy.link); err != nil {
				fail(err)
			} else if info.Mode().IsRegular() && info.Size() <= maxCompared {
				bySize[info.Size()] = append(bySize[info.Size()], f.copy)
			}
		}
	}

	var found []Duplicate
	for _, sameSize := range bySize {
		if waste(sameSize) == nil || ctx.Err() != nil {
			continue // nothing to save, even if the contents are equal
		}
		byContent := map[string][]*fileCopy{}
		for _, c := range sameSize {
			if sum, err := checksum(c.link); err != nil {
				fail(err)
			} else {
				byContent[sum] = append(byContent[sum], c)
			}
		}
		for _, copies := range byContent {
			if d := waste(copies); d != nil {
				found = append(found, *d)
			}
		}
	}
	slices.SortFunc(found, func(a, b Duplicate) int {
		return cmp.Or(cmp.Compare(b.SavableBytes, a.SavableBytes), slices.Compare(a.Paths, b.Paths))
	})
	return found, missing
}

// waste returns what merging copies would save, or nil if that is nothing or
// they all belong to one member.
func waste(copies []*fileCopy) *Duplicate {
	var d Duplicate
	frames, pages := pageSet{}, pageSet{}
	for _, c := range copies {
		frames.merge(c.frames)
		pages.merge(c.pages)
		if !slices.Contains(d.Paths, c.path) {
			d.Paths = append(d.Paths, c.path)
		}
		if !slices.Contains(d.Members, c.member) {
			d.Members = append(d.Members, c.member)
		}
	}
	if d.SavableBytes = frames.bytes() - pages.bytes(); d.SavableBytes <= 0 || len(d.Members) < 2 {
		return nil
	}
	return &d
}

func checksum(path string) (string, error) {
	// Should the process have mapped something else there, it must not block.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, io.LimitReader(f, maxCompared))
	return string(hash.Sum(nil)), err
}
