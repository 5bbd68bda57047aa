package backfill

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

const epoch2020 = "time=41,worker=10,sequence=12,epoch=2020-01-01"

var (
	quiet    = slog.New(slog.DiscardHandler)
	midnight = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setLayout(t *testing.T, st store.Store, spec string, floor firn.ID) firn.Namespace {
	t.Helper()
	l, err := firn.ParseLayout(spec)
	check(t, err)
	ns, err := firn.SetLayout(t.Context(), st, firn.LayoutChange{Layout: l, Floor: floor, Logger: quiet})
	check(t, err)
	return ns
}

func newStore(t *testing.T, spec string) (store.Store, firn.Eras) {
	t.Helper()
	st := memstore.New()
	t.Cleanup(func() { st.Close() })
	return st, setLayout(t, st, spec, 0).Eras
}

func timeOf(t *testing.T, eras firn.Eras, id firn.ID) time.Time {
	t.Helper()
	f, err := eras.Decode(id)
	check(t, err)
	return f.Time
}

func wantUnique(t *testing.T, ids []firn.ID) {
	t.Helper()
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(ids)))); distinct != len(ids) {
		t.Fatalf("%d of %d IDs are distinct", distinct, len(ids))
	}
}

func issue(t *testing.T, st store.Store, n int) []firn.ID {
	t.Helper()
	g, err := firn.Open(t.Context(), st, firn.Config{Logger: quiet})
	check(t, err)
	defer g.Close()
	ids := make([]firn.ID, n)
	for i := range ids {
		ids[i], err = g.Next(t.Context())
		check(t, err)
	}
	return ids
}

func TestRowsInAnyOrderKeepTheirTimes(t *testing.T) {
	for spec, tick := range map[string]time.Duration{epoch2020: time.Millisecond, "sonyflake": 10 * time.Millisecond} {
		st, eras := newStore(t, spec)
		dir := t.TempDir()
		job, err := Start(t.Context(), st, Config{TempDir: dir})
		check(t, err)
		job.byTime.RunLen, job.byRow.RunLen = 1000, 700
		random := rand.New(rand.NewPCG(1, 2))
		times := make([]time.Time, 20_000)
		for i := range times {
			times[i] = midnight.Add(time.Duration(random.Int64N(int64(10 * time.Second))))
			check(t, job.Add(times[i]))
		}
		var ids []firn.ID
		report, err := job.Finish(t.Context(), func(id firn.ID) error {
			f, err := eras.Decode(id)
			if want := times[len(ids)].Truncate(tick); !f.Time.Equal(want) {
				t.Fatalf("row %d has %v, want %v", len(ids), f.Time, want)
			}
			ids = append(ids, id)
			return err
		})
		check(t, err)
		if f, _ := eras.Decode(ids[0]); report != (Report{Rows: 20_000, Worker: f.Worker}) || len(ids) != 20_000 {
			t.Errorf("%d IDs of worker %d, and the report %+v", len(ids), f.Worker, report)
		}
		wantUnique(t, ids)
		job.Close()
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	}
}

func TestAMillionRowsOfOneMidnight(t *testing.T) {
	st, eras := newStore(t, epoch2020)
	ids, err := IDs(t.Context(), st, Config{}, slices.Repeat([]time.Time{midnight}, 1_000_000))
	check(t, err)
	for i := range len(ids) - 1 {
		if ids[i] >= ids[i+1] {
			t.Fatalf("row %d has %d, and the next %d", i, ids[i], ids[i+1])
		}
	}
	if first, last := timeOf(t, eras, ids[3072]), timeOf(t, eras, ids[len(ids)-1]); !first.Equal(midnight) || last.Sub(midnight) != 244*time.Millisecond {
		t.Errorf("the times run from %v to %v", first, last)
	}
}

func TestShardsAreEven(t *testing.T) {
	st, _ := newStore(t, epoch2020)
	times := make([]time.Time, 16_000)
	for i := range times {
		times[i] = midnight.Add(time.Duration(i) * time.Minute)
	}
	ids, err := IDs(t.Context(), st, Config{}, times)
	check(t, err)
	var shards [16]int
	for _, id := range ids {
		shards[id%16]++
	}
	if slices.Min(shards[:]) < 850 {
		t.Errorf("the shards have %v rows", shards)
	}
}

func TestRunsAndGeneratorsNeverCollide(t *testing.T) {
	st, eras := newStore(t, "time=41,worker=2,sequence=2,epoch=2020-01-01")
	all := issue(t, st, 100)
	var times []time.Time
	for _, id := range all[:50] {
		times = append(times, timeOf(t, eras, id))
	}
	var mu sync.Mutex
	var wg sync.WaitGroup
	refused := 0
	for range 5 {
		wg.Go(func() {
			ids, err := IDs(t.Context(), st, Config{}, times)
			mu.Lock()
			defer mu.Unlock()
			if all = append(all, ids...); errors.Is(err, firn.ErrNoWorker) {
				refused++
			} else if err != nil {
				t.Error(err)
			}
		})
	}
	if wg.Wait(); refused != 2 {
		t.Errorf("%d of five runs on three unused workers were refused", refused)
	}
	wantUnique(t, append(all, issue(t, st, 100)...))
}

func TestARowLiesInTheEraOfItsTime(t *testing.T) {
	st, eras := newStore(t, epoch2020)
	issued := issue(t, st, 1)
	last := timeOf(t, eras, issued[0])
	eras = setLayout(t, st, "time=37,sequence=10,worker=16,tick=10ms,epoch=2020-01-01", 0).Eras
	time.Sleep(30 * time.Millisecond)
	later := last.Add(10 * time.Millisecond)
	ids, err := IDs(t.Context(), st, Config{}, []time.Time{later, midnight, last})
	check(t, err)
	if ids[0] <= eras[1].Floor || ids[2] > eras[1].Floor || !timeOf(t, eras, ids[1]).Equal(midnight) ||
		!timeOf(t, eras, ids[2]).Equal(last) || !timeOf(t, eras, ids[0]).Equal(later.Truncate(10*time.Millisecond)) {
		t.Errorf("got %v in the eras %v", ids, eras)
	}
	first, _ := eras.Decode(ids[0])
	if second, _ := eras.Decode(ids[1]); first.Worker != second.Worker {
		t.Errorf("the workers are %d and %d", first.Worker, second.Worker)
	}
}

func TestAFullTickSpillsAcrossALiveCutOver(t *testing.T) {
	old, _ := layout.Parse("js53")
	cut := old.Epoch + 1_000_000
	// The floor that came with the change is far above the old layout's IDs.
	above := old.Highest(old.TickAt(cut)) * 500
	p := placer{now: cut + 10, maxShift: time.Second, spans: newSpans([]record.Era{
		{Layout: old}, {Layout: layout.Default, Above: above, Floor: above, Start: cut, Live: true},
	})}
	var last int64
	for range 100 {
		id, err := p.place(cut)
		check(t, err)
		if l := p.spans.of(id); id <= last || (id > above) != (l.Layout == layout.Default) || (id > above) != (l.Start(layout.Tick(id>>l.TimeShift())) > cut) {
			t.Fatalf("got %d after %d", id, last)
		}
		last = id
	}
	if last <= above || p.largestShift != time.Millisecond {
		t.Errorf("the last ID is %d, and the largest shift %v", last, p.largestShift)
	}
}

func TestRefusalsSpendNoWorker(t *testing.T) {
	floor := firn.ID(midnight.Sub(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)).Milliseconds() << 22)
	for name, c := range map[string]struct {
		spec  string
		floor firn.ID
		times []time.Time
		want  error
		says  string
	}{
		"before the epoch": {"default", 0, []time.Time{midnight}, ErrTooEarly, "tick=1ms,epoch=2024-01-01T"},
		"long before":      {"default", 0, []time.Time{midnight.AddDate(-60, 0, 0)}, ErrTooEarly, "tick=2ms,epoch=1964-01-01T"},
		"at the floor":     {epoch2020, floor, []time.Time{midnight}, ErrTooEarly, "passed at 2024-03-01T00:00:00.001Z"},
		"future":           {epoch2020, 0, []time.Time{midnight, time.Now().Add(time.Hour)}, ErrFuture, "times[1]"},
		"unfinished tick":  {"time=41,worker=4,sequence=8,tick=24h,epoch=" + time.Now().Add(-time.Hour).UTC().Format(time.RFC3339), 0, []time.Time{time.Now()}, ErrFuture, "again after that"},
		"crowded":          {"time=41,worker=4,sequence=0,tick=1s,epoch=2020-01-01", 0, slices.Repeat([]time.Time{midnight}, 62), ErrCrowded, "over 1m0s later"},
		"no rows":          {epoch2020, 0, nil, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			st := memstore.New()
			defer st.Close()
			setLayout(t, st, c.spec, c.floor)
			ids, err := IDs(t.Context(), st, Config{}, c.times)
			if !errors.Is(err, c.want) || len(ids) > 0 || err != nil && !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v, %v; want %v with %q", ids, err, c.want, c.says)
			}
			if ns, _ := firn.Inspect(t.Context(), st, ""); len(ns.Workers) > 0 {
				t.Errorf("it spent %v", ns.Workers)
			}
		})
	}
}

func TestAFloorRaisedMeanwhile(t *testing.T) {
	st, _ := newStore(t, epoch2020)
	job, err := Start(t.Context(), st, Config{})
	check(t, err)
	defer job.Close()
	check(t, job.Add(midnight))
	setLayout(t, st, epoch2020, issue(t, st, 1)[0])
	if _, err := job.Finish(t.Context(), func(firn.ID) error { return errors.New("an ID") }); err == nil || !strings.Contains(err.Error(), "changed during") {
		t.Errorf("got %v", err)
	}
}

func TestNoIDIsZero(t *testing.T) {
	st, _ := newStore(t, "time=41,sequence=1,epoch=2024-03-01")
	if ids, err := IDs(t.Context(), st, Config{}, []time.Time{midnight, midnight}); err != nil || !slices.Equal(ids, []firn.ID{1, 2}) {
		t.Errorf("got %v, %v", ids, err)
	}
}

func TestMisuse(t *testing.T) {
	st, _ := newStore(t, epoch2020)
	if _, err := Start(t.Context(), st, Config{Namespace: "other"}); !errors.Is(err, firn.ErrNoNamespace) {
		t.Errorf("got %v for a missing namespace", err)
	}
	if _, err := Start(t.Context(), nil, Config{}); err == nil || new(Job).Add(midnight) == nil {
		t.Error("a nil store or a zero Job is taken")
	}
	job, err := Start(t.Context(), st, Config{})
	check(t, err)
	defer job.Close()
	check(t, job.Add(midnight))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	emit := func(firn.ID) error { return nil }
	if _, err := job.Finish(ended, emit); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v when cancelled", err)
	}
	if _, err := job.Finish(t.Context(), emit); err == nil || job.Add(midnight) == nil {
		t.Error("a job goes on after it has finished")
	}
}

func TestTheCeilingIsTheLastRowsTime(t *testing.T) {
	st, _ := newStore(t, epoch2020)
	_, err := IDs(t.Context(), st, Config{Logger: quiet}, []time.Time{midnight, midnight.Add(-time.Hour)})
	check(t, err)
	ns, err := firn.Inspect(t.Context(), st, "")
	check(t, err)
	if got := ns.Workers[0].Ceiling; got.Before(midnight) || got.After(midnight.Add(time.Millisecond)) {
		t.Errorf("the ceiling is %v, want %v", got, midnight)
	}
}

func TestAfterABreak(t *testing.T) {
	st, _ := newStore(t, epoch2020)
	operator := admin.Target{Host: host.NewSystem(), Store: st, Namespace: "default", Logger: quiet}
	plan, err := operator.Recover(t.Context(), admin.Recovery{LongestTTL: time.Millisecond})
	check(t, err)
	time.Sleep(time.Until((plan.ClaimsWaitUntil + 2).Time()))
	if _, err := Start(t.Context(), st, Config{Logger: quiet}); !errors.Is(err, firn.ErrSetBack) || !strings.Contains(err.Error(), "AfterBreak") {
		t.Errorf("got %v, want a refusal before any row is read", err)
	}
	_, err = IDs(t.Context(), st, Config{AfterBreak: true, Logger: quiet}, []time.Time{midnight})
	check(t, err)
}
