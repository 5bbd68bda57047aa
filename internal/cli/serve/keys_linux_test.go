package serve

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/counter"
)

const (
	fewKeys, manyKeys = 2_000, 100_000
	keyCallers        = 64

	mostPeakMB    = 300
	mostPageRatio = 2
)

// BenchmarkManyKeys has a server answer one INCR for each key of a family. It reports the server's peak memory, and the
// time of a page of counters among few keys and among all.
func BenchmarkManyKeys(b *testing.B) {
	for name, flags := range map[string][]string{"plain": nil, "reserve": {"--counter-reserve", "1h"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				few := startServerProcess(b, startFamily(b, "fsync=off").URL(), flags...)
				many := startServerProcess(b, startFamily(b, "fsync=off").URL(), flags...)
				few.startKeys(b, fewKeys, keyCallers)
				took := many.startKeys(b, manyKeys, keyCallers)
				amongFew, amongMany := comparePages(b, few, many)
				peak := many.peakMB(b)

				b.ReportMetric(manyKeys/took.Seconds(), "keys/s")
				b.ReportMetric(peak, "peak-MB")
				b.ReportMetric(amongFew.Seconds()*1000, "ms/page-among-few")
				b.ReportMetric(amongMany.Seconds()*1000, "ms/page-among-many")
				if peak > mostPeakMB || amongMany > mostPageRatio*amongFew {
					b.Errorf("the peak is %.0f MB (target %d), and a page takes %v against %v (target %d times)",
						peak, mostPeakMB, amongMany, amongFew, mostPageRatio)
				}
			}
		})
	}
}

// BenchmarkNewKeys starts 200 keys at once, far from the store. None may fail, and the family must count each once.
func BenchmarkNewKeys(b *testing.B) {
	const keys = 200
	for b.Loop() {
		db := startFamily(b)
		url, _ := db.distantURL(b)
		took := startServerProcess(b, url).startKeys(b, keys, keys)
		b.ReportMetric(took.Seconds(), "s-to-start")

		all := noError(counter.List(b.Context(), db.store, ""))
		if family := all[0]; family.Keys != keys || len(all)-1 != keys {
			b.Errorf("the family counts %d of its %d keys, want %d", family.Keys, len(all)-1, keys)
		}
	}
}

func startFamily(b *testing.B, settings ...string) database {
	db := startDatabase(b, settings...)
	noError(counter.Define(b.Context(), db.store, "", "day:*", counter.Definition{Start: 1, TrustStore: true}))
	return db
}

// startKeys takes the first number of each key, and returns how long that took.
func (s serverProcess) startKeys(b *testing.B, keys, callers int) time.Duration {
	return sideBySide(b, callers, func(caller int) error {
		conn, replies := s.dialRedis(b)
		for key := caller; key < keys; key += callers {
			fmt.Fprintf(conn, "INCR day:merchant-%d\r\n", key)
			reply, err := replies.ReadString('\n')
			if err != nil {
				return err
			}
			if reply != ":1\r\n" {
				return fmt.Errorf("key %d gave %q", key, reply)
			}
		}
		return nil
	})
}

// comparePages returns the median time of each server's first page. The two take turns.
func comparePages(b *testing.B, first, second serverProcess) (time.Duration, time.Duration) {
	const rounds = 31
	var ofFirst, ofSecond []time.Duration
	for range rounds {
		ofFirst = append(ofFirst, first.timePage(b))
		ofSecond = append(ofSecond, second.timePage(b))
	}
	slices.Sort(ofFirst)
	slices.Sort(ofSecond)
	return ofFirst[rounds/2], ofSecond[rounds/2]
}

func (s serverProcess) timePage(b *testing.B) time.Duration {
	began := time.Now()
	page := noError(s.get("/v1/counters"))
	if strings.Count(page, `"name"`) != 1000 {
		b.Fatalf("the page is %.200s", page)
	}
	return time.Since(began)
}
