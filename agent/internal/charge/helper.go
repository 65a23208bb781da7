package charge

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ServeIfHelper does the helper's work and exits, if this process was started
// as one. Otherwise it returns at once.
func ServeIfHelper() {
	if os.Args[0] != helperName {
		return
	}
	// Should the agent die, nothing else would end it.
	time.AfterFunc(8*Timeout, func() { os.Exit(1) })
	if err := serve(image{rootFD}, json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// cached is a file on its way to being charged.
type cached struct {
	*os.File
	size int64
	// pinned is how much of it could not be dropped from the cache.
	pinned int64
}

func serve(img image, from *json.Decoder, to *json.Encoder) error {
	var job Job
	if err := from.Decode(&job); err != nil {
		return err
	}
	var result Result
	files := openFitting(img, job, &result)
	evict(files)

	var room int64
	if err := cmp.Or(to.Encode(result), from.Decode(&room)); err != nil {
		return err
	}
	for _, f := range files {
		if cost := max(0, f.size-f.pinned); cost > room || f.load() != nil {
			result.Skipped++
		} else {
			result.Files, result.Bytes, room = result.Files+1, result.Bytes+cost, room-cost
		}
		if err := to.Encode(result); err != nil {
			return err
		}
	}
	result.Finished = true
	return to.Encode(result)
}

// openFitting opens, in order, as many of the job's files as an empty cgroup
// would hold.
func openFitting(img image, job Job, result *Result) []*cached {
	var files []*cached
	seen := map[[2]uint64]bool{}
	room := job.Bytes
	for _, path := range img.choose(job) {
		f, stat, err := img.openRegular(path)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) { // or else it is another version's
				result.Skipped++
			}
			continue
		}
		switch id := [2]uint64{stat.Dev, stat.Ino}; {
		case seen[id] || stat.Size == 0:
			f.Close()
		case stat.Size > room:
			seen[id] = true
			result.Skipped++
			f.Close()
		default:
			seen[id], room = true, room-stat.Size
			files = append(files, &cached{File: f, size: stat.Size})
		}
	}
	return files
}

// load reads f into the page cache.
func (f *cached) load() error {
	_, err := io.Copy(io.Discard, io.NewSectionReader(f, 0, f.size))
	return err
}

// evict drops files from the page cache as far as it can. Freshly unpacked
// pages are dirty: the first drop only starts writing them back, and fsync
// does not reach a lower layer. So it repeats while there is hope.
func evict(files []*cached) {
	const patience = 40 * time.Millisecond
	last, progressed := int64(-1), time.Now()
	for time.Since(progressed) < patience {
		var left int64
		for _, f := range files {
			if last < 0 || f.pinned > 0 {
				_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) // residentBytes shows what came of it
				f.pinned = f.residentBytes()
			}
			left += f.pinned
		}
		if left == 0 {
			return
		}
		if left != last {
			last, progressed = left, time.Now()
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// residentBytes returns how much of f is in the page cache, or 0 if it cannot tell.
func (f *cached) residentBytes() int64 {
	data, err := unix.Mmap(int(f.Fd()), 0, int(f.size), unix.PROT_NONE, unix.MAP_SHARED)
	if err != nil {
		return 0
	}
	defer unix.Munmap(data) //nolint:errcheck // nothing could be done about it
	pageSize := os.Getpagesize()
	pages := make([]byte, (len(data)+pageSize-1)/pageSize)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		return 0
	}
	var n int64
	for _, page := range pages {
		n += int64(page&1) * int64(pageSize)
	}
	return n
}
