package firn_test

import (
	"testing"
	"time"

	"github.com/firnid/firn"
)

var coasting = firn.Config{OnOutage: firn.Coast}

func TestCoastingRidesOutAnOutageOfHours(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j, cfg := newLink(), new(journal), coasting
		cfg.OnEvent = j.add
		gen := open(t, st, cfg)
		st.down.Store(true)
		keepIssuing(t, 14*time.Second, gen)
		if s := gen.Status(); s.Coasting || s.InHand != 0 {
			t.Errorf("it coasts before half of its window is gone: %+v", s)
		}
		keepIssuing(t, 2*time.Second, gen)
		if s := gen.Status(); !s.Coasting || s.Err != nil || s.InHand < 60e6 || s.CoastLag < 900*time.Millisecond {
			t.Errorf("after 16 s: %+v", s)
		}

		ids := keepIssuing(t, 2*time.Hour, gen)
		last, s := ids[len(ids)-1], gen.Status()
		if lag := time.Since(fields(last).Time); lag < 2*time.Hour || (s.CoastLag-lag).Abs() > time.Millisecond || (s.Lasts-22*time.Hour).Abs() > 5*time.Second {
			t.Errorf("its IDs lag by %v, with %+v", lag, s)
		}
		st.down.Store(false)
		ids = keepIssuing(t, time.Second, gen)
		if wantRising(t, last, ids[0]); time.Since(fields(next(t, gen)).Time) > time.Millisecond || gen.Status().Counts.Coasts != 1 {
			t.Errorf("a second after the outage: %+v", gen.Status())
		}
		j.want(t, firn.EventRenewalFailed, firn.EventCoasting, firn.EventRecovered)
	})
}

func TestCoasterKeepsItsWindowWhileARivalHasItsWorker(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, cfg := newLink(), coasting
		cfg.WorkerRange = only7
		gen := open(t, st, cfg)
		st.down.Store(true)
		time.Sleep(time.Minute)
		rival := open(t, st.another(), firn.Config{WorkerRange: only7})
		st.down.Store(false)
		keepIssuing(t, time.Minute, gen, rival)
		if !gen.Status().Coasting {
			t.Error("it has no worker, and does not coast")
		}
		must(0, rival.Close())
		keepIssuing(t, 2*time.Second, gen)
		if s := gen.Status(); s.Coasting || len(s.Lanes) != 1 {
			t.Errorf("after the rival left: %+v", s)
		}
	})
}

func TestCoastingEndsWithItsReserveOrItsTime(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j := newLink(), new(journal)
		gen := open(t, st, firn.Config{OnOutage: firn.Coast, TTL: 100 * time.Millisecond, OnEvent: j.add})
		brief := open(t, st, firn.Config{OnOutage: firn.Coast, TTL: time.Second, MaxCoast: time.Minute})
		st.down.Store(true)
		time.Sleep(time.Minute)
		next(t, brief)

		s := gen.Status()
		for range s.InHand - 1 {
			must(gen.Next(t.Context()))
		}
		j.want(t, firn.EventRenewalFailed, firn.EventCoasting, firn.EventReserveLow)
		if last := fields(next(t, gen)); !last.Time.Equal(s.Lanes[0].Ceiling) || last.Sequence != 4095 {
			t.Errorf("the last ID of %+v is %+v", s.Lanes[0], last)
		}
		wantRefused(t, gen, firn.ErrFenced, "coasted to the end", "connection refused")
		time.Sleep(time.Second)
		wantRefused(t, brief, firn.ErrFenced, "may coast ran out")
	})
}

func TestABulkCallerLeavesTheEndOfAReserveToSmallCalls(t *testing.T) {
	for _, size := range []int{100, 1000, 1_000_000} {
		inBubble(t, func(t *testing.T) {
			st, cfg := newLink(), coasting
			cfg.TTL = time.Second
			gen := open(t, st, cfg)
			st.down.Store(true)
			time.Sleep(time.Minute)

			whole, bulk := gen.Status().InHand, make([]firn.ID, size)
			var err error
			for err == nil {
				err = gen.Fill(t.Context(), bulk)
			}
			wantError(t, err, firn.ErrFenced, "keeps its last", "connection refused")
			s := gen.Status()
			if s.Err != nil || s.InHand > whole/2+uint64(size) {
				t.Errorf("calls of %d stopped too early, with %+v", size, s)
			}
			if gen.Fill(t.Context(), bulk) == nil || gen.Status().InHand != s.InHand {
				t.Errorf("a refused call of %d took IDs", size)
			}
			// This is an hour's worth at 5 IDs a second.
			for range 3600 {
				fill(t, gen, 4)
				next(t, gen)
			}
			st.down.Store(false)
			time.Sleep(time.Second)
			fill(t, gen, size)
		})
	}
}
