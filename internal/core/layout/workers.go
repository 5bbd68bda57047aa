package layout

import (
	"fmt"
	"strconv"
	"strings"
)

// Range is the workers from First to Last.
type Range struct{ First, Last int }

// Size is the number of workers in r.
func (r Range) Size() int { return r.Last - r.First + 1 }

// Has reports whether r includes a worker.
func (r Range) Has(worker int) bool { return r.First <= worker && worker <= r.Last }

// Meets reports whether two ranges share a worker.
func (r Range) Meets(other Range) bool { return r.First <= other.Last && other.First <= r.Last }

// Covers reports whether r includes all of another range.
func (r Range) Covers(other Range) bool { return r.First <= other.First && other.Last <= r.Last }

func (r Range) String() string {
	if r.First == r.Last {
		return strconv.Itoa(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// MarshalText writes "17" or "512-1023".
func (r Range) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (r *Range) UnmarshalText(text []byte) error {
	from, to, isRange := strings.Cut(string(text), "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 30)
	last, errLast := strconv.ParseUint(strings.TrimSpace(to), 10, 30)
	if errFirst != nil || errLast != nil || first > last {
		return fmt.Errorf("invalid worker range %.40q: "+
			"use one worker, such as 17, or the first and the last, such as 512-1023", text)
	}
	*r = Range{int(first), int(last)}
	return nil
}

// AllWorkers is the range of every worker.
func (l Layout) AllWorkers() Range { return Range{0, l.Workers() - 1} }

// SameWorkers reports whether each worker's number means the same bits in both layouts.
func (l Layout) SameWorkers(other Layout) bool {
	return l.WorkerBits == other.WorkerBits && l.WorkerShift() == other.WorkerShift()
}

// Convert returns the workers of another layout that cover the bits of r. It
// reports false if they are not one range, which takes worker fields with the
// same highest bit.
func (l Layout) Convert(r Range, to Layout) (Range, bool) {
	if l.WorkerShift()+l.WorkerBits != to.WorkerShift()+to.WorkerBits {
		return Range{}, false
	}
	if to.WorkerBits < l.WorkerBits {
		by := l.WorkerBits - to.WorkerBits
		return Range{r.First >> by, r.Last >> by}, true
	}
	by := to.WorkerBits - l.WorkerBits
	return Range{r.First << by, (r.Last+1)<<by - 1}, true
}

// Ranges is a set of workers: ranges that are in order and do not meet.
type Ranges []Range

// With appends a range that is above all the others, unless it is empty.
func (rs Ranges) With(r Range) Ranges {
	if r.Size() <= 0 {
		return rs
	}
	return append(rs, r)
}

// Without returns the set less a range.
func (rs Ranges) Without(gone Range) (left Ranges) {
	for _, r := range rs {
		left = left.With(Range{r.First, min(r.Last, gone.First-1)}).With(Range{max(r.First, gone.Last+1), r.Last})
	}
	return left
}

// Size is the number of workers in the set.
func (rs Ranges) Size() (n int) {
	for _, r := range rs {
		n += r.Size()
	}
	return n
}

// Nth returns the worker that has n others before it. n must be below Size.
func (rs Ranges) Nth(n int) int {
	for n >= rs[0].Size() {
		n, rs = n-rs[0].Size(), rs[1:]
	}
	return rs[0].First + n
}
