package lease_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/lease"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

const (
	ttl     = 30 * time.Second
	latency = 5 * time.Millisecond
)

// machine can be frozen and resumed.
type machine struct {
	host.Host
	frozenFor atomic.Int64
	resumes   atomic.Uint64
}

func (m *machine) Mono() host.Mono { return m.Host.Mono().Add(time.Duration(m.frozenFor.Load())) }
func (m *machine) Wall() time.Time { return m.Host.Wall().Add(time.Duration(m.frozenFor.Load())) }
func (m *machine) Resumes() uint64 { return m.resumes.Load() }

// remote is a store at a distance.
type remote struct {
	*memstore.Store
	// refusals is how many more requests fail at once.
	refusals, requests atomic.Int64
	silent             atomic.Bool
}

const forever = 1 << 60

func (r *remote) reach(ctx context.Context) error {
	r.requests.Add(1)
	if r.refusals.Add(-1) >= 0 {
		return errors.New("connection refused")
	}
	if r.silent.Load() {
		<-ctx.Done()
	}
	host.Sleep(ctx, latency)
	return ctx.Err()
}

func (r *remote) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	if err := r.reach(ctx); err != nil {
		return store.GetResult{}, err
	}
	return r.Store.Get(ctx, req)
}

func (r *remote) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	if err := r.reach(ctx); err != nil {
		return store.SwapResult{}, err
	}
	return r.Store.Swap(ctx, req)
}

// fixture is one generator, with its machine and its store.
type fixture struct {
	*lease.Keeper
	machine *machine
	store   *remote
	resumed atomic.Int64
}

func inBubble(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)))
		test(t)
	})
}

func open(t *testing.T, st *remote, adjust func(*lease.Config)) *fixture {
	t.Helper()
	f := &fixture{machine: &machine{Host: host.NewSystem()}, store: st}
	cfg := lease.Config{
		Host: f.machine, Namespace: "default", Node: "a", TTL: ttl, Lanes: 1, MaxLanes: 1, Crowd: 128, MaxSkew: -1,
		Policy: issue.Policy{MaxWait: 2 * time.Second}, Logger: slog.New(slog.DiscardHandler),
		Alert: func(e alert.Event) {
			if e.Kind == alert.Resumed {
				f.resumed.Add(1)
			}
		},
	}
	if adjust != nil {
		adjust(&cfg)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var err error
	if f.Keeper, err = lease.Open(ctx, st, cfg); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func newRemote() *remote { return &remote{Store: memstore.New()} }

// next makes a call that must end within a time, and returns its ID's worker.
func (f *fixture) next(t *testing.T, within time.Duration) (worker int, err error) {
	t.Helper()
	began := time.Now()
	id, err := f.Issuer.Next(t.Context())
	if took := time.Since(began); took > within {
		t.Errorf("the call took %v, and gave %v", took, err)
	}
	_, worker, _, _ = layout.Default.Split(id)
	return worker, err
}

func (f *fixture) record(worker int) store.Entry {
	res, _ := f.store.Store.Get(context.Background(), store.GetRequest{Key: record.WorkerKey("default", worker)})
	return res.Entry
}

func coast(cfg *lease.Config) { cfg.MaxCoast = time.Hour }

func TestAResumedProcessMovesToAnotherWorkerBeforeItsNextID(t *testing.T) {
	for _, adjust := range []func(*lease.Config){nil, coast} {
		inBubble(t, func(t *testing.T) {
			f := open(t, newRemote(), adjust)
			old, _ := f.next(t, 0)
			before := f.record(old)
			f.machine.resumes.Add(1)
			if worker, err := f.next(t, 10*latency); err != nil || worker == old || f.resumed.Load() != 1 {
				t.Errorf("got worker %d after %d, %v, and %d events", worker, old, err, f.resumed.Load())
			}
			time.Sleep(ttl / 2)
			if err := f.Close(); err != nil || f.record(old).Version != before.Version {
				t.Errorf("the twin's worker was written: %s, %v", f.record(old).Value, err)
			}
		})
	}
}

func TestAResumedProcessThatClosesAtOnceReleasesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		f := open(t, newRemote(), nil)
		worker, _ := f.next(t, 0)
		before := f.record(worker)
		synctest.Wait()
		f.machine.resumes.Add(1)
		if err := f.Close(); err != nil || f.record(worker).Version != before.Version {
			t.Errorf("the twin's worker was written: %s, %v", f.record(worker).Value, err)
		}
	})
}

func TestAResumedProcessDoesNotCoast(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		f := open(t, newRemote(), coast)
		f.store.refusals.Store(forever)
		time.Sleep(2 * ttl)
		if _, err := f.next(t, 0); err != nil {
			t.Fatal(err)
		}
		f.machine.resumes.Add(1)
		if _, err := f.next(t, 0); !errors.Is(err, errs.ErrFenced) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAResumedProcessWithNoFreeWorkerWaitsOutItsOwn(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		f := open(t, newRemote(), func(cfg *lease.Config) { cfg.Range = &layout.Range{First: 7, Last: 7} })
		f.machine.resumes.Add(1)
		if _, err := f.next(t, 10*latency); !errors.Is(err, errs.ErrNoWorker) {
			t.Errorf("got %v", err)
		}
		time.Sleep(ttl + time.Second)
		if _, err := f.next(t, 0); err != nil {
			t.Error(err)
		}
	})
}

func TestTheFirstCallAfterAFreeze(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*fixture)
		within    time.Duration
		want      error
	}{
		"a healthy store":     {func(*fixture) {}, 3 * latency, nil},
		"a closed connection": {func(f *fixture) { f.store.refusals.Store(1) }, 20 * latency, nil},
		"a worker that was taken back": {func(f *fixture) {
			key := record.WorkerKey("default", f.Issuer.Status().Windows[0].Worker)
			entry := f.record(f.Issuer.Status().Windows[0].Worker)
			rec, _ := record.DecodeWorker(key, entry.Value)
			rec.Holder, rec.Start, rec.Ceiling = "rival", rec.Ceiling, rec.Ceiling.Add(3*ttl)
			req := store.SwapRequest{Key: key, Version: entry.Version, Value: rec.Encode(), TTL: ttl}
			_, _ = f.store.Store.Swap(context.Background(), req)
		}, 20 * latency, nil},
		"a store that refuses": {func(f *fixture) { f.store.refusals.Store(forever) }, 20 * latency, errs.ErrFenced},
		"a silent store": {
			func(f *fixture) { f.store.silent.Store(true) }, 2100 * time.Millisecond, errs.ErrFenced,
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				f := open(t, newRemote(), nil)
				synctest.Wait()
				c.meanwhile(f)
				f.machine.frozenFor.Add(int64(2 * ttl))
				if _, err := f.next(t, c.within); !errors.Is(err, c.want) {
					t.Errorf("got %v", err)
				}
				if _, err := f.next(t, 0); !errors.Is(err, c.want) {
					t.Errorf("then got %v", err)
				}
			})
		})
	}
}

func TestAWaitForAClaimKeepsItsDeadline(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		f := open(t, newRemote(), nil)
		f.machine.frozenFor.Add(int64(2 * ttl))
		ctx, cancel := context.WithTimeout(t.Context(), latency/2)
		defer cancel()
		began := time.Now()
		if _, err := f.Issuer.Next(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != latency/2 {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}
