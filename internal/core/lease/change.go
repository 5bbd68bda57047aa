package lease

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// changeAttempts bounds how often a change starts over after losing a swap.
const changeAttempts = 8

// Change asks for a new layout, a higher floor, or both.
type Change struct {
	Host      host.Host
	Namespace string
	// Layout is zero to keep the present one.
	Layout layout.Layout
	Floor  int64
	Logger *slog.Logger
}

// Inspect reads a namespace's record and its workers' records.
func Inspect(ctx context.Context, st store.Store, namespace string) (record.Namespace, []Worker, error) {
	ns, _, err := readNamespace(ctx, st, namespace)
	if err != nil {
		return record.Namespace{}, nil, err
	}
	workers, err := listWorkers(ctx, st, namespace)
	return ns, workers, err
}

func readNamespace(ctx context.Context, st store.Store, namespace string) (record.Namespace, store.Version, error) {
	key := record.NamespaceKey(namespace)
	res, err := st.Get(ctx, store.GetRequest{Key: key})
	if err != nil {
		return record.Namespace{}, "", describe("reading", key, err)
	}
	if res.Entry.Version == "" {
		return record.Namespace{}, "", fmt.Errorf("%w: %q has not been used in this store", errs.ErrNoNamespace, namespace)
	}
	ns, err := record.DecodeNamespace(key, res.Entry.Value)
	return ns, res.Entry.Version, err
}

func listWorkers(ctx context.Context, st store.Store, namespace string) ([]Worker, error) {
	prefix := record.WorkerPrefix(namespace)
	res, err := st.List(ctx, store.ListRequest{Prefix: prefix})
	return newSurvey(res).workers, describe("listing", prefix, err)
}

// Apply makes the change. It creates the namespace if there is none, and
// finishes or replaces a change that was interrupted.
func (c Change) Apply(ctx context.Context, st store.Store) (ns record.Namespace, err error) {
	for range changeAttempts {
		if ns, err = c.attempt(ctx, st); !errors.Is(err, store.ErrConflict) {
			return ns, err
		}
	}
	return record.Namespace{}, fmt.Errorf("another change, or a generator, keeps writing to the namespace; run this change again: %w", err)
}

func (c Change) attempt(ctx context.Context, st store.Store) (record.Namespace, error) {
	old, version, err := readNamespace(ctx, st, c.Namespace)
	absent := errors.Is(err, errs.ErrNoNamespace)
	if absent {
		old = newNamespace(c.Host.Uint64, c.Layout)
	} else if err != nil {
		return old, err
	}
	next := record.Namespace{Identity: old.Identity, Layout: c.Layout, Floor: max(old.Floor, c.Floor)}
	if c.Layout == (layout.Layout{}) {
		next.Layout = old.Layout
	}
	if next == old && !absent {
		return old, nil
	}
	write := func(ns record.Namespace) error {
		key := record.NamespaceKey(c.Namespace)
		res, err := st.Swap(ctx, store.SwapRequest{Key: key, Version: version, Value: ns.Encode()})
		version = res.Version
		return describe("writing", key, err)
	}
	// Most refusals are known by now, and need not disturb anybody.
	if err := c.reachable(next.Layout, c.Floor, 0); err != nil {
		return old, err
	}
	if absent {
		if err := write(next); err != nil {
			return old, err
		}
		c.Logger.Warn(createdMessage, "layout", next.Layout.String(), "identity", next.Identity)
		return next, nil
	}

	// The fresh token also makes the last swap of a rival change fail.
	old.Change = newToken(c.Host)
	if err := write(old); err != nil {
		return old, unfinished(err)
	}
	old.Change = ""
	highest, err := c.evict(ctx, st)
	if err == nil && next.Layout != old.Layout {
		if tick := min(old.Layout.TickAt(highest), old.Layout.LastTick()); tick >= 0 {
			next.Floor = max(next.Floor, old.Layout.Highest(tick))
		}
		err = c.reachable(next.Layout, next.Floor, floorPatience)
	}
	if err != nil {
		if undoErr := write(old); undoErr != nil {
			return old, unfinished(errors.Join(err, undoErr))
		}
		return old, err
	}
	if err := write(next); err != nil {
		return old, unfinished(err)
	}
	c.Logger.Info("changed the namespace", "layout", next.Layout.String(), "floor", fmt.Sprint(next.Floor))
	return next, nil
}

func unfinished(err error) error {
	return fmt.Errorf("the change may be unfinished, and no generator can start until it is run again: %w", err)
}

// evict takes every token away, so that no paused holder can renew, and
// returns the highest ceiling. It refuses if any worker is held.
func (c Change) evict(ctx context.Context, st store.Store) (layout.Millis, error) {
	workers, err := listWorkers(ctx, st, c.Namespace)
	if err != nil {
		return 0, err
	}
	var held []Worker
	highest := layout.MinMillis
	for _, w := range workers {
		if w.Err != nil {
			return 0, w.Err
		}
		if highest = max(highest, w.Ceiling); w.Held {
			held = append(held, w)
		}
	}
	if len(held) > 0 {
		return 0, fmt.Errorf("%w: %d in namespace %q, such as worker %d by node %q; stop every generator, or wait for a crashed one's lease to end",
			errs.ErrWorkersHeld, len(held), c.Namespace, held[0].Number, held[0].Node)
	}
	for _, w := range workers {
		if w.Holder == "" {
			continue
		}
		w.Holder = ""
		key := record.WorkerKey(c.Namespace, w.Number)
		if _, err := st.Swap(ctx, store.SwapRequest{Key: key, Version: w.Version, Value: w.Encode()}); err != nil {
			return 0, describe("writing", key, err)
		}
	}
	return highest, nil
}

// reachable refuses a layout that cannot issue above floor within patience,
// and names layouts that can.
func (c Change) reachable(l layout.Layout, floor int64, patience time.Duration) error {
	now := layout.At(c.Host.Wall())
	if err := l.Covers(now); err != nil {
		return err
	}
	by := now.Add(patience)
	if passes(l, floor, by) {
		return nil
	}
	when := "never passes it"
	if first := l.FirstTickAbove(floor); first <= l.LastTick() {
		when = fmt.Sprintf("passes it only at %v", l.Start(first))
	}
	return fmt.Errorf("every new ID must be above %d, but %s %s; %s", floor, l.Describe(), when, alternatives(l, floor, now))
}

// passes reports whether the tick after the one at the time by is clear of floor.
func passes(l layout.Layout, floor int64, by layout.Millis) bool {
	first := l.FirstTickAbove(floor)
	return first <= l.LastTick() && first-1 <= l.TickAt(by)
}

func alternatives(l layout.Layout, floor int64, now layout.Millis) string {
	const day = layout.Millis(24 * time.Hour / time.Millisecond)
	lasts := func(l layout.Layout) bool { return passes(l, floor, now) && l.Epoch <= now && l.End() > now+365*day }
	var ways, presets []string
	if first := l.FirstTickAbove(floor); first <= l.LastTick() {
		earlier := l
		earlier.Epoch = now - (l.Start(first) - l.Epoch)
		earlier.Epoch -= (earlier.Epoch%day + day) % day
		if earlier.Epoch >= layout.MinMillis && lasts(earlier) {
			ways = append(ways, fmt.Sprintf("an earlier epoch, %v, which lasts until %d", earlier, earlier.End().Time().Year()))
		}
	}
	for _, p := range layout.Presets {
		if lasts(p.Layout) {
			presets = append(presets, p.Name)
		}
	}
	if len(presets) > 0 {
		ways = append(ways, "one of the presets "+strings.Join(presets, ", "))
	}
	if len(ways) == 0 {
		return "no preset and no epoch leaves a year above it"
	}
	return "use " + strings.Join(ways, ", or ")
}
