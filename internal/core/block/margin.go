package block

import (
	"math"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// A guess covers a counter that was idle and then woke, a fleet that
// restarted, and ten times the last pace for as long as the record is old.
const (
	leastMargin  = 100_000
	marginBlocks = 100
	marginPace   = 10
	mostMargin   = 1e15
	// assumedBlock is the least that a guess takes a block to be.
	assumedBlock = 10_000
	// usualLargestBlock is the size up to which blocks grow by default.
	usualLargestBlock = 1_000_000
	// paceMemory is about how far back a record's pace looks.
	paceMemory = 10 * time.Second
)

// Guess returns a ceiling that is above all that the store may have lost after one, by a generous margin.
func Guess(ceiling int64, u record.Usage, now layout.Millis) int64 {
	age := max(0, now.Sub(u.Written))
	if u.Written == 0 {
		age = time.Hour
	}
	u.Block = max(u.Block, u.Limit, assumedBlock)
	return plus(ceiling, leastMargin+marginBlocks*float64(u.Block)+marginPace*u.Pace*age.Seconds())
}

// Above returns a ceiling that is above the highest number in use, and above the
// blocks that processes may still hold. A counter that has always been strict has none.
func Above(rec record.Counter, highest int64) int64 {
	if rec.Strict && rec.Usage.Limit == 0 {
		return max(rec.Ceiling, highest)
	}
	// A process may have begun with a large block since the record was written, and nothing shows it.
	block := max(rec.Usage.Block, rec.Usage.Limit, usualLargestBlock)
	return plus(max(rec.Ceiling, highest), marginBlocks*float64(block))
}

func plus(ceiling int64, margin float64) int64 {
	whole := int64(min(margin, mostMargin))
	return min(ceiling, math.MaxInt64-whole) + whole
}

// used returns the usage after a lease of some size, by a process whose callers have taken so many since its last.
func used(u record.Usage, size int64, taken uint64, now layout.Millis) record.Usage {
	elapsed := time.Minute // The first lease tells nothing of the pace.
	if u.Written != 0 {
		elapsed = max(0, now.Sub(u.Written))
	}
	pace := (u.Pace*paceMemory.Seconds() + float64(taken)) / (paceMemory + elapsed).Seconds()
	u.Written, u.Block, u.Pace = now, max(size, u.Block-u.Block/8), math.Ceil(pace*1000)/1000
	return u
}
