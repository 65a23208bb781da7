// Package store keeps the agent's state in a bbolt file.
//
// Format 1 has four buckets:
//
//	meta      "format" → "1"
//	polypods  namespace/name → Record; the bucket's sequence is their number
//	steps     namespace/name/id → Step, for closed steps
//	closed    time of closing (Unix nanoseconds, big-endian) and key in steps → nothing
package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Retention is how long a closed step is remembered, at least.
const Retention = 24 * time.Hour

var (
	metaBucket     = []byte("meta")
	polypodsBucket = []byte("polypods")
	stepsBucket    = []byte("steps")
	closedBucket   = []byte("closed")
)

// Store is an open state file. A write is on disk when it returns.
type Store struct {
	db   *bolt.DB
	lock *os.File
}

// Close releases the file.
func (s *Store) Close() error { return errors.Join(s.db.Close(), s.lock.Close()) }

// Load returns every record.
func (s *Store) Load() (records []*Record, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		records, err = decodeAll[Record](tx, polypodsBucket)
		return err
	})
	return records, err
}

func decodeAll[T Record | Step](tx *bolt.Tx, bucket []byte) ([]*T, error) {
	var all []*T
	err := tx.Bucket(bucket).ForEach(func(key, value []byte) error {
		v, err := decode[T](value)
		if err != nil {
			return fmt.Errorf("%s %q: %w", bucket, key, err)
		}
		all = append(all, v)
		return nil
	})
	return all, err
}

// Save writes a record and, in the same transaction, a step that has just
// closed, if there is one.
func (s *Store) Save(r *Record, closed *Step) error {
	return s.update(func(tx *bolt.Tx) error {
		records, key := tx.Bucket(polypodsBucket), recordKey(r.Namespace, r.Name)
		if records.Get(key) == nil {
			if _, err := records.NextSequence(); err != nil {
				return err
			}
		}
		if err := put(records, key, r); err != nil || closed == nil {
			return err
		}
		if err := putClosed(tx, stepKey(r.Namespace, r.Name, closed.ID), closed); err != nil {
			return err
		}
		return expire(tx, closed.Closed.Add(-Retention))
	})
}

func putClosed(tx *bolt.Tx, key []byte, step *Step) error {
	steps, index := tx.Bucket(stepsBucket), tx.Bucket(closedBucket)
	// The expiry of an earlier step with this id would take the new one with it.
	if earlier, err := decode[Step](steps.Get(key)); err == nil {
		if err := index.Delete(append(timeKey(earlier.Closed), key...)); err != nil {
			return err
		}
	}
	return errors.Join(put(steps, key, step), index.Put(append(timeKey(step.Closed), key...), nil))
}

// Remove forgets a record. Its closed steps stay until they expire.
func (s *Store) Remove(namespace, name string) error {
	return s.update(func(tx *bolt.Tx) error {
		records, key := tx.Bucket(polypodsBucket), recordKey(namespace, name)
		if records.Get(key) == nil {
			return nil
		}
		return errors.Join(records.Delete(key), records.SetSequence(records.Sequence()-1))
	})
}

// ClosedStep returns a closed step, or nil if none has that id.
func (s *Store) ClosedStep(namespace, name, id string) (step *Step, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		if value := tx.Bucket(stepsBucket).Get(stepKey(namespace, name, id)); value != nil {
			step, err = decode[Step](value)
		}
		return err
	})
	return step, err
}

func (s *Store) update(change func(*bolt.Tx) error) error {
	if err := s.db.Update(change); err != nil {
		return fmt.Errorf("write %s: %w", s.db.Path(), err)
	}
	return nil
}

func put[T Record | Step](bucket *bolt.Bucket, key []byte, v *T) error {
	value, err := encode(v)
	if err != nil {
		return err
	}
	return bucket.Put(key, value)
}

// expire drops a few steps that closed before cutoff. Dropping more than one
// for each that is added keeps up, and keeps every write short.
func expire(tx *bolt.Tx, cutoff time.Time) error {
	index := tx.Bucket(closedBucket)
	for range 16 {
		oldest, _ := index.Cursor().First()
		if oldest == nil || bytes.Compare(oldest, timeKey(cutoff)) >= 0 {
			return nil
		}
		if err := errors.Join(tx.Bucket(stepsBucket).Delete(oldest[8:]), index.Delete(oldest)); err != nil {
			return err
		}
	}
	return nil
}

func recordKey(namespace, name string) []byte   { return []byte(namespace + "/" + name) }
func stepKey(namespace, name, id string) []byte { return []byte(namespace + "/" + name + "/" + id) }

func timeKey(t time.Time) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(max(0, t.UnixNano())))
}
