package pagemap

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTouch(t *testing.T) {
	path := t.TempDir() + "/page"
	if err := os.WriteFile(path, []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, isFirst := range []bool{true, false} {
		page, err := unix.Mmap(int(file.Fd()), 0, os.Getpagesize(), unix.PROT_READ, unix.MAP_SHARED)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = unix.Munmap(page) })
		if e, err := Touch(page); err != nil || !e.Present() || !e.File() || e.Exclusive() != isFirst {
			t.Errorf("the file's first mapping: %v; its entry is %#x, %v", isFirst, e, err)
		}
	}
}
