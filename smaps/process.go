package smaps

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

var pageSize = int64(os.Getpagesize())

// errGone is a process that has exited, is a zombie or is a kernel thread.
var errGone = errors.New("the process has no memory")

// procFile is an open file in /proc. It is a bare descriptor because os.File
// costs several more system calls to open than most of these do to read.
type procFile struct {
	fd   int
	path string
}

func openFile(path string) (procFile, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	f := procFile{fd, path}
	return f, f.wrap("open", err)
}

func (f procFile) close() { unix.Close(f.fd) }

func (f procFile) Read(p []byte) (int, error) {
	n, err := unix.Read(f.fd, p)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Read(f.fd, p)
	}
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return max(n, 0), f.wrap("read", err)
}

// ReadAt reads all of p, or returns io.EOF.
func (f procFile) ReadAt(p []byte, offset int64) (int, error) {
	for done := 0; done < len(p); {
		n, err := unix.Pread(f.fd, p[done:], offset+int64(done))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return done, f.wrap("read", err)
		case n == 0:
			return done, io.EOF
		default:
			done += n
		}
	}
	return len(p), nil
}

func (f procFile) wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: f.path, Err: err}
}

// gone reports whether err means that the process has ended.
func gone(err error) bool {
	return errors.Is(err, errGone) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) || errors.Is(err, io.EOF)
}

// reader reads processes one after another, reusing its buffers.
type reader struct {
	root     string
	procfs   procfs.FS
	buf      []byte
	mappings []mapping
}

func (r *reader) path(pid int, name string) string {
	return r.root + "/" + strconv.Itoa(pid) + "/" + name
}

// readMappings parses maps or smaps. The result lasts until the next call.
func (r *reader) readMappings(pid int, name string) ([]mapping, error) {
	f, err := openFile(r.path(pid, name))
	if err != nil {
		return nil, err
	}
	defer f.close()
	list, err := parseMappings(f, r.buf, r.mappings[:0])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	if r.mappings = list; len(list) == 0 {
		return nil, errGone
	}
	return list, nil
}

// readResident returns the bytes that a process has resident, and how many of
// them are anonymous. The kernel keeps both as counters, so no page is walked.
// This is read for every process in every sample, and procfs takes much longer over it.
func (r *reader) readResident(pid int) (all, anonymous int64, err error) {
	f, err := openFile(r.path(pid, "statm"))
	if err != nil {
		return 0, 0, err
	}
	defer f.close()
	n, err := f.Read(r.buf)
	if err != nil {
		return 0, 0, err
	}
	size, rest := field(r.buf[:n])
	residentField, rest := field(rest)
	backedField, _ := field(rest)
	resident, err1 := strconv.ParseInt(string(residentField), 10, 64)
	backed, err2 := strconv.ParseInt(string(backedField), 10, 64)
	if err := errors.Join(err1, err2); err != nil {
		return 0, 0, fmt.Errorf("%s: %w", f.path, err)
	}
	if string(size) == "0" {
		return 0, 0, errGone
	}
	return resident * pageSize, max(0, resident-backed) * pageSize, nil
}

// readRollup gives zeros for a process that has just ended.
func (r *reader) readRollup(pid int) (Usage, error) {
	process, err := r.procfs.Proc(pid)
	if err != nil {
		return Usage{}, err
	}
	sums, err := process.ProcSMapsRollup()
	return Usage{int64(sums.SharedClean + sums.SharedDirty), int64(sums.PrivateClean + sums.PrivateDirty), int64(sums.Pss)}, err
}
