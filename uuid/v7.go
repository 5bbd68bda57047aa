package uuid

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/firnid/firn/internal/core/milli"
)

// NewV7 returns a UUID of version 7 that sorts after every other that NewV7
// and [FillV7] have made in this process. If the clock stands still or steps
// back, the IDs go on from the last one.
//
// After the millisecond come a 12-bit counter with a random start, and 62
// random bits. For at least the first 3,072 IDs of a millisecond, all 62 are
// drawn afresh. Beyond that the top 8 of them count on from their last random
// value, so that a burst neither waits nor runs ahead of the clock.
func NewV7() UUID { return process.next(milli.Mono()) }

// FillV7 fills ids, in rising order, as [NewV7] would, at less cost for each.
func FillV7(ids []UUID) { process.fill(ids, milli.Mono) }

var process generator

const (
	counterBits = 12 // the RFC's rand_a
	tailBits    = 62 // the RFC's rand_b
	// A millisecond's counter starts below 1<<startBits.
	startBits = 9
	// From this value of the counter on, only crowdedBits of the tail are fresh.
	// That makes room for about 130,000 more IDs, twice what crypto/rand can
	// supply in a millisecond.
	crowdedFrom = 1<<counterBits - 1<<startBits
	crowdedBits = 54
)

// position is the last ID that a generator made.
type position struct {
	unixMilli, counter, tail uint64
}

// advance moves to the next ID, given 64 random bits.
func (p *position) advance(now, random uint64) {
	switch {
	case now > p.unixMilli:
		p.begin(now, random)
	case p.counter < crowdedFrom:
		p.counter++
		p.tail = random >> (64 - tailBits)
	default:
		tail := (p.tail>>crowdedBits+1)<<crowdedBits | random>>(64-crowdedBits)
		p.counter += tail >> tailBits
		p.tail = tail & (1<<tailBits - 1)
		if p.counter == 1<<counterBits {
			p.begin(p.unixMilli+1, random)
		}
	}
}

func (p *position) begin(unixMilli, random uint64) {
	var start [2]byte
	rand.Read(start[:])
	counter := binary.LittleEndian.Uint16(start[:]) >> (16 - startBits)
	*p = position{unixMilli, uint64(counter), random >> (64 - tailBits)}
}

func (p *position) halves() (hi, lo uint64) {
	return p.unixMilli<<16 | 7<<counterBits | p.counter, variant | p.tail
}

type generator struct {
	mu     sync.Mutex
	clock  milli.Clock
	last   position
	random reserve
}

func (g *generator) next(mono time.Duration) (u UUID) {
	g.mu.Lock()
	now := g.now(mono)
	g.last.advance(now, g.random.take())
	hi, lo := g.last.halves()
	g.mu.Unlock()
	u.setHalves(hi, lo)
	return u
}

func (g *generator) fill(ids []UUID, readMono func() time.Duration) {
	var random [chunk * 8]byte
	for part := range slices.Chunk(ids, chunk) {
		rand.Read(random[:len(part)*8])
		mono := readMono()
		g.mu.Lock()
		now := g.now(mono)
		for i := range part {
			g.last.advance(now, binary.LittleEndian.Uint64(random[i*8:]))
			part[i].setHalves(g.last.halves())
		}
		g.mu.Unlock()
	}
}

func (g *generator) now(mono time.Duration) uint64 {
	resumed := g.clock.Resumed()
	now, turned := g.clock.Read(mono)
	if turned || resumed {
		g.random.drop()
	}
	return now
}

// reserve spreads the cost of a call to crypto/rand over a burst. It is dropped
// every millisecond, and its reads start at one ID's worth and double, so a
// process that is not in a burst holds nothing that a clone could repeat.
type reserve struct {
	bytes      [512]byte
	size, left int
}

func (r *reserve) drop() { r.size, r.left = 0, 0 }

func (r *reserve) take() uint64 {
	if r.left == 0 {
		r.size = min(max(2*r.size, 8), len(r.bytes))
		r.left = r.size
		rand.Read(r.bytes[:r.size])
	}
	r.left -= 8
	return binary.LittleEndian.Uint64(r.bytes[r.left:])
}
