package lease

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/replica"
)

// listing is one reading of a namespace's workers, in order of number.
type listing struct {
	workers  []replica.Worker
	storeNow time.Time
	// drawn has the workers that were read, if not all were.
	drawn layout.Ranges
}

// listAll reads every worker's record.
func (k *Keeper) listAll(ctx context.Context) (listing, error) {
	roll, err := k.stores.Roll(ctx, 0)
	if err != nil {
		return listing{}, err
	}
	return k.noteHolders(roll), nil
}

// noteHolders notes what a listing says of the holders.
func (k *Keeper) noteHolders(roll replica.Roll) listing {
	holders := fnv.New64a()
	for _, w := range roll.Workers {
		_, _ = io.WriteString(holders, w.Holder)
	}
	if sum := holders.Sum64(); sum != k.holders && !roll.Partial {
		if k.holders != 0 {
			k.progressAt = k.host.Mono()
		}
		k.holders = sum
	}
	return listing{workers: roll.Workers, storeNow: roll.Now}
}

// lastWrite returns the latest time that a holder has written.
func (s listing) lastWrite() layout.Millis {
	last := layout.MinMillis
	for _, w := range s.workers {
		if w.Held {
			last = max(last, w.Written)
		}
	}
	return last
}

func (s listing) held() (n int) {
	for _, w := range s.workers {
		if w.Held {
			n++
		}
	}
	return n
}

// reference is a second opinion on the time, which lies between earliest and
// latest. The zero reference is no opinion.
type reference struct {
	earliest, latest layout.Millis
	source           string
	// fromRecords marks one that comes from records, which may be stale.
	fromRecords bool
}

// errPeersMayBeDead makes Open wait rather than fail. A store that comes back
// from an outage may restart the leases of holders that died in it.
var errPeersMayBeDead = errors.New("if those holders died in a store outage, this clears when their leases end")

// minPeers is the fewest holders whose median one bad clock cannot move far.
const minPeers = 3

// reference returns the store's clock, or else the median of the other holders'.
func (s listing) reference(self string) reference {
	if !s.storeNow.IsZero() {
		now := layout.At(s.storeNow)
		return reference{earliest: now, latest: now, source: "the store's clock"}
	}
	var written, due []layout.Millis
	if s.drawn != nil {
		return reference{} // The clock has been checked against the hints.
	}
	seen := map[string]bool{self: true}
	for _, w := range s.workers {
		// A generator has one clock, however many lanes it holds.
		generator, _, _ := strings.Cut(w.Holder, "-")
		if w.Held && w.Err == nil && !seen[generator] {
			seen[generator] = true
			written = append(written, w.Written)
			// A healthy holder writes again within a third of its TTL.
			due = append(due, w.Written+(w.Ceiling-w.Written)/3)
		}
	}
	if len(written) < minPeers {
		return reference{}
	}
	slices.Sort(written)
	slices.Sort(due)
	return reference{
		earliest:    written[len(written)/2],
		latest:      due[len(due)/2],
		source:      fmt.Sprintf("the last writes of %d other holders", len(written)),
		fromRecords: true,
	}
}

// offset returns how far a time is ahead of the reference, or behind if negative.
func (r reference) offset(t layout.Millis) time.Duration {
	return t.Sub(max(r.earliest, min(r.latest, t)))
}

// confirms reports whether the reference agrees with now, and puts a record's
// time in the future too.
func (r reference) confirms(now, recorded layout.Millis, tolerance time.Duration) bool {
	return r != reference{} && r.offset(now).Abs() <= tolerance && r.offset(recorded) > 0
}

// checkSkew refuses a clock that is far ahead. asked is what the clock of now
// read when the reference was asked for.
func (k *Keeper) checkSkew(now instant, asked layout.Millis, ref reference) error {
	if ref != (reference{}) {
		offset := ref.offset(asked)
		k.note(func(r *Report) { r.ClockOffset = offset })
		if k.cfg.MaxSkew >= 0 && offset > k.cfg.MaxSkew {
			err := fmt.Errorf("%w: it reads %v, which is %v after %s, and at most %v is allowed; "+
				"fix the clock that is wrong, or raise the maximum skew",
				errs.ErrClockAhead, asked, offset, ref.source, k.cfg.MaxSkew)
			if ref.fromRecords {
				err = fmt.Errorf("%w; %w", err, errPeersMayBeDead)
			}
			return err
		}
	}
	k.checkedOffset = now.offset()
	return nil
}
