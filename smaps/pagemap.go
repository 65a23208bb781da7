package smaps

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// entry is one page in /proc/pid/pagemap; see the kernel's
// Documentation/admin-guide/mm/pagemap.rst.
type entry uint64

const entrySize = 8

func (e entry) present() bool   { return e&(1<<63) != 0 }
func (e entry) file() bool      { return e&(1<<61) != 0 } // or shared memory
func (e entry) exclusive() bool { return e&(1<<56) != 0 } // mapped only here
func (e entry) frame() uint64   { return uint64(e) & (1<<55 - 1) }

// errNoFrames is how the kernel's silent refusal is reported: it shows every
// frame as 0.
var errNoFrames = errors.New("reading page frames needs CAP_SYS_ADMIN")

// walkPages passes visit each resident page in [start, end).
func walkPages(ctx context.Context, pagemap io.ReaderAt, buf []byte, start, end uint64, visit func(address uint64, e entry)) error {
	size := uint64(pageSize)
	for page, last := start/size, end/size; page < last; {
		if err := ctx.Err(); err != nil {
			return err
		}
		chunk := buf[:min(last-page, uint64(len(buf)/entrySize))*entrySize]
		if _, err := pagemap.ReadAt(chunk, int64(page*entrySize)); err != nil {
			return err
		}
		for ; len(chunk) > 0; chunk, page = chunk[entrySize:], page+1 {
			e := entry(binary.NativeEndian.Uint64(chunk))
			if !e.present() {
				continue
			}
			if e.frame() == 0 {
				return errNoFrames
			}
			visit(page*size, e)
		}
	}
	return nil
}

// zeroFrame returns the frame that backs anonymous memory that has been read
// but never written, or 0. It is nobody's memory.
var zeroFrame = sync.OnceValue(func() (frame uint64) {
	page, err := unix.Mmap(-1, 0, int(pageSize), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return 0
	}
	defer unix.Munmap(page) //nolint:errcheck // nothing could be done about it
	pagemap, err := os.Open("/proc/self/pagemap")
	if err != nil || page[0] != 0 { // the comparison faults the page in
		return 0
	}
	defer pagemap.Close()
	start := uint64(uintptr(unsafe.Pointer(&page[0])))
	_ = walkPages(context.Background(), pagemap, make([]byte, entrySize), start, start+uint64(pageSize), func(_ uint64, e entry) { frame = e.frame() })
	return frame
})

// ChargedTo returns the part of SharedBytes that the kernel bills to a memory
// cgroup, given the inode of its directory. Frames change hands, so ask at once.
func (r *Report) ChargedTo(inode uint64) (int64, error) {
	if r.SharedBytes == nil {
		return 0, errors.New("the exact view is missing")
	}
	f, err := openFile(r.root + "/kpagecgroup")
	if err != nil {
		return 0, err
	}
	defer f.close()
	var total int64
	var buf [blockSize * entrySize]byte
	for _, b := range r.blocks {
		if b.twice == 0 {
			continue
		}
		first, end := bits.TrailingZeros64(b.twice), bits.Len64(b.twice)
		if _, err := f.ReadAt(buf[first*entrySize:end*entrySize], (int64(b.number)*blockSize+int64(first))*entrySize); err != nil {
			return 0, err
		}
		for i := first; i < end; i++ {
			if b.twice&(1<<i) != 0 && binary.NativeEndian.Uint64(buf[i*entrySize:]) == inode {
				total += pageSize
			}
		}
	}
	return total, nil
}
