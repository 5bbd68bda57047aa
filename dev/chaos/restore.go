package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storeurl"
)

// restoreExperiment breaks the promise's first assumption twice: once
// carelessly, to see what Firn detects, and once by the runbook.
func restoreExperiment(ctx context.Context, dir string, out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	for i, trial := range []func(*history) error{careless, byRunbook} {
		h := &history{ctx: ctx, dir: filepath.Join(dir, fmt.Sprint("trial-", i+1)), out: w}
		err := h.unfold()
		if err == nil {
			err = trial(h)
		}
		h.close()
		if err != nil {
			return err
		}
	}
	return nil
}

// The workers of a history.
const (
	oldWorker      = iota // held since before the snapshot
	youngWorker           // first claimed after it
	departedWorker        // claimed, used and released after it
	slowWorker            // first claimed after it, with a long TTL
)

const counterName = "invoices"

var quiet = slog.New(slog.DiscardHandler)

// history is a cluster, a snapshot of it, and what happened after the snapshot.
type history struct {
	ctx context.Context
	dir string
	out io.Writer

	cluster *cluster
	url     string
	store   store.Store
	running []io.Closer

	old, young, slow *firn.Generator
	counter          *counter.Counter
	// departed are the IDs of departedWorker, and invoices those of the counter.
	departed []firn.ID
	invoices []int64
}

func (h *history) snapshot() string { return filepath.Join(h.dir, "snapshot.db") }

func (h *history) unfold() (err error) {
	if err = os.Mkdir(h.dir, 0o700); err != nil {
		return err
	}
	if h.cluster, err = startCluster(h.dir, 1); err != nil {
		return err
	}
	h.url = h.cluster.url(h.cluster.addrs())
	if h.store, err = storeurl.Open(h.ctx, h.url); err != nil {
		return err
	}
	if h.old, err = h.open(patience, oldWorker, firn.Config{}); err != nil {
		return err
	}
	if _, err = counter.Create(h.ctx, h.store, "", counterName, 1); err != nil {
		return err
	}
	if err = h.cluster.save(h.ctx, h.snapshot()); err != nil {
		return err
	}

	renewals := h.old.Status().Counts.Renewals
	if h.counter, h.invoices, err = h.count(1000); err != nil {
		return err
	}
	if h.young, err = h.open(patience, youngWorker, firn.Config{}); err != nil {
		return err
	}
	if h.slow, err = h.open(patience, slowWorker, firn.Config{TTL: time.Hour}); err != nil {
		return err
	}
	departed, err := h.open(patience, departedWorker, firn.Config{})
	if err != nil {
		return err
	}
	if h.departed, err = h.draw(departed); err != nil {
		return err
	}
	return errors.Join(departed.Close(), await(h.ctx, func(context.Context) error {
		if h.old.Status().Counts.Renewals < renewals+2 {
			return errors.New("the first generator does not renew")
		}
		return nil
	}))
}

func (h *history) open(limit time.Duration, worker int, config firn.Config) (*firn.Generator, error) {
	ctx, cancel := context.WithTimeout(h.ctx, limit)
	defer cancel()
	config.Node, config.WorkerRange, config.Logger = fmt.Sprint("node-", len(h.running)), firn.Workers(worker, worker), quiet
	config.TTL = max(config.TTL, ttl)
	gen, err := firn.Open(ctx, h.store, config)
	if err == nil {
		h.running = append(h.running, gen)
	}
	return gen, err
}

// draw takes ten ticks' worth of IDs.
func (h *history) draw(gen *firn.Generator) ([]firn.ID, error) {
	ids := make([]firn.ID, 10*4096)
	return ids, await(h.ctx, func(ctx context.Context) error { return gen.Fill(ctx, ids) })
}

// count opens the counter as a new process would, and takes n IDs.
func (h *history) count(n int) (*counter.Counter, []int64, error) {
	c, err := counter.Open(h.ctx, h.store, counterName, counter.Config{BlockSize: 100, MaxBlockSize: 100, Timeout: patience, Logger: quiet})
	if err != nil {
		return nil, nil, err
	}
	h.running = append(h.running, c)
	ids := make([]int64, n)
	return c, ids, c.Fill(h.ctx, ids)
}

// replay starts a generator on departedWorker whose clock stands at a tick
// that the departed one used up, and asks it for half a tick's IDs. One would
// not always repeat: each may start anywhere in the tick's lowest quarter.
func (h *history) replay(limit time.Duration) ([]firn.ID, error) {
	used, err := firn.Layout{}.Decode(h.departed[len(h.departed)/2])
	if err != nil {
		return nil, err
	}
	gen, err := h.open(limit, departedWorker, firn.Config{Now: func() time.Time { return used.Time }})
	if err != nil {
		return nil, err
	}
	defer gen.Close()
	ids := make([]firn.ID, 4096/2)
	ctx, cancel := context.WithTimeout(h.ctx, limit)
	defer cancel()
	return ids, await(ctx, func(ctx context.Context) error { return gen.Fill(ctx, ids) })
}

func (h *history) restore() error {
	if err := h.cluster.restore(h.snapshot()); err != nil {
		return err
	}
	return await(h.ctx, func(ctx context.Context) error {
		_, err := firn.Inspect(ctx, h.store, "")
		return err
	})
}

func (h *history) stopProcesses() {
	for _, process := range h.running {
		_ = process.Close()
	}
}

func (h *history) close() {
	h.stopProcesses()
	if h.store != nil {
		_ = h.store.Close()
	}
	if h.cluster != nil {
		h.cluster.close()
	}
}

func (h *history) say(who, format string, args ...any) {
	fmt.Fprintf(h.out, "  %s\t%s\n", who, fmt.Sprintf(format, args...))
}

// common counts the IDs that two rising lists share.
func common[T ~int64](a, b []T) (n int) {
	for _, id := range a {
		if _, found := slices.BinarySearch(b, id); found {
			n++
		}
	}
	return n
}

// careless restores under running processes. It fails only if something that
// should be detected is not: the duplicates that it reports are expected.
func careless(h *history) error {
	fmt.Fprintln(h.out, "Restored under running processes")
	if err := h.restore(); err != nil {
		return err
	}
	restored := time.Now()
	for i, gen := range []*firn.Generator{h.old, h.young} {
		who := []string{"a holder whose record is older", "a holder whose record is gone"}[i]
		err := await(h.ctx, func(context.Context) error {
			if gen.Status().Counts.SetBacks == 0 {
				return fmt.Errorf("%s did not notice the restore", who)
			}
			return nil
		})
		if err != nil {
			return err
		}
		h.say(who, "detected within %.1f s: sealed and alerted", time.Since(restored).Seconds())
	}
	if _, err := h.counter.Lease(h.ctx, 100); !errors.Is(err, counter.ErrSetBack) {
		return errors.Join(errors.New("the running counter did not notice the restore"), err)
	}
	h.say("a running counter", "detected at its next block: refuses")

	_, invoices, err := h.count(1000)
	if err != nil {
		return err
	}
	h.say("a counter in a new process", "not detected: %d of %d IDs are duplicates", common(invoices, h.invoices), len(invoices))

	ids, err := h.replay(patience)
	if err != nil {
		return err
	}
	h.say("a new generator whose clock is behind", "not detected: %d of %d IDs are duplicates", common(ids, h.departed), len(ids))

	shared, drawn, err := h.shareWorker()
	h.say("a new generator, before the holder has renewed", "not detected: %d of %d IDs are duplicates", shared, drawn)
	return err
}

// shareWorker starts a rival on the worker of a holder that has not yet
// noticed, and draws from both at once until they meet in a tick.
func (h *history) shareWorker() (shared, drawn int, err error) {
	rival, err := h.open(patience, slowWorker, firn.Config{})
	for try := 0; err == nil && shared == 0 && try < 1000; try++ {
		var (
			ids  [2][]firn.ID
			errs [2]error
			both sync.WaitGroup
		)
		for i, gen := range []*firn.Generator{h.slow, rival} {
			both.Go(func() { ids[i], errs[i] = h.draw(gen) })
		}
		both.Wait()
		shared, drawn, err = common(ids[0], ids[1]), drawn+len(ids[1]), errors.Join(errs[:]...)
	}
	return shared, drawn, err
}
