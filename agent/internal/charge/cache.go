package charge

import (
	"errors"
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/polypod/polypod/internal/pagemap"
)

var pageSize = int64(os.Getpagesize())

// cached is a file on its way to being charged.
type cached struct {
	*os.File
	// size is how much of it to load, in whole pages.
	size  int64
	guess bool
}

// mappable returns how much of a file a process might map, in whole pages. For
// an ELF file that leaves out its symbols and debugging data.
func mappable(f io.ReaderAt, size int64) int64 {
	if o, err := readObject(f); err == nil && o.loaded > 0 {
		size = int64(min(uint64(size), o.loaded))
	}
	return (size + pageSize - 1) / pageSize * pageSize
}

// inUse reports whether another process maps the first or the middle page of
// f. It maps them too, and asks pagemap whether it is alone in that.
func (f *cached) inUse() bool {
	shared := func(offset int64) bool {
		page, err := unix.Mmap(int(f.Fd()), offset, int(pageSize), unix.PROT_READ, unix.MAP_SHARED)
		if err != nil {
			return false
		}
		defer unix.Munmap(page)                  //nolint:errcheck // nothing could be done about it
		_ = unix.Madvise(page, unix.MADV_RANDOM) // it only saves a readahead
		entry, err := pagemap.Touch(page)
		return err == nil && entry.Present() && !entry.Exclusive()
	}
	return shared(0) || shared(f.size/pageSize/2*pageSize)
}

// drop removes f's clean pages from the cache, and starts writing the rest.
// What comes of it shows in /proc/kpagecgroup, so it reports no error.
func (f *cached) drop() { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }

// clean waits until f has no dirty page, as one that was just unpacked has.
// Through overlayfs, fsync does not reach a lower layer, but asking for the
// file's extents does; see the kernel's Documentation/filesystems/fiemap.rst.
func (f *cached) clean() {
	const fsIocFiemap, fiemapFlagSync = 0xc020660b, 1
	request := struct {
		start, length                    uint64
		flags, mapped, extents, reserved uint32
	}{length: 1, flags: fiemapFlagSync}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), fsIocFiemap, uintptr(unsafe.Pointer(&request))); errno != 0 {
		_ = f.Sync() // the best that is left
	}
}

// reload makes this process the first to have read f.
func (f *cached) reload() error {
	f.clean()
	f.drop()
	// A page is charged when its read is queued, and a device takes about this
	// much in one request. The kernel's own readahead would run past f.size.
	const step = 128 << 10
	_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_RANDOM)
	for offset := int64(0); offset < f.size; offset += step {
		_ = unix.Fadvise(int(f.Fd()), offset, min(step, f.size-offset), unix.FADV_WILLNEED)
	}
	// That was only advice.
	buf := make([]byte, min(step, f.size))
	for offset := int64(0); offset < f.size; offset += step {
		if _, err := f.ReadAt(buf[:min(step, f.size-offset)], offset); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}
