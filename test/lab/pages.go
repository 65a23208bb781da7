package lab

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// This file reads page frames without the code that is under test.

// Frames returns the frames of a process's resident pages of the files whose
// paths contain a phrase.
func Frames(t T, pid int, phrase string) map[uint64]bool {
	t.Helper()
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	Check(t, err)
	pagemap, err := os.Open(fmt.Sprintf("/proc/%d/pagemap", pid))
	Check(t, err)
	defer pagemap.Close()
	const present, file = 1 << 63, 1 << 61
	frames, size := map[uint64]bool{}, uint64(os.Getpagesize())
	for line := range strings.Lines(string(maps)) {
		var start, end uint64
		_, err := fmt.Sscanf(line, "%x-%x", &start, &end)
		Check(t, err)
		for page := start / size; page < end/size && strings.Contains(line, phrase); page++ {
			if entry := readEntry(t, pagemap, page); entry&(present|file) == present|file {
				frames[entry&(1<<55-1)] = true
			}
		}
	}
	return frames
}

// ChargedTo returns how many of the frames a cgroup pays for.
func ChargedTo(t T, group string, frames map[uint64]bool) (count int) {
	t.Helper()
	var stat syscall.Stat_t
	Check(t, syscall.Stat(cgroupDir("memory", group), &stat))
	payers, err := os.Open("/proc/kpagecgroup")
	Check(t, err)
	defer payers.Close()
	for frame := range frames {
		if readEntry(t, payers, frame) == stat.Ino {
			count++
		}
	}
	return count
}

func readEntry(t T, f *os.File, index uint64) uint64 {
	var entry [8]byte
	_, err := f.ReadAt(entry[:], int64(index*8))
	Check(t, err)
	return binary.NativeEndian.Uint64(entry[:])
}
