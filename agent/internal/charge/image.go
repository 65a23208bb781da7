package charge

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// image is a container's root directory, as an fs.FS. The kernel resolves
// every path as if that were the root, so no link or ".." leads out of it, and
// it does not cross into the volumes and /proc that are mounted on it.
type image struct{ fd int }

func (img image) resolve(path string) (int, error) {
	how := &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS | unix.RESOLVE_NO_XDEV,
	}
	fd, err := unix.Openat2(img.fd, path, how)
	// The kernel asks for a retry if anything on the node was mounted meanwhile.
	for tries := 0; (errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR)) && tries < 16; tries++ {
		fd, err = unix.Openat2(img.fd, path, how)
	}
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

// open opens path for reading only if it is of the given kind. Merely opening
// a device or a pipe can have effects, or block.
func (img image) open(path string, kind uint32) (*os.File, *unix.Stat_t, error) {
	fd, err := img.resolve(path)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, nil, err
	}
	if stat.Mode&unix.S_IFMT != kind {
		return nil, nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	f, err := os.Open(fdPath(fd))
	return f, &stat, err
}

func (img image) openRegular(path string) (*os.File, *unix.Stat_t, error) {
	return img.open(path, unix.S_IFREG)
}

// Open implements fs.FS, for globbing.
func (img image) Open(name string) (fs.File, error) {
	f, _, err := img.open(name, unix.S_IFDIR)
	if err != nil {
		f, _, err = img.openRegular(name)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (img image) has(path string) bool {
	f, _, err := img.openRegular(path)
	if err == nil {
		f.Close()
	}
	return err == nil
}

func (img image) glob(pattern string) []string {
	matches, _ := fs.Glob(img, strings.TrimPrefix(pattern, "/")) // a bad pattern matches nothing
	for i := range matches {
		matches[i] = "/" + matches[i]
	}
	return matches
}

// origin returns the directory that a file is really in, links resolved.
func (img image) origin(file string) string {
	fd, err := img.resolve(file)
	if err != nil {
		return path.Dir(file)
	}
	defer unix.Close(fd)
	root, rootErr := os.Readlink(fdPath(img.fd))
	resolved, err := os.Readlink(fdPath(fd))
	if rootErr != nil || err != nil {
		return path.Dir(file)
	}
	return path.Dir(path.Join("/", strings.TrimPrefix(resolved, root)))
}

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
