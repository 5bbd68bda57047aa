package firn_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

// inBubble runs a test on virtual time, from June 2026, so that it waits out
// real leases at once and cannot depend on the machine's speed.
func inBubble(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)))
		test(t)
	})
}

// must is for calls that only a broken test can make fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var quiet = slog.New(slog.DiscardHandler)

func tryOpen(t *testing.T, st store.Store, cfg firn.Config) (*firn.Generator, error) {
	t.Helper()
	if cfg.Logger == nil {
		cfg.Logger = quiet
	}
	gen, err := firn.Open(t.Context(), st, cfg)
	t.Cleanup(func() { _ = gen.Close() })
	return gen, err
}

func open(t *testing.T, st store.Store, cfg firn.Config) *firn.Generator {
	t.Helper()
	gen, err := tryOpen(t, st, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return gen
}

func next(t *testing.T, gen *firn.Generator) firn.ID {
	t.Helper()
	id, err := gen.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func fill(t *testing.T, gen *firn.Generator, n int) []firn.ID {
	t.Helper()
	ids := make([]firn.ID, n)
	if err := gen.Fill(t.Context(), ids); err != nil {
		t.Fatal(err)
	}
	return ids
}

// keepIssuing takes IDs from each generator for a while. No call may fail or
// wait for more than a tick or two, and no ID may repeat or fall.
func keepIssuing(t *testing.T, length time.Duration, gens ...*firn.Generator) (all []firn.ID) {
	t.Helper()
	last := make([]firn.ID, len(gens))
	for began := time.Now(); time.Since(began) < length; time.Sleep(length / 500) {
		for i, gen := range gens {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
			id, err := gen.Next(ctx)
			if cancel(); err != nil {
				t.Fatalf("generator %d after %v: %v", i, time.Since(began), err)
			}
			wantRising(t, last[i], id)
			last[i], all = id, append(all, id)
		}
	}
	wantRising(t, slices.Sorted(slices.Values(all))...)
	return all
}

func fields(id firn.ID) firn.Fields { return must(firn.Layout{}.Decode(id)) }

func wantRising(t *testing.T, ids ...firn.ID) {
	t.Helper()
	for i := 1; i < len(ids); i++ {
		if ids[i] <= ids[i-1] {
			t.Fatalf("ID %d of %d is %d, after %d", i, len(ids), ids[i], ids[i-1])
		}
	}
}

// wantError checks err's cause, unless that is nil, and words of its message.
func wantError(t *testing.T, err, cause error, words ...string) {
	t.Helper()
	if err == nil || cause != nil && !errors.Is(err, cause) {
		t.Fatalf("got error %v, want %v with %q", err, cause, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q does not say %q", err, word)
		}
	}
}

// wantRefused checks that a call fails at once, and that Status agrees.
func wantRefused(t *testing.T, gen *firn.Generator, cause error, words ...string) {
	t.Helper()
	began := time.Now()
	_, err := gen.Next(t.Context())
	wantError(t, err, cause, words...)
	wantError(t, gen.Status().Err, cause)
	if waited := time.Since(began); waited > 0 {
		t.Errorf("the refusal took %v", waited)
	}
}

// skewed is a wall clock that can be stepped.
type skewed struct{ by atomic.Int64 }

func skewedBy(d time.Duration) *skewed {
	c := new(skewed)
	c.step(d)
	return c
}

func (c *skewed) now() time.Time       { return time.Now().Add(time.Duration(c.by.Load())) }
func (c *skewed) step(d time.Duration) { c.by.Add(int64(d)) }

// journal collects events and log lines.
type journal struct {
	mu    sync.Mutex
	kinds []firn.EventKind
	log   bytes.Buffer
}

func (j *journal) add(e firn.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.kinds = append(j.kinds, e.Kind)
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.log.Write(line)
}

func (j *journal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }

func (j *journal) want(t *testing.T, kinds ...firn.EventKind) {
	t.Helper()
	time.Sleep(150 * time.Millisecond) // The watcher's turn.
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Equal(j.kinds, kinds) {
		t.Errorf("got events %v, want %v", j.kinds, kinds)
	}
}

func (j *journal) wantLogged(t *testing.T, words ...string) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, word := range words {
		if !strings.Contains(j.log.String(), word) {
			t.Errorf("the log does not say %q:\n%s", word, &j.log)
		}
	}
}

var errDown = errors.New("connection refused")

// link is one process's way to a shared store.
type link struct {
	*memstore.Store
	// down refuses requests, and silent never answers them.
	down, silent atomic.Bool
	// hasClock reports the true time as the store's.
	hasClock bool
	lineage  string
	requests atomic.Int64
	// onSwap, if set, stands between the caller and the store's swap.
	onSwap func(req store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error)
}

func newLink() *link { return &link{Store: memstore.New()} }

func (l *link) another() *link { return &link{Store: l.Store, hasClock: l.hasClock} }

func (l *link) pass(ctx context.Context) error {
	l.requests.Add(1)
	if l.silent.Load() {
		<-ctx.Done()
	}
	if l.down.Load() {
		return errDown
	}
	return ctx.Err()
}

func (l *link) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	if err := l.pass(ctx); err != nil {
		return store.GetResult{}, err
	}
	res, err := l.Store.Get(ctx, req)
	res.Lineage = l.lineage
	return res, err
}

func (l *link) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	if err := l.pass(ctx); err != nil {
		return store.ListResult{}, err
	}
	res, err := l.Store.List(ctx, req)
	if l.hasClock {
		res.Now = time.Now()
	}
	return res, err
}

func (l *link) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	if err := l.pass(ctx); err != nil {
		return store.SwapResult{}, err
	}
	swap := func() (store.SwapResult, error) { return l.Store.Swap(ctx, req) }
	if l.onSwap != nil {
		return l.onSwap(req, swap)
	}
	return swap()
}

func (l *link) read(key string) string {
	return string(must(l.Store.Get(context.Background(), store.GetRequest{Key: key})).Entry.Value)
}

// write replaces a value behind Firn's back, and ends its lease.
func (l *link) write(key, value string) {
	entry := must(l.Store.Get(context.Background(), store.GetRequest{Key: key})).Entry
	must(l.Store.Swap(context.Background(), store.SwapRequest{Key: key, Version: entry.Version, Value: []byte(value)}))
}

func (l *link) revoke(key string) { l.write(key, l.read(key)) }

const worker7 = "default/workers/7"

var only7 = firn.Workers(7, 7)
