package uuid

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"sync"
	"testing"
	"time"
)

func TestRFCVectors(t *testing.T) {
	raw, _ := hex.DecodeString("919108F752D133205BACF847DB4148A8")
	v4 := UUID(raw)
	if v4.stamp(4); v4.String() != "919108f7-52d1-4320-9bac-f847db4148a8" {
		t.Errorf("version 4: %v", v4)
	}
	var ordered UUID
	ordered.setHalves((&position{1645557742000, 0xCC3, 0x18C4DC0C0C07398F}).halves())
	raw, _ = hex.DecodeString("0CC318C4DC0C0C07398F")
	if unordered := unorderedV7(1645557742000, raw); ordered.String() != sample || unordered != ordered {
		t.Errorf("version 7: %v and %v", ordered, unordered)
	}
}

func oneByOne(next func() UUID) func([]UUID) {
	return func(ids []UUID) {
		for i := range ids {
			ids[i] = next()
		}
	}
}

func bit(u UUID, i int) bool { return u[15-i/8]>>(i%8)&1 == 1 }

// checkFresh demands that each of the bits differs between neighbours about half
// of the time. The tolerance is more than ten standard deviations.
func checkFresh(t *testing.T, ids []UUID, bits func(int) bool) {
	t.Helper()
	for b := range 128 {
		if !bits(b) {
			continue
		}
		flips := 0
		for i := range ids[1:] {
			if bit(ids[i], b) != bit(ids[i+1], b) {
				flips++
			}
		}
		if flips < len(ids)*4/10 || flips > len(ids)*6/10 {
			t.Errorf("bit %d changed %d times in %d IDs", b, flips, len(ids))
		}
	}
}

func TestEveryKindHasItsVersionTimeAndRandomBits(t *testing.T) {
	v4 := func(b int) bool { return b < 62 || b >= 64 && b < 76 || b >= 80 }
	unordered := func(b int) bool { return v4(b) && b < 80 }
	ordered := func(b int) bool { return b < 62 }
	var single, batch generator
	for name, c := range map[string]struct {
		fill    func([]UUID)
		version int
		fresh   func(int) bool
	}{
		"NewV4":           {oneByOne(NewV4), 4, v4},
		"FillV4":          {FillV4, 4, v4},
		"NewV7Unordered":  {oneByOne(NewV7Unordered), 7, unordered},
		"FillV7Unordered": {FillV7Unordered, 7, unordered},
		"NewV7":           {oneByOne(func() UUID { return single.next(ticking()) }), 7, ordered},
		"FillV7":          {func(ids []UUID) { batch.fill(ids, ticking) }, 7, ordered},
	} {
		t.Run(name, func(t *testing.T) {
			c.fill(nil)
			ids := make([]UUID, 3072)
			before := time.Now().Truncate(time.Millisecond)
			c.fill(ids)
			after := time.Now()
			for _, u := range ids {
				if at, ok := u.Time(); u.Version() != c.version || ok && (at.Before(before) || at.After(after)) {
					t.Fatalf("%v has version %d and time %v, made from %v to %v", u, u.Version(), at, before, after)
				}
			}
			checkFresh(t, ids, c.fresh)
		})
	}
}

var started = time.Now()

func ticking() time.Duration { return time.Since(started) }

func checkRising(t *testing.T, ids []UUID) {
	t.Helper()
	for i := range ids[1:] {
		if ids[i].Compare(ids[i+1]) >= 0 || ids[i].Version() != 7 {
			t.Fatalf("ID %d is %v, and the next %v", i, ids[i], ids[i+1])
		}
	}
}

func unixMilli(u UUID) int64 { return int64(binary.BigEndian.Uint64(u[:]) >> 16) }

func TestAFrozenClockKeepsOrderAndTime(t *testing.T) {
	var g generator
	g.clock.Wall = func() time.Time { return time.UnixMilli(5000) }
	ids := make([]UUID, 300_000)
	g.fill(ids, func() time.Duration { return 0 })
	checkRising(t, ids)
	checkFresh(t, ids[:3072], func(b int) bool { return b < tailBits })
	checkFresh(t, ids[10_000:14_000], func(b int) bool { return b < crowdedBits })
	if burst, last := unixMilli(ids[130_000]), unixMilli(ids[len(ids)-1]); burst != 5000 || last != 5002 {
		t.Errorf("ID 130,000 is at %d and the last at %d; want 5000 and 5002", burst, last)
	}
}

func TestAStepBackKeepsOrderAndTheClockIsFollowedAgain(t *testing.T) {
	var (
		g    generator
		wall int64
		ids  []UUID
	)
	g.clock.Wall = func() time.Time { return time.UnixMilli(wall) }
	for i, step := range []struct{ wall, want int64 }{{-7, 0}, {9000, 9000}, {4000, 9000}, {-7, 9000}, {9000, 9000}, {9001, 9001}} {
		wall = step.wall
		for range 2000 {
			ids = append(ids, g.next(time.Duration(i)*time.Second))
		}
		if got := unixMilli(ids[len(ids)-1]); got != step.want {
			t.Errorf("with the clock at %d the ID is at %d, want %d", wall, got, step.want)
		}
	}
	checkRising(t, ids)
}

func TestAClonedGeneratorRepeatsNothingAfterAMillisecond(t *testing.T) {
	var g generator
	g.clock.Wall = func() time.Time { return time.UnixMilli(5000) }
	if g.next(0); g.random.left != 0 {
		t.Errorf("one ID left %d random bytes in hand", g.random.left)
	}
	for range 100 {
		g.next(0)
	}
	clone := generator{clock: g.clock, last: g.last, random: g.random}
	if a, b := g.next(time.Millisecond), clone.next(time.Millisecond); a == b {
		t.Errorf("both made %v", a)
	}
}

func TestAResumedGeneratorRepeatsNothingInTheSameMillisecond(t *testing.T) {
	var g generator
	g.clock.Wall = func() time.Time { return time.UnixMilli(5000) }
	for range 100 {
		g.next(0)
	}
	clone := generator{clock: g.clock, last: g.last, random: g.random}
	clone.clock.Resumes--
	if a, b := g.next(0), clone.next(0); a == b {
		t.Errorf("both made %v", a)
	}
}

func TestConcurrentCallersGetDistinctRisingIDs(t *testing.T) {
	const callers, each = 8, 5000
	all := make([]UUID, callers*each)
	var wg sync.WaitGroup
	for ids := range slices.Chunk(all, each) {
		wg.Go(func() {
			for part := range slices.Chunk(ids, 500) {
				oneByOne(NewV7)(part[:200])
				FillV7(part[200:])
			}
		})
	}
	wg.Wait()
	for ids := range slices.Chunk(all, each) {
		checkRising(t, ids)
	}
	slices.SortFunc(all, UUID.Compare)
	checkRising(t, all)
}

func TestNothingAllocates(t *testing.T) {
	if testing.AllocsPerRun(1, func() { rand.Read(make([]byte, 16)) }) > 0 {
		t.Skip("crypto/rand itself allocates in this build, as it does under the race detector")
	}
	ids, text := make([]UUID, 300), make([]byte, 0, textLen)
	allocs := testing.AllocsPerRun(20, func() {
		ids[0], ids[1], ids[2] = NewV7(), NewV4(), NewV7Unordered()
		FillV7(ids)
		FillV4(ids)
		FillV7Unordered(ids)
		text, _ = ids[0].AppendText(text[:0])
		_ = ids[1].UnmarshalText(text)
		ids[2], _ = Parse(sample)
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
