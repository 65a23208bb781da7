package charge

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"strings"
)

// What is read of one ELF file is bounded by these.
const (
	maxSegments = 128
	maxDynamic  = 512
	maxString   = 4096
)

// object is what the loader needs of an ELF file.
type object struct {
	// needed names its loader and libraries, and runpath where to seek them.
	needed, runpath []string
	// loaded is the offset at which its last segment ends.
	loaded uint64
}

// readObject reads a 64-bit ELF file by its segments, as the loader does.
// Package elf goes by sections, which a file may lack, and holds them whole in
// memory, however far they inflate.
func readObject(r io.ReaderAt) (o object, err error) {
	var header elf.Header64
	if err := readAt(r, 0, &header); err != nil {
		return o, err
	}
	if string(header.Ident[:4]) != elf.ELFMAG || elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || header.Phnum > maxSegments {
		return o, errors.New("not a 64-bit ELF file")
	}
	segments := make([]elf.Prog64, header.Phnum)
	if err := readAt(r, header.Phoff, segments); err != nil {
		return o, err
	}
	var dynamic []elf.Dyn64
	for _, s := range segments {
		switch elf.ProgType(s.Type) {
		case elf.PT_LOAD:
			o.loaded = max(o.loaded, s.Off+s.Filesz)
		case elf.PT_INTERP:
			o.needed = append(o.needed, stringAt(r, s.Off))
		case elf.PT_DYNAMIC:
			dynamic = make([]elf.Dyn64, min(s.Filesz/16, maxDynamic))
			if err := readAt(r, s.Off, dynamic); err != nil {
				return o, err
			}
		}
	}
	names := stringTable(segments, dynamic)
	for _, d := range dynamic {
		switch elf.DynTag(d.Tag) {
		case elf.DT_NEEDED:
			o.needed = append(o.needed, stringAt(r, names+d.Val))
		case elf.DT_RUNPATH, elf.DT_RPATH:
			o.runpath = strings.Split(stringAt(r, names+d.Val), ":")
		}
	}
	return o, nil
}

// stringTable returns the offset of the strings, which the file gives as an address.
func stringTable(segments []elf.Prog64, dynamic []elf.Dyn64) uint64 {
	for _, d := range dynamic {
		for _, s := range segments {
			if elf.DynTag(d.Tag) == elf.DT_STRTAB && elf.ProgType(s.Type) == elf.PT_LOAD && d.Val-s.Vaddr < s.Filesz {
				return s.Off + d.Val - s.Vaddr
			}
		}
	}
	return 0
}

func readAt(r io.ReaderAt, offset uint64, into any) error {
	return binary.Read(io.NewSectionReader(r, int64(offset), int64(binary.Size(into))), binary.NativeEndian, into)
}

func stringAt(r io.ReaderAt, offset uint64) string {
	var buf [maxString]byte
	n, _ := r.ReadAt(buf[:], int64(offset)) // a name that is cut short matches no file
	name, _, _ := bytes.Cut(buf[:n], []byte{0})
	return string(name)
}
