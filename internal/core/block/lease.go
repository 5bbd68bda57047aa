package block

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
)

// Found is what Check learns of a counter.
type Found struct {
	record.Counter
	// Unstarted says that it is yet to be started by its family.
	Unstarted bool
}

// Check reports why the counter could not lease a block, without leasing one.
func (l *Ledger) Check(ctx context.Context) (found Found, err error) {
	err = l.update(ctx, func(r reading) (_ *record.Counter, err error) {
		found.Counter, _, err = l.admit(ctx, r, 0)
		found.Unstarted = !r.Found
		if err != nil {
			return nil, err
		}
		return nil, l.rememberCeiling(ctx, r)
	}, nil)
	return found, err
}

// rememberCeiling remembers a ceiling that every member shows, so that a process which
// has leased nothing yet can still prove that it was lost.
func (l *Ledger) rememberCeiling(ctx context.Context, r reading) error {
	agreed := !slices.ContainsFunc(r.Records, func(rec record.Counter) bool { return rec.Ceiling != r.Ceiling })
	if !r.Found || !agreed || l.memory.seen != unseen {
		return nil
	}
	// As with a grant, later members are sure to have it only if the settings still hold.
	before := l.stores.View().Version()
	if err := l.sync(ctx); err != nil || l.stores.View().Version() != before {
		return err
	}
	l.memory.seen, l.memory.last, l.memory.revision = r.Ceiling, r.Counter, before.Revision
	return nil
}

// Lease is a [Source]. The block is short only at the end of int64.
func (l *Ledger) Lease(ctx context.Context, size int64) (Block, error) {
	if err := CheckSize("a block's size", size); err != nil {
		return Block{}, err
	}
	var b Block
	var issued uint64
	take := func(r reading) (*record.Counter, error) {
		l.memory.forgetIfResumed(l.Host)
		rec, from, err := l.admit(ctx, r, size)
		if err != nil {
			return nil, err
		}
		if from == math.MaxInt64 {
			return nil, fmt.Errorf("%w: %q has reached the largest ID, %d", ErrExhausted, l.Name, from)
		}
		if rec.Strict {
			if rec.Turns, err = l.takeTurn(r); err != nil {
				return nil, err
			}
		}
		b.First = from + 1
		b.Last = b.First + min(size-1, math.MaxInt64-b.First)
		rec.Ceiling = max(rec.Ceiling, b.Last)
		rec.Lease = record.Lease{Token: l.memory.newToken(l.Host), From: from}
		issued = l.paced + uint64(size)
		if l.Issued != nil && !rec.Strict {
			issued = max(l.paced, l.Issued())
		}
		rec.Usage = used(rec.Usage, size, issued-l.paced, r.now)
		if !rec.Strict && l.MaxSize > usualLargestBlock {
			rec.Usage.Limit = max(rec.Usage.Limit, l.MaxSize)
		}
		return &rec, nil
	}
	granted := func(r reading) {
		l.paced = issued
		l.granted(r)
	}
	if err := l.update(ctx, take, granted); err != nil {
		return Block{}, err
	}
	return b, nil
}

// granted notes a block that may now be used.
func (l *Ledger) granted(r reading) {
	skipped := l.memory.skipped
	l.memory = memory{seen: r.Ceiling, last: r.Counter, revision: l.stores.View().Revision}
	if r.Strict && r.Turns == l.turns.self {
		l.last = &r
	}
	if skipped != nil {
		l.doubt(false)
		l.alert(*skipped)
	}
}

// newToken returns the token for a write, and remembers it until a block is used.
func (m *memory) newToken(h host.Host) string {
	const remembered = 8
	token := host.Token(h)
	m.unused = append(m.unused[max(0, len(m.unused)+1-remembered):], token)
	return token
}

// freeAbove returns the number above which every member lets this process lease.
//
// That is the highest ceiling, unless a member's ceiling comes from this
// process's own write whose block was never used, as after a lost reply or a
// change of the settings. Those numbers are still its own, which spares a strict counter a gap.
func (m *memory) freeAbove(c replica.Counter) int64 {
	from := max(m.seen, replica.NoCeiling)
	for _, rec := range c.Records {
		if slices.Contains(m.unused, rec.Lease.Token) {
			from = max(from, rec.Lease.From)
		} else {
			from = max(from, rec.Ceiling)
		}
	}
	return from
}
