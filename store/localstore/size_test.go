package localstore

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/firnid/firn/store"
)

// withKeys returns a store with the keys "c/0" and up, which it writes in one transaction.
func withKeys(tb testing.TB, keys, valueLen int) *Store {
	s := must(Open(tb.TempDir()))
	must(0, s.create())
	raw := must(json.Marshal(item{Version: "first", Value: strings.Repeat("v", valueLen)}))
	must(s.transact(tb.Context(), true, func(tx *bolt.Tx, _ *os.File) error {
		var total uint64
		for i := range keys {
			key := fmt.Append(nil, "c/", i)
			must(0, tx.Bucket(recordsBucket).Put(key, raw))
			total += checksum(key, raw)
		}
		return setTotal(tx, total)
	}))
	return s
}

func hasFinding(t *testing.T, s *Store, kind store.FindingKind) bool {
	return slices.ContainsFunc(must(s.Examine(t.Context())), func(f store.Finding) bool { return f.Kind == kind })
}

func TestDamageToALargeFileIsFound(t *testing.T) {
	t.Parallel()
	running := withKeys(t, 2000, 200)
	get := func(s *Store) error {
		_, err := s.Get(t.Context(), store.GetRequest{Key: "c/1"})
		return err
	}
	must(0, get(running))
	content := must(os.ReadFile(running.path))
	overwrite(t, running, bytes.Replace(content, []byte("vvvv"), []byte("vvvw"), 1))

	wantUnusable(t, get(must(Open(strings.TrimSuffix(running.path, fileName)))), "checksum")
	for range len(content) / checkPace {
		_ = get(running)
	}
	for range 2 {
		wantUnusable(t, get(running), "checksum")
	}
}

func TestFileFillsToItsStatedLimit(t *testing.T) {
	t.Parallel()
	if hasFinding(t, withKeys(t, 10, 200), store.FindingCapacity) {
		t.Error("Examine reports a small file as full")
	}
	s := withKeys(t, 3500, store.MaxValueLen)
	var err error
	for i := 0; err == nil && i < 500; i++ {
		_, err = s.Swap(t.Context(), store.SwapRequest{Key: fmt.Sprint("d/", i), Value: bytes.Repeat([]byte("v"), store.MaxValueLen)})
	}
	wantUnusable(t, err, "its limit is 64 MiB")
	if size := must(os.Stat(s.path)).Size(); size < maxFileSize-growthStep {
		t.Errorf("the file was full at %d bytes", size)
	}
	if !hasFinding(t, s, store.FindingCapacity) {
		t.Error("Examine does not report the full file")
	}
}

// BenchmarkManyKeys compares a read and a write among 10,000 keys with the same among 100, in turns.
func BenchmarkManyKeys(b *testing.B) {
	stores := []*Store{withKeys(b, 100, 200), withKeys(b, 10_000, 200)}
	var reads, writes [2]time.Duration
	for round := 0; b.Loop(); round++ {
		for i, s := range stores {
			key := fmt.Sprint("c/", round%100)
			began := time.Now()
			entry := must(s.Get(b.Context(), store.GetRequest{Key: key})).Entry
			read := time.Now()
			must(s.Swap(b.Context(), store.SwapRequest{Key: key, Version: entry.Version, Value: entry.Value}))
			reads[i] += read.Sub(began)
			writes[i] += time.Since(read)
		}
	}
	b.ReportMetric(float64(reads[1])/float64(reads[0]), "times-read")
	b.ReportMetric(float64(writes[1])/float64(writes[0]), "times-write")
	if ratio := float64(reads[1]+writes[1]) / float64(reads[0]+writes[0]); ratio > 2 {
		b.Errorf("a key costs %.1f times as much among 10,000 as among 100; the target is 2", ratio)
	}
}
