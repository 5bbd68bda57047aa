package localstore

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"iter"
	"os"
	"strconv"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/firnid/firn/store"
)

// The file has two buckets. "records" maps each key to an item in JSON.
// "meta" holds the format and a checksum of all records, since bbolt has none
// and a changed digit or a vanished key could repeat IDs.
var (
	recordsBucket, metaBucket = []byte("records"), []byte("meta")
	formatKey, checksumKey    = []byte("format"), []byte("checksum")
)

const format = "1"

type item struct {
	Version store.Version `json:"version"`
	// The lease runs between these two readings of the host's uptime, so no
	// step of the wall clock moves it. After a reboot it can seem to run once
	// more, which delays a claim by one TTL at worst.
	HeldFrom  time.Duration `json:"held_from_ns,omitempty"`
	HeldUntil time.Duration `json:"held_until_ns,omitempty"`
	Value     string        `json:"value"`
}

func decode(raw []byte) (it item, err error) {
	if json.Unmarshal(raw, &it) != nil || it.Version == "" {
		return it, damage("a record cannot be read")
	}
	return it, nil
}

// checksum is one record's share of the total, which is their sum.
func checksum(key, raw []byte) uint64 {
	return 1<<32 | uint64(crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, raw))
}

func initialize(tx *bolt.Tx) error {
	if _, err := tx.CreateBucket(recordsBucket); err != nil {
		return err
	}
	meta, err := tx.CreateBucket(metaBucket)
	if err != nil {
		return err
	}
	if err := meta.Put(formatKey, []byte(format)); err != nil {
		return err
	}
	return setTotal(tx, 0)
}

func setTotal(tx *bolt.Tx, total uint64) error {
	return tx.Bucket(metaBucket).Put(checksumKey, strconv.AppendUint(nil, total, 16))
}

// contents returns the records and the checksum that they should have.
func (s *Store) contents(tx *bolt.Tx) (*bolt.Bucket, uint64, error) {
	records, meta := tx.Bucket(recordsBucket), tx.Bucket(metaBucket)
	if meta != nil {
		if got := meta.Get(formatKey); got != nil && string(got) != format {
			return nil, 0, fmt.Errorf("%w: local store %s has format %.16q, and this version of Firn reads only format %s", store.ErrUnusable, s.path, got, format)
		}
	}
	if records == nil || meta == nil || meta.Get(formatKey) == nil {
		return nil, 0, damage("it does not hold Firn's buckets")
	}
	total, err := strconv.ParseUint(string(meta.Get(checksumKey)), 16, 64)
	if err != nil {
		return nil, 0, damage("its checksum cannot be read")
	}
	return records, total, nil
}

// checkPace is how many bytes of the file each call pays to have checked. A
// smaller file is checked whole at every call, and a larger one at the first
// call and then once enough have passed, so that a call's cost does not grow with it.
const checkPace = 96 << 10

// view runs read on the records, unless the file is absent, and returns the lineage.
func (s *Store) view(ctx context.Context, read func(*bolt.Bucket) error) (string, error) {
	if exists, err := s.exists(); !exists {
		return "", err
	}
	return s.transact(ctx, false, func(tx *bolt.Tx, file *os.File) error {
		meta, err := verifyHeader(file, tx.DB().Info().PageSize, tx.Size())
		if err != nil {
			return err
		}
		if s.unpaid -= checkPace; s.unpaid <= 0 {
			if err := s.verify(tx, file, meta); err != nil {
				return err
			}
			s.unpaid = tx.Size()
		}
		records, _, err := s.contents(tx)
		if err != nil {
			return err
		}
		return read(records)
	})
}

// verify checks every page and every record.
func (s *Store) verify(tx *bolt.Tx, file *os.File, meta []byte) error {
	if err := verifyPages(file, meta, tx.DB().Info().PageSize, tx.Size()); err != nil {
		return err
	}
	records, total, err := s.contents(tx)
	if err != nil {
		return err
	}
	err = records.ForEach(func(key, raw []byte) error {
		total -= checksum(key, raw)
		return nil
	})
	if err == nil && total != 0 {
		return damage("its records do not match their checksum")
	}
	return err
}

// entry decodes a record. raw is nil for an absent key.
func (s *Store) entry(key string, raw []byte) (store.Entry, error) {
	if raw == nil {
		return store.Entry{Key: key}, nil
	}
	it, err := decode(raw)
	now := s.uptime()
	held := it.HeldFrom <= now && now < it.HeldUntil
	return store.Entry{Key: key, Value: []byte(it.Value), Version: it.Version, Held: held}, err
}

func (s *Store) get(ctx context.Context, key string) (res store.GetResult, err error) {
	res = store.GetResult{Entry: store.Entry{Key: key}, Local: true, Empty: true}
	res.Lineage, err = s.view(ctx, func(records *bolt.Bucket) (err error) {
		first, _ := records.Cursor().First()
		res.Empty = first == nil
		res.Entry, err = s.entry(key, records.Get([]byte(key)))
		return err
	})
	return res, err
}

// children yields each name directly below a prefix with its record, and each
// name that has keys below it with nil. It starts above the key after, and does
// not visit the deeper keys.
func children(records *bolt.Bucket, prefix, after string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		cursor := records.Cursor()
		key, raw := cursor.Seek([]byte(max(prefix, after+"\x00")))
		for key != nil && bytes.HasPrefix(key, []byte(prefix)) {
			name, _, deeper := strings.Cut(string(key[len(prefix):]), "/")
			if deeper {
				raw = nil
			}
			if !yield(name, raw) {
				return
			}
			if deeper {
				key, raw = cursor.Seek([]byte(prefix + name + "0")) // '0' follows the slash.
			} else {
				key, raw = cursor.Next()
			}
		}
	}
}

// write replaces the key's item if that still has the given version, and
// returns the lineage.
func (s *Store) write(ctx context.Context, key string, version store.Version, next item, ttl time.Duration) (string, error) {
	if err := s.create(); err != nil {
		return "", err
	}
	return s.transact(ctx, true, func(tx *bolt.Tx, _ *os.File) error {
		records, total, err := s.contents(tx)
		if err != nil {
			return err
		}
		var old item
		if raw := records.Get([]byte(key)); raw != nil {
			if old, err = decode(raw); err != nil {
				return err
			}
			total -= checksum([]byte(key), raw)
		}
		if old.Version != version {
			return store.ErrConflict
		}
		if ttl > 0 {
			next.HeldFrom = s.uptime()
			next.HeldUntil = next.HeldFrom + uptimeStep + min(ttl, 1<<63-1-next.HeldFrom-uptimeStep)
		}
		raw, err := json.Marshal(next)
		if err != nil {
			return err
		}
		if err := records.Put([]byte(key), raw); err != nil {
			return err
		}
		return setTotal(tx, total+checksum([]byte(key), raw))
	})
}
