package extsort

import "math/bits"

// Entry is a key of 128 bits and a value. Entries with the same key keep the order in which they were added.
type Entry struct {
	Hi, Lo uint64
	Value  uint64
}

func (e *Entry) less(other *Entry) bool {
	return e.Hi < other.Hi || e.Hi == other.Hi && e.Lo < other.Lo
}

// digitBits gives a radix sort as many buckets as stay in the processor's cache.
const digitBits = 8

// sortEntries is a stable radix sort, most significant digit first. It takes
// each digit from where the IDs begin to differ, so a shared timestamp costs
// nothing. Scratch is at least as long as entries.
func sortEntries(entries, scratch []Entry) {
	if len(entries) <= 24 {
		insertionSort(entries)
		return
	}
	var hiDiff, loDiff uint64
	sorted, prev := true, &entries[0]
	for i := range entries {
		e := &entries[i]
		hiDiff |= e.Hi ^ prev.Hi
		loDiff |= e.Lo ^ prev.Lo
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
	digit := func(e *Entry) uint8 { return uint8((e.Hi&hiMask | e.Lo&^hiMask) >> shift) }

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

func insertionSort(entries []Entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && e.less(&entries[j-1]); j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}
