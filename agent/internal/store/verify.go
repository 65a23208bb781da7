package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"runtime/debug"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
)

// errNewer marks a file that is sound but not for this release.
var errNewer = errors.New("it was written by a newer agent; run that release again")

// verify reads the whole file without opening it for writing.
func verify(path string) (err error) {
	// bbolt trusts its pages: a bad one is a panic, or a fault in its mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.New("the file is empty")
	}
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: time.Second})
	if err != nil {
		return err
	}
	defer db.Close()
	if err := verifyMetaPages(path, db.Info().PageSize); err != nil {
		return err
	}
	return db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return errors.New("the file is cut short")
		}
		return verifyContents(tx)
	})
}

func verifyContents(tx *bolt.Tx) error {
	if tx.Bucket(metaBucket) == nil {
		return errors.New("it has no format version")
	}
	switch found, err := strconv.Atoi(string(tx.Bucket(metaBucket).Get(formatKey))); {
	case err != nil || found < 1:
		return errors.New("its format version is unreadable")
	case found > format:
		return fmt.Errorf("it has format %d and this agent reads up to %d: %w", found, format, errNewer)
	}
	for _, name := range [][]byte{polypodsBucket, stepsBucket, closedBucket} {
		if tx.Bucket(name) == nil {
			return fmt.Errorf("bucket %s is missing", name)
		}
	}
	if err := cmp.Or(verifyRecords(tx), verifySteps(tx)); err != nil {
		return err
	}
	return verifyPages(tx)
}

// verifyPages checks which pages are in use, as the next write will trust that.
func verifyPages(tx *bolt.Tx) (err error) {
	// Check would count up to a page's length, however absurd.
	pages := int(tx.Size()) / tx.DB().Info().PageSize
	for id := 0; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type != "free" {
			if id += page.OverflowCount; id >= pages {
				return fmt.Errorf("page %d runs past the end", page.ID)
			}
		}
	}
	for problem := range tx.Check() {
		err = cmp.Or(err, problem)
	}
	return err
}

// verifyMetaPages checks the checksums of the file's first two pages. bbolt
// passes over a bad one in silence, and the last write may go with it.
func verifyMetaPages(path string, pageSize int) error {
	const header, summed = 16, 56
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	meta := make([]byte, summed+8)
	for page := range 2 {
		if _, err := f.ReadAt(meta, int64(page*pageSize+header)); err != nil {
			return err
		}
		sum := fnv.New64a()
		sum.Write(meta[:summed])
		if sum.Sum64() != binary.NativeEndian.Uint64(meta[summed:]) {
			return fmt.Errorf("meta page %d has a wrong checksum", page)
		}
	}
	return nil
}

func verifyRecords(tx *bolt.Tx) error {
	records, err := decodeAll[Record](tx, polypodsBucket)
	if err != nil {
		return err
	}
	bucket := tx.Bucket(polypodsBucket)
	if uint64(len(records)) != bucket.Sequence() {
		return fmt.Errorf("it has %d of its %d PolyPods", len(records), bucket.Sequence())
	}
	for _, r := range records {
		if bucket.Get(recordKey(r.Namespace, r.Name)) == nil {
			return fmt.Errorf("PolyPod %s/%s is under another name", r.Namespace, r.Name)
		}
	}
	return nil
}

// verifySteps checks that each closed step has its entry in the index, and no
// entry lacks its step.
func verifySteps(tx *bolt.Tx) error {
	steps, unmatched := tx.Bucket(stepsBucket), 0
	err := steps.ForEach(func(_, _ []byte) error {
		unmatched++
		return nil
	})
	err = cmp.Or(err, tx.Bucket(closedBucket).ForEach(func(key, _ []byte) error {
		unmatched--
		step, err := decode[Step](steps.Get(key[min(8, len(key)):]))
		if err != nil || !bytes.HasPrefix(key, timeKey(step.Closed)) {
			return fmt.Errorf("closed step %q is unreadable", key)
		}
		return nil
	}))
	if err == nil && unmatched != 0 {
		return errors.New("its closed steps do not match their index")
	}
	return err
}
