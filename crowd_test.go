package firn_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store"
)

// metered counts the records that a store returns.
type metered struct {
	*link
	records atomic.Int64
	// obeys says that a listing stops at its limit.
	obeys bool
}

func (m *metered) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	m.records.Add(1)
	return m.link.Get(ctx, req)
}

func (m *metered) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	res, err := m.link.List(ctx, req)
	if res.Partial = m.obeys && req.Limit > 0 && len(res.Entries) >= req.Limit; res.Partial {
		res.Entries = res.Entries[:req.Limit]
	}
	m.records.Add(int64(len(res.Entries)))
	return res, err
}

// crowded returns a store in which 200 generators run.
func crowded(t *testing.T) *metered {
	t.Helper()
	st := &metered{link: newLink()}
	for i := range 200 {
		open(t, st, firn.Config{Node: fmt.Sprint("pod-", i)})
	}
	time.Sleep(50 * time.Second)
	return st
}

func TestAStartInACrowdReadsAFewRecords(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := crowded(t)
		workers := map[int]bool{}
		for range 5 {
			st.records.Store(0)
			gen := open(t, st, firn.Config{Node: "newcomer"})
			if read, held := st.records.Load(), gen.Status().WorkersHeld; read > 20 || held < 129 {
				t.Errorf("it read %d records, and believes that %d workers are held", read, held)
			}
			workers[fields(next(t, gen)).Worker] = true
			must(0, gen.Close())
		}
		if len(workers) != 1 {
			t.Errorf("a restarted node had the workers %v", workers)
		}
	})
}

func TestAStartInACrowdStillJudgesTheClock(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := crowded(t)
		_, err := tryOpen(t, st, firn.Config{Node: "fast", TTL: time.Second, Now: skewedBy(time.Hour).now})
		wantError(t, err, firn.ErrClockAhead, "200 other holders")

		must(0, open(t, st, firn.Config{Node: "slow"}).Close())
		for _, back := range []time.Duration{5 * time.Second, time.Hour} {
			_, err = tryOpen(t, st, firn.Config{Node: "slow", Now: skewedBy(-back).now})
			wantError(t, err, firn.ErrClockBehind, `node "slow"`)
		}
	})
}

// blind never sees a crowd, so it notes none, as the first release does not.
type blind struct{ *link }

func (b blind) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	res, err := b.link.List(ctx, req)
	res.Entries = res.Entries[:min(len(res.Entries), 100)]
	return res, err
}

// A fleet that starts at once has not yet noted that it is a crowd.
func TestAStartInAnUnnotedCrowdListsOnlySome(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := &metered{link: newLink(), obeys: true}
		for i := range 300 {
			open(t, blind{st.link}, firn.Config{Node: fmt.Sprint("pod-", i), WorkerRange: firn.Workers(i, i)})
		}
		open(t, st, firn.Config{Node: "newcomer"})
		if read := st.records.Load(); read > 129+50 {
			t.Errorf("it read %d records", read)
		}

		ctx, cancel := context.WithCancel(t.Context())
		defer time.AfterFunc(2*time.Minute, cancel).Stop()
		_, err := firn.Open(ctx, st, firn.Config{Node: "fast", Logger: quiet, Now: skewedBy(time.Hour).now})
		if wantError(t, err, firn.ErrClockAhead, "301 other holders"); ctx.Err() != nil {
			t.Error("Open took its own listings for progress, and did not give up")
		}
		_, err = tryOpen(t, st, firn.Config{Node: "pod-7", Now: skewedBy(-time.Hour).now})
		wantError(t, err, firn.ErrClockBehind, `node "pod-7"`)
	})
}

func TestTheLastFreeWorkerOfACrowdIsFound(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, eight := &metered{link: newLink(), obeys: true}, must(firn.ParseLayout("time=41,worker=8,sequence=12"))
		for i := range 256 {
			open(t, st, firn.Config{Layout: eight, Node: fmt.Sprint("pod-", i)})
		}
		_, err := tryOpen(t, st, firn.Config{TTL: time.Second})
		wantError(t, err, firn.ErrNoWorker, "256 of 256 workers are held")
	})
}
