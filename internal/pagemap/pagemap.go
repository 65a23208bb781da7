// Package pagemap decodes /proc/pid/pagemap, which the kernel's
// Documentation/admin-guide/mm/pagemap.rst describes.
package pagemap

import (
	"encoding/binary"
	"os"
	"runtime"
	"unsafe"
)

// Entry is one page of a process.
type Entry uint64

// EntrySize is how many bytes of the file each takes.
const EntrySize = 8

// Present reports whether the page is resident.
func (e Entry) Present() bool { return e&(1<<63) != 0 }

// File reports whether the page is a file's, or shared memory.
func (e Entry) File() bool { return e&(1<<61) != 0 }

// Exclusive reports whether the page is mapped only here.
func (e Entry) Exclusive() bool { return e&(1<<56) != 0 }

// Frame returns the page's frame, which reads as 0 without CAP_SYS_ADMIN.
func (e Entry) Frame() uint64 { return uint64(e) & (1<<55 - 1) }

// Touch reads the first page of one of this process's mappings, and returns its entry.
func Touch(mapping []byte) (Entry, error) {
	file, err := os.Open("/proc/self/pagemap")
	if err != nil {
		return 0, err
	}
	defer file.Close()
	runtime.KeepAlive(mapping[0])
	var entry [EntrySize]byte
	_, err = file.ReadAt(entry[:], int64(uintptr(unsafe.Pointer(&mapping[0]))/uintptr(os.Getpagesize())*EntrySize))
	return Entry(binary.NativeEndian.Uint64(entry[:])), err
}
