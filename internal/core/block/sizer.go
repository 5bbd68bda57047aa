package block

import (
	"math"
	"time"

	"github.com/firnid/firn/internal/core/host"
)

const (
	// blockLife is how long a block should last, and so how long an outage can.
	blockLife = time.Minute
	// busyFrom is how many IDs a process must have handed out before its callers' waiting counts for more than gaps.
	busyFrom = 1000
)

// sizer fits the size of blocks to demand.
type sizer struct {
	least, most int64
	// size and last are those of the latest fetch.
	size int64
	last host.Mono
	// waited says that a caller has waited for a block since then.
	waited bool
}

// next returns the size for a fetch at now, in a process that has handed out issued IDs and has a caller that lacks
// demand more.
//
// What a process holds when it ends is a gap, and it holds less than two blocks. So a block is at most half of what
// the process has handed out, which keeps the gaps smaller than the numbers in use however often it restarts.
func (s *sizer) next(now host.Mono, issued uint64, demand int64) int64 {
	earned := int64(min(issued, math.MaxInt32))
	switch lasted := now.Sub(s.last); {
	case s.waited && issued >= busyFrom && lasted < time.Second:
		s.size = min(8*s.size, 4*earned)
	case lasted < blockLife:
		s.size = min(2*s.size, earned/2)
	case lasted > 4*blockLife:
		s.size /= 2
	}
	s.size = min(max(s.size, s.least, demand), s.most)
	s.last, s.waited = now, false
	return s.size
}
