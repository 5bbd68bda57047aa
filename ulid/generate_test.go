package ulid

import (
	"crypto/rand"
	"slices"
	"sync"
	"testing"
	"time"
)

// standingAt returns a generator whose last ID is text, with the clock frozen there.
func standingAt(t *testing.T, text string) *generator {
	u := mustParse(t, text)
	g := new(generator)
	g.clock.Wall = u.Time
	g.last.hi, g.last.lo = u.halves()
	return g
}

func checkRising(t *testing.T, ids []ULID) {
	t.Helper()
	for i := range ids[1:] {
		if ids[i].Compare(ids[i+1]) >= 0 {
			t.Fatalf("ID %d is %v, and the next %v", i, ids[i], ids[i+1])
		}
	}
}

func frozen() time.Duration { return 0 }

func TestAMillisecondCountsUpByOne(t *testing.T) {
	for last, want := range map[string]string{
		"01BX5ZZKBKACTAV9WEVGEMMVRZ": "01BX5ZZKBKACTAV9WEVGEMMVS0",
		"01BX5ZZKBK000FZZZZZZZZZZZZ": "01BX5ZZKBK000G000000000000",
	} {
		if got := standingAt(t, last).next(time.Hour); got.String() != want {
			t.Errorf("after %s came %v, want %s", last, got, want)
		}
	}
}

func TestAUsedUpMillisecondPassesToTheNext(t *testing.T) {
	ids := make([]ULID, 3)
	standingAt(t, "01BX5ZZKBKZZZZZZZZZZZZZZZY").fill(ids, frozen)
	next := ids[1].String()
	if ids[0].String() != "01BX5ZZKBKZZZZZZZZZZZZZZZZ" || next[:10] != "01BX5ZZKBM" || next[10:] == "0000000000000000" {
		t.Errorf("got %v", ids)
	}
	checkRising(t, ids)
}

func TestEachMillisecondStartsWith80RandomBits(t *testing.T) {
	var g generator
	wall := time.UnixMilli(5000)
	g.clock.Wall = func() time.Time { return wall }
	const n = 3000
	var ones [80]int
	for i := range n {
		wall = wall.Add(time.Millisecond)
		u := g.next(time.Duration(i) * time.Millisecond)
		if !u.Time().Equal(wall) {
			t.Fatalf("time %v, want %v", u.Time(), wall)
		}
		for b := range ones {
			ones[b] += int(u[15-b/8] >> (b % 8) & 1)
		}
	}
	for b, count := range ones {
		if count < n*4/10 || count > n*6/10 { // over ten standard deviations
			t.Errorf("bit %d was set in %d of %d", b, count, n)
		}
	}
}

func TestAClockBehindKeepsOrderAndClonesApart(t *testing.T) {
	for name, wall := range map[string]int64{"stepped back": 1000, "before 1970": -7} {
		var g generator
		g.clock.Wall = func() time.Time { return time.UnixMilli(5000) }
		ids := []ULID{g.next(0)}
		g.clock.Wall = func() time.Time { return time.UnixMilli(wall) }
		for i := range 100 {
			mono := time.Duration(i+1) * 3 * time.Millisecond
			clone := generator{clock: g.clock, last: g.last}
			u := g.next(mono)
			if clone.next(mono) == u || u.Time().UnixMilli() > 5001 {
				t.Fatalf("%s: a clone repeated %v, or its time %v has run ahead", name, u, u.Time())
			}
			ids = append(ids, u, g.next(mono))
		}
		checkRising(t, ids)
	}
}

func TestAResumedGeneratorRepeatsNothingInTheSameMillisecond(t *testing.T) {
	g := standingAt(t, "01BX5ZZKBKACTAV9WEVGEMMVRZ")
	last := g.next(0)
	clone := generator{clock: g.clock, last: g.last}
	clone.clock.Resumes--
	if a, b := g.next(0), clone.next(0); a == b || b.Compare(last) <= 0 {
		t.Errorf("after %v they made %v and %v", last, a, b)
	}
}

func TestConcurrentCallersGetDistinctRisingIDsOfThePresent(t *testing.T) {
	const callers, each = 8, 6000
	all := make([]ULID, callers*each)
	before := time.Now().Truncate(time.Millisecond)
	var wg sync.WaitGroup
	for ids := range slices.Chunk(all, each) {
		wg.Go(func() {
			for part := range slices.Chunk(ids, 2000) {
				for i := range 500 {
					part[i] = New()
				}
				Fill(nil)
				Fill(part[500:])
			}
		})
	}
	wg.Wait()
	for ids := range slices.Chunk(all, each) {
		checkRising(t, ids)
	}
	slices.SortFunc(all, ULID.Compare)
	checkRising(t, all)
	if first, last := all[0].Time(), all[len(all)-1].Time(); first.Before(before) || last.After(time.Now()) {
		t.Errorf("times from %v to %v, after a start at %v", first, last, before)
	}
}

func TestNothingAllocates(t *testing.T) {
	if testing.AllocsPerRun(1, func() { rand.Read(make([]byte, 16)) }) > 0 {
		t.Skip("crypto/rand itself allocates in this build, as it does under the race detector")
	}
	ids, text := make([]ULID, 300), make([]byte, 0, textLen)
	allocs := testing.AllocsPerRun(20, func() {
		Fill(ids)
		text, _ = New().AppendText(text[:0])
		_ = ids[1].UnmarshalText(text)
		ids[2], _ = Parse(sample)
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
