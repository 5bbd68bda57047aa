package ulid

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/firnid/firn/internal/core/milli"
)

// New returns a ULID that sorts after every other that this process has made.
// If the clock stands still or steps back, the IDs go on from the last one. If
// a millisecond is used up, they go on in the next.
func New() ULID { return process.next(milli.Mono()) }

// Fill fills ids, in rising order, as [New] would, at less cost for each.
func Fill(ids []ULID) { process.fill(ids, milli.Mono) }

var process generator

// chunk is how many IDs of a batch share one read of the clock.
const chunk = 1024

// position is the last ID that a generator made.
type position struct{ hi, lo uint64 }

func (p position) unixMilli() uint64 { return p.hi >> 16 }

// begin returns a random position in a millisecond.
func begin(unixMilli uint64) position {
	var random [10]byte
	rand.Read(random[:])
	hi := unixMilli<<16 | uint64(binary.LittleEndian.Uint16(random[8:]))
	return position{hi, binary.LittleEndian.Uint64(random[:])}
}

// add returns the position n further on.
func (p position) add(n uint64) position {
	if p.lo += n; p.lo < n {
		return p.carry()
	}
	return p
}

func (p position) carry() position {
	if p.hi++; p.hi&0xffff == 0 {
		return begin(p.unixMilli())
	}
	return p
}

type generator struct {
	mu    sync.Mutex
	clock milli.Clock
	last  position
}

func (g *generator) next(mono time.Duration) (u ULID) {
	g.mu.Lock()
	p := g.following(mono)
	g.last = p
	g.mu.Unlock()
	u.setHalves(p.hi, p.lo)
	return u
}

func (g *generator) fill(ids []ULID, readMono func() time.Duration) {
	for part := range slices.Chunk(ids, chunk) {
		mono := readMono()
		g.mu.Lock()
		p := g.following(mono)
		part[0].setHalves(p.hi, p.lo)
		for i := 1; i < len(part); i++ {
			p = p.add(1)
			part[i].setHalves(p.hi, p.lo)
		}
		g.last = p
		g.mu.Unlock()
	}
}

// following returns the ID that comes after the last.
func (g *generator) following(mono time.Duration) position {
	resumed := g.clock.Resumed()
	now, turned := g.clock.Read(mono)
	switch {
	case now > g.last.unixMilli() || g.last == position{}:
		return begin(now)
	case resumed, turned && now < g.last.unixMilli():
		// Counting on by one would repeat another copy of this process, so leap. A clock
		// that is behind would give a copy that shows no sign a long time to do so.
		return g.last.add(begin(0).lo | 1)
	}
	return g.last.add(1)
}
