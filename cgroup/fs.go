// Package cgroup reads cgroups and keeps a PolyPod's hierarchy:
//
//	parent        limit = the budget
//	├── shared    the versions' common pages, protected from reclaim
//	└── private   the members' containers
//
// It supports v1 and v2, with the cgroupfs and systemd drivers. A cgroup is
// named by its path from the root of the hierarchy, such as "/kubepods/pod1".
// One whose name ends in ".slice" or ".scope" belongs to systemd, and is
// changed over D-Bus, because a daemon-reload undoes writes to its files.
//
// CPU statistics and pressure come from containerd/cgroups. The package reads limits and memory
// usage itself: that library gives 0 for some values that it cannot read, which could admit a
// shrink that must be refused.
package cgroup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Unlimited is the value of a limit that is not set.
const Unlimited = math.MaxInt64

// FS is a mounted cgroup hierarchy. It is safe for concurrent use.
type FS struct {
	root    string
	v2      bool
	systemd systemd
	kept    *keptFiles
}

// Open returns the hierarchy mounted at root, usually /sys/fs/cgroup.
func Open(root string) (*FS, error) {
	if _, err := os.Stat(filepath.Join(root, "cgroup.controllers")); err == nil {
		return &FS{root: root, v2: true, kept: &keptFiles{}}, nil
	}
	for _, file := range []string{"memory/memory.limit_in_bytes", "cpu/cpu.cfs_quota_us"} {
		if _, err := os.Stat(filepath.Join(root, file)); err != nil {
			return nil, fmt.Errorf("%s is neither cgroup v2 nor v1 with the cpu and memory controllers: %w", root, err)
		}
	}
	return &FS{root: root, kept: &keptFiles{}}, nil
}

// Version returns 1 or 2.
func (f *FS) Version() int {
	if f.v2 {
		return 2
	}
	return 1
}

// Close releases the connection to systemd, if one was made.
func (f *FS) Close() { f.systemd.close() }

// pick returns the name that this cgroup version uses.
func (f *FS) pick(v1, v2 string) string {
	if f.v2 {
		return v2
	}
	return v1
}

// dir returns the directory of a cgroup for one controller. No name leads
// outside the hierarchy.
func (f *FS) dir(controller, group string) string {
	return filepath.Join(f.root, f.pick(controller, ""), filepath.Clean("/"+group))
}

// file returns the path of a control file, whose prefix names its controller.
func (f *FS) file(group, name string) string {
	controller, _, _ := strings.Cut(name, ".")
	if controller == "cgroup" {
		controller = "memory"
	}
	return filepath.Join(f.dir(controller, group), name)
}

// open opens a control file, and never makes one. os.OpenFile would hand it to Go's poller, which
// costs more than a read, and would wait for ever once memory.reclaim has answered EAGAIN.
func (f *FS) open(group, name string, flags int) (*os.File, error) {
	path := f.file(group, name)
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, pathError("open", path, err)
	}
	return os.NewFile(uintptr(fd), path), nil
}

// readOnce reads a control file of any length.
func (f *FS) readOnce(group, name string) (string, error) {
	file, err := f.open(group, name, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	return string(text), pathError("read", file.Name(), err)
}

// write is the one door for writes.
func (f *FS) write(group, name, value string) error {
	file, err := f.open(group, name, unix.O_WRONLY|unix.O_TRUNC|unix.O_NOFOLLOW)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(value)
	return pathError(fmt.Sprintf("write %q to", value), file.Name(), err)
}

// pathError says what has failed, if err is not nil. A cgroup that is being removed does not exist.
func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[unix.Errno](err); errno == unix.ENODEV {
		err = unix.ENOENT
	} else if ok {
		err = errno
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// number reads a file that holds one value.
func (f *FS) number(group, name string) (int64, error) {
	path, text, err := f.read(group, name)
	if err != nil {
		return 0, err
	}
	return parseNumber(path, text)
}

func parseNumber(path, text string) (int64, error) {
	if text == "max" || text == "-1" {
		return Unlimited, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("parse %s: %w", path, err)
	}
	if n >= 1<<62 { // v1 shows no limit as the largest multiple of a page
		return Unlimited, nil
	}
	return n, nil
}

// keyedFile is the content of a file of "key value" lines.
type keyedFile struct{ path, text string }

func (f *FS) readKeyed(group, name string) (keyedFile, error) {
	path, text, err := f.read(group, name)
	return keyedFile{path, "\n" + text}, err
}

// sum adds up the values of keys, all of which must be there.
func (k keyedFile) sum(keys ...string) (total int64, err error) {
	for _, key := range keys {
		_, rest, ok := strings.Cut(k.text, "\n"+key+" ")
		if !ok {
			return 0, fmt.Errorf("parse %s: no %s", k.path, key)
		}
		value, _, _ := strings.Cut(rest, "\n")
		n, err := parseNumber(k.path, value)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// keyed reads one key from a file of "key value" lines.
func (f *FS) keyed(group, name, key string) (int64, error) {
	file, err := f.readKeyed(group, name)
	if err != nil {
		return 0, err
	}
	return file.sum(key)
}
