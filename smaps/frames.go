package smaps

import "math/bits"

// blockSize is how many neighbouring frames are counted together, a bit each.
// The kernel tends to give a file neighbouring frames, so gigabytes of shared
// pages take little memory to count.
const blockSize = 64

// tally counts the members that map each frame: none, one, or more.
type tally struct {
	index  map[uint64]int32 // of blocks, by number
	blocks []block
}

type block struct {
	number      uint64
	once, twice uint64
	// Members come in order, so the frames of the last are enough to count
	// each member once.
	last   uint64
	member int32
}

// add notes that a member maps some frames of a block. It returns the block's
// position, and those of the frames that are new to the member.
func (t *tally) add(member int32, number, frames uint64) (int32, uint64) {
	i, ok := t.index[number]
	if !ok {
		i = int32(len(t.blocks))
		t.index[number], t.blocks = i, append(t.blocks, block{number: number})
	}
	b := &t.blocks[i]
	if b.member != member {
		b.member, b.last = member, 0
	}
	frames &^= b.last
	b.twice |= b.once & frames
	b.once |= frames
	b.last |= frames
	return i, frames
}

func bytesIn(frames uint64) int64 { return int64(bits.OnesCount64(frames)) * pageSize }

// pageSet is a set of frames, or of pages in a file.
type pageSet map[uint64]uint64

func (s pageSet) add(page uint64) { s[page/blockSize] |= 1 << (page % blockSize) }

func (s pageSet) merge(other pageSet) {
	for number, pages := range other {
		s[number] |= pages
	}
}

func (s pageSet) bytes() (total int64) {
	for _, pages := range s {
		total += bytesIn(pages)
	}
	return total
}
