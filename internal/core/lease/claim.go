package lease

import (
	"context"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// claim is one holder's tenure of one worker.
type claim struct {
	worker int
	token  string
	start  layout.Millis
	// asked is the highest ceiling sent, and ceiling the highest acknowledged.
	asked, ceiling layout.Millis
	// written is the time in the last record sent.
	written layout.Millis
	version store.Version
	// unsure says that the last write failed, so version may be out of date.
	unsure bool

	// acknowledged says that a write has succeeded, and granted that the
	// issuer has been given the window.
	acknowledged, granted bool
	// ttl is the one last granted, or at first the one asked for.
	ttl   time.Duration
	fence host.Mono
	// The claim is renewed at renewAt or when its window runs low, but never before retryAt.
	renewAt, retryAt host.Mono
	// lowAt is the time from which the window counts as low.
	lowAt layout.Millis
}

func (c *claim) dueAt(now instant) host.Mono {
	return max(c.retryAt, min(c.renewAt, now.mono.Add(min(c.lowAt.Sub(now.logical), c.ttl))))
}

// hold writes the claim's record with the ceiling a TTL above from, and takes
// the lease. Only the store's acknowledgement moves the window or the fence.
func (k *Keeper) hold(ctx context.Context, c *claim, now instant, from layout.Millis) error {
	l := k.namespace.Layout
	// Rounding up makes a tick usable even if it is longer than the TTL.
	c.asked = max(c.asked, l.Finish(l.TickAt(from.Add(c.ttl))))
	c.written = now.logical
	rec := record.Worker{Holder: c.token, Node: k.cfg.Node, Start: c.start, Ceiling: c.asked, Written: c.written}
	req := store.SwapRequest{Key: record.WorkerKey(k.cfg.Namespace, c.worker), Version: c.version, Value: rec.Encode(), TTL: k.cfg.TTL}

	sent := k.host.Mono()
	res, err := k.swap(ctx, req)
	if err == nil && res.TTL <= 0 {
		err = fmt.Errorf("%w: it granted no lease on %s", store.ErrUnusable, req.Key)
	}
	if c.unsure = err != nil; c.unsure {
		return err
	}
	c.acknowledged, c.version, c.ceiling = true, res.Version, c.asked
	c.lowAt = c.ceiling.Add(-c.ttl / 2)
	c.ttl = res.TTL
	c.fence = sent.Add(c.ttl - c.ttl/10)
	// A little early, to leave a last attempt after the longest outage that is promised to pass.
	c.renewAt = sent.Add(host.Jitter(k.host, c.ttl/3-c.ttl/100, 12))
	k.note(func(r *Report) {
		r.TTL = res.TTL
		if !res.Now.IsZero() {
			r.ClockOffset = now.wall.Sub(layout.At(res.Now))
		}
	})
	return nil
}

// grant gives the issuer what the store has acknowledged.
func (k *Keeper) grant(c *claim) {
	k.Issuer.Grant(issue.Lease{Worker: c.worker, Start: c.start, Ceiling: c.ceiling, Fence: c.fence})
	if c.granted {
		return
	}
	c.granted, k.started, k.failing, k.losses = true, true, false, 0
	k.note(func(r *Report) { r.Claims++ })
	k.cfg.Logger.Info("claimed a worker", "worker", c.worker, "window_start", c.start.Time(), "ceiling", c.ceiling.Time(), "ttl", c.ttl)
}

// standing is what a worker's record says of a claim on it.
type standing int

const (
	ours standing = iota
	// taken: the claim never landed, or has been succeeded in good order.
	taken
	// setBack: the record lacks a write that the store acknowledged.
	setBack
)

// judge compares a record, or the error from reading it, with what was acknowledged.
func (c *claim) judge(rec record.Worker, unreadable error) standing {
	// Any successor's window begins at or above our ceiling.
	overlaps := rec.Start != c.start && rec.Start < c.ceiling
	switch {
	case c.acknowledged && (unreadable != nil || rec.Ceiling < c.ceiling || overlaps):
		return setBack
	case unreadable == nil && rec.Holder == c.token:
		return ours
	}
	return taken
}

// reread learns what became of a write that failed. If the token is still
// there, the claim can be written again.
func (k *Keeper) reread(ctx context.Context, c *claim) (record.Worker, standing, error) {
	entry, err := k.get(ctx, record.WorkerKey(k.cfg.Namespace, c.worker))
	if err != nil {
		return record.Worker{}, taken, err
	}
	rec, unreadable := record.DecodeWorker(entry.Key, entry.Value)
	if unreadable == nil && rec.Holder == c.token {
		c.version, c.unsure = entry.Version, false
	}
	return rec, c.judge(rec, unreadable), nil
}
