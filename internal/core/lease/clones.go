package lease

import (
	"slices"

	"github.com/firnid/firn/internal/core/record"
)

// A claim tells a clone's writes from its own by remembering its own. It keeps the latest few,
// and every one that has been sent since one landed, because any of those may still land late.
const (
	recentWrites = 16
	// mostWrites is over half an hour of attempts. One that lands later still is taken for a clone's, which is safe.
	mostWrites = 4096
)

// forgotten returns the serial up to which the claim's writes are too old to tell. They may come back with a restore.
func (c claim) forgotten() int64 { return max(0, min(c.landed, c.serial-recentWrites)) }

// keptWrites returns the writes that the claim must go on remembering.
func (c claim) keptWrites() []record.Write {
	kept := c.writes
	for len(kept) > 0 && (kept[0].Serial <= c.forgotten() || len(kept) >= mostWrites) {
		kept = kept[1:]
	}
	return kept
}

// sent reports whether a write is one that this claim remembers.
func (c claim) sent(w record.Write) bool { return w.Nonce != "" && slices.Contains(c.writes, w) }

// madeFromOwn reports whether a record without a token is one of this claim's writes, as a sweep or an eviction left it.
func (c claim) madeFromOwn(rec record.Worker) bool {
	sameNonce := func(w record.Write) bool { return w.Nonce == rec.Write.Nonce }
	return rec.Holder == "" && slices.ContainsFunc(c.writes, sameNonce)
}

// isClones reports whether a write with this claim's token is one that it never sent.
func (c claim) isClones(w record.Write) bool { return w.Serial > c.forgotten() && !c.sent(w) }
