package audit

import "math/bits"

// entry is one ID and its place. Entries sort by ID alone, and stably.
type entry struct {
	hi, lo uint64
	place  uint64 // from high bits to low: source, line, ulidBit
}

const (
	ulidBit  = 1
	nextLine = 2
)

func (p Place) valid() bool {
	return uint(p.Source) < MaxSources && uint64(p.Line) <= MaxLine
}

func (p Place) pack() uint64 { return (uint64(p.Source)<<lineBits | uint64(p.Line)) << 1 }

func unpack(place uint64) Place {
	return Place{Source: int(place >> 1 >> lineBits), Line: int64(place >> 1 & MaxLine)}
}

func (e *entry) less(other *entry) bool {
	return e.hi < other.hi || e.hi == other.hi && e.lo < other.lo
}

// digitBits gives a radix sort as many buckets as stay in the processor's cache.
const digitBits = 8

// sortEntries is a stable radix sort, most significant digit first. It takes
// each digit from where the IDs begin to differ, so a shared timestamp costs
// nothing. Scratch is at least as long as entries.
func sortEntries(entries, scratch []entry) {
	if len(entries) <= 24 {
		insertionSort(entries)
		return
	}
	var hiDiff, loDiff uint64
	sorted, prev := true, &entries[0]
	for i := range entries {
		e := &entries[i]
		hiDiff |= e.hi ^ prev.hi
		loDiff |= e.lo ^ prev.lo
		sorted = sorted && !e.less(prev)
		prev = e
	}
	if sorted {
		return
	}
	// Only one half gives the digit; the mask hides the other.
	hiMask, diff := ^uint64(0), hiDiff
	if hiDiff == 0 {
		hiMask, diff = 0, loDiff
	}
	shift := uint(max(bits.Len64(diff)-digitBits, 0)) & 63
	digit := func(e *entry) uint8 { return uint8((e.hi&hiMask | e.lo&^hiMask) >> shift) }

	var next [1 << digitBits]int
	for i := range entries {
		next[digit(&entries[i])]++
	}
	start := 0
	for d, n := range next {
		next[d], start = start, start+n
	}
	for i := range entries {
		d := digit(&entries[i])
		scratch[next[d]] = entries[i]
		next[d]++
	}
	start = 0
	for _, end := range next {
		if end == start+1 {
			entries[start] = scratch[start]
		} else if end > start {
			copy(entries[start:end], scratch[start:end])
			sortEntries(entries[start:end], scratch[start:end])
		}
		start = end
	}
}

func insertionSort(entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && e.less(&entries[j-1]); j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}
