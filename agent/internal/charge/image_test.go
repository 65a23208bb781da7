package charge

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// files maps paths to contents, or to "-> target" for a link.
type files map[string]string

func (all files) write(t *testing.T) (root *os.File, img image) {
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o755)) // for the helper, whatever the umask
	for name, content := range all {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			check(t, os.Symlink(target, path))
		} else {
			check(t, os.WriteFile(path, []byte(content), 0o755))
		}
	}
	root, err := OpenRoot(dir)
	check(t, err)
	t.Cleanup(func() { root.Close() })
	return root, image{int(root.Fd())}
}

func TestPathsStayInsideTheImage(t *testing.T) {
	host, _ := files{"secret": "the host's"}.write(t)
	secret, up := host.Name()+"/secret", strings.Repeat("../", 20)
	_, img := files{
		secret:     "the image's",
		"absolute": "-> " + secret,
		"relative": "-> " + up + secret,
		"top":      "-> /",
		"above":    "-> " + up,
		"bin/app":  elfFile(1024, "$ORIGIN/"+up+host.Name(), "secret"),
		"bin/app2": elfFile(1024, "", secret, up+secret),
		"script":   "#!/" + up + secret + "\n",
	}.write(t)

	paths := []string{secret, "/absolute", "/relative", "/top" + secret, "/above" + secret, up + secret, "/" + up + secret}
	for _, found := range [][]string{
		img.glob("/top" + host.Name() + "/*"), img.glob("/above" + host.Name() + "/sec*"),
		img.libraries([]string{"/bin/app"}, nil), img.libraries([]string{"/bin/app2"}, nil),
		img.programs(Job{Args: []string{"/script"}}),
		img.programs(Job{Args: []string{"secret"}, Env: []string{"PATH=/above" + host.Name()}}),
		img.programs(Job{Args: []string{"./secret"}, Dir: up + host.Name()}),
	} {
		if paths = append(paths, found...); len(found) == 0 {
			t.Errorf("a search found nothing, after %q", paths)
		}
	}
	for _, path := range paths {
		f, _, err := img.openRegular(path)
		check(t, err)
		if got, err := io.ReadAll(f); string(got) != "the image's" {
			t.Errorf("%s holds %q, %v", path, got, err)
		}
		f.Close()
	}
}

func TestOnlyTheImagesRegularFilesAreOpened(t *testing.T) {
	root, img := files{"dir/file": "", "loop": "-> loop"}.write(t)
	check(t, unix.Mkfifo(root.Name()+"/pipe", 0o666)) // opening it would block
	for _, path := range []string{"/pipe", "/dir", "/loop", "/absent", "", "/dir/file\x00"} {
		if img.has(path) {
			t.Errorf("%q was opened", path)
		}
	}

	// A container has /proc mounted, whose links lead anywhere.
	top, err := OpenRoot("/")
	check(t, err)
	defer top.Close()
	for _, path := range []string{"/proc/self/exe", "/proc/self/root/bin/ls", "/proc/self/status"} {
		if _, err := os.Stat(path); err != nil || (image{int(top.Fd())}).has(path) {
			t.Errorf("%q was opened across a mount, or is absent: %v", path, err)
		}
	}
}
