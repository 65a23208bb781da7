package charge

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"slices"
	"testing"
)

// elfFile returns an ELF file with no sections, one segment of size bytes, and
// as much again that is never loaded.
func elfFile(size int, runpath string, needed ...string) string {
	const address, dynamicAt, namesAt = 0x400000, 256, 512
	names := []byte{0}
	dynamic := []elf.Dyn64{{Tag: int64(elf.DT_STRTAB), Val: address + namesAt}}
	add := func(tag elf.DynTag, name string) {
		dynamic, names = append(dynamic, elf.Dyn64{Tag: int64(tag), Val: uint64(len(names))}), append(names, name+"\x00"...)
	}
	for _, name := range needed {
		add(elf.DT_NEEDED, name)
	}
	add(elf.DT_RUNPATH, runpath)

	file := make([]byte, 2*size)
	put := func(at int, value any) {
		if _, err := binary.Encode(file[at:], binary.NativeEndian, value); err != nil {
			panic(err)
		}
	}
	put(0, elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64)}, Phoff: 64, Phnum: 2})
	put(64, []elf.Prog64{
		{Type: uint32(elf.PT_LOAD), Vaddr: address, Filesz: uint64(size)},
		{Type: uint32(elf.PT_DYNAMIC), Off: dynamicAt, Filesz: uint64(16 * len(dynamic))},
	})
	put(dynamicAt, dynamic)
	put(namesAt, names)
	return string(file)
}

func TestReadObjectAgreesWithPackageELF(t *testing.T) {
	f, err := os.Open("/bin/ls")
	check(t, err)
	defer f.Close()
	twin, err := elf.NewFile(f)
	check(t, err)
	want, err := twin.ImportedLibraries()
	check(t, err)
	loader, err := twin.Section(".interp").Data()
	check(t, err)
	want = append([]string{string(bytes.TrimRight(loader, "\x00"))}, want...)
	if got, err := readObject(f); err != nil || !slices.Equal(got.needed, want) {
		t.Errorf("got %q, %v; want %q", got.needed, err, want)
	}
}

func FuzzReadObject(f *testing.F) {
	f.Add([]byte(elfFile(1024, "$ORIGIN/../lib", "liba.so", "libb.so")))
	f.Add([]byte(elfFile(1024, "")[:300]))
	f.Add([]byte("#!/bin/sh\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		o, _ := readObject(bytes.NewReader(data))
		for _, name := range o.needed {
			if !bytes.Contains(data, []byte(name)) || len(o.needed) > maxSegments+maxDynamic {
				t.Errorf("it found %q among %d names", name, len(o.needed))
			}
		}
		if size := mappable(bytes.NewReader(data), int64(len(data))); size < 0 || size >= int64(len(data))+pageSize {
			t.Errorf("it would load %d of %d bytes", size, len(data))
		}
	})
}
