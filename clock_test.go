package firn_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/firnid/firn"
)

func TestSmallStepBackWaits(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		clock, j := new(skewed), new(journal)
		gen := open(t, newLink(), firn.Config{Now: clock.now, OnEvent: j.add})
		before := next(t, gen)
		clock.step(-time.Second)
		if after := next(t, gen); after != before+1 || gen.Status().Err != nil || gen.Status().ClockBehind != time.Second {
			t.Errorf("%d came after %d, with %+v", after, before, gen.Status())
		}

		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		err := gen.Fill(ctx, make([]firn.ID, 5000))
		wantError(t, err, context.DeadlineExceeded)
		wantError(t, err, firn.ErrClockBehind, "800ms")

		began := time.Now()
		if wantRising(t, before+1, next(t, gen)); time.Since(began) != 801*time.Millisecond {
			t.Errorf("waited %v", time.Since(began))
		}
		j.want(t)
		if steps := gen.Status().Counts.StepsBack; steps != 1 {
			t.Errorf("counted %d steps", steps)
		}
	})
}

func TestLargeStepBackStops(t *testing.T) {
	for _, idle := range []time.Duration{0, time.Minute} {
		inBubble(t, func(t *testing.T) {
			clock, j := new(skewed), new(journal)
			gen := open(t, newLink(), firn.Config{Now: clock.now, OnEvent: j.add})
			before := next(t, gen)
			time.Sleep(idle)
			clock.step(-45 * time.Second)
			wantRefused(t, gen, firn.ErrClockBehind, "borrow")
			time.Sleep(42 * time.Second)
			wantRefused(t, gen, firn.ErrClockBehind)
			time.Sleep(3 * time.Second)
			wantRising(t, before, next(t, gen))
			j.want(t, firn.EventClockBehind, firn.EventRecovered)
		})
	}
}

func TestBorrowGoesOnInLogicalTime(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		clock, j := new(skewed), new(journal)
		gen := open(t, newLink(), firn.Config{Now: clock.now, OnEvent: j.add, OnClockBack: firn.Borrow, Layout: must(firn.ParseLayout("time=41,worker=2,sequence=2,tick=10ms"))})
		ids := fill(t, gen, 1)
		clock.step(-time.Minute)

		// Logical time runs no faster than real time, past the first window's end.
		began := time.Now()
		ids = append(ids, fill(t, gen, 20_000)...)
		if s, took := gen.Status(), time.Since(began); !s.Borrowing || s.Err != nil || took < 49*time.Second || took > 51*time.Second {
			t.Errorf("took %v, with %+v", took, s)
		}
		// No call stalls while the clock closes the last MaxWait.
		for gen.Status().Borrowing {
			began = time.Now()
			if ids = append(ids, next(t, gen)); time.Since(began) > 10*time.Millisecond {
				t.Fatalf("a call took %v", time.Since(began))
			}
			time.Sleep(100 * time.Millisecond)
		}
		wantRising(t, ids...)
		j.want(t, firn.EventBorrowing, firn.EventRecovered)

		clock.step(-61 * time.Minute)
		wantRefused(t, gen, firn.ErrClockBehind, "1h0m0s may be borrowed")
	})
}

func TestRestartWithTheClockBack(t *testing.T) {
	for _, crashed := range []bool{false, true} {
		inBubble(t, func(t *testing.T) {
			restart := func(cfg firn.Config) (firn.ID, *firn.Generator, error) {
				st := newLink()
				gen := open(t, st, firn.Config{Node: "a"})
				last := next(t, gen)
				st.down.Store(crashed)
				_ = gen.Close()
				cfg.Now = skewedBy(-5 * time.Second).now
				gen, err := tryOpen(t, st.another(), cfg)
				return last, gen, err
			}
			_, _, err := restart(firn.Config{Node: "a"})
			wantError(t, err, firn.ErrClockBehind, "5s", "another node name")
			_, _, err = restart(firn.Config{Node: "a", OnClockBack: firn.Borrow, MaxBorrow: 4 * time.Second})
			wantError(t, err, firn.ErrClockBehind, "4s may be borrowed")

			last, gen, err := restart(firn.Config{Node: "a", OnClockBack: firn.Borrow})
			wantRising(t, last, next(t, must(gen, err)))
			last, gen, err = restart(firn.Config{Node: "b"})
			if fields(next(t, must(gen, err))).Worker == fields(last).Worker {
				t.Error("another node took the worker whose ceiling is ahead")
			}
		})
	}
}

func TestRecordFromTheFutureIsSkippedIfTheClockIsConfirmed(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j := newLink(), new(journal)
		st.hasClock = true
		wrong := open(t, st, firn.Config{Node: "a", Now: skewedBy(time.Hour).now, MaxSkew: -1})
		stranded := fields(next(t, wrong)).Worker
		must(0, wrong.Close())
		if fields(next(t, open(t, st, firn.Config{Node: "a", OnEvent: j.add}))).Worker == stranded {
			t.Error("the stranded worker was used")
		}
		j.want(t, firn.EventRecordSkipped)
	})
}

func TestStepForwardRenewsAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, clock := newLink(), new(skewed)
		gen, began := open(t, st, firn.Config{Now: clock.now}), time.Now()
		clock.step(time.Hour)
		if f := fields(next(t, gen)); !f.Time.Equal(clock.now()) || time.Since(began) > 0 {
			t.Errorf("after %v an ID has %v", time.Since(began), f.Time)
		}

		st.down.Store(true)
		clock.step(time.Hour)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := gen.Next(ctx)
		wantError(t, err, context.DeadlineExceeded, "extend the window")
		wantError(t, gen.Status().Err, firn.ErrFenced, "connection refused")
	})
}

func TestFarAheadOfTheStore(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, clock, j := newLink(), new(skewed), new(journal)
		st.hasClock = true
		_, err := tryOpen(t, st, firn.Config{Now: skewedBy(61 * time.Second).now})
		wantError(t, err, firn.ErrClockAhead, "1m1s after the store's clock")
		if offset := open(t, st, firn.Config{Now: skewedBy(59 * time.Second).now, Node: "b"}).Status().ClockOffset; offset != 59*time.Second {
			t.Errorf("the offset is %v", offset)
		}

		gen := open(t, st, firn.Config{Now: clock.now, WorkerRange: firn.Workers(0, 9), OnEvent: j.add})
		before := next(t, gen)
		clock.step(24 * time.Hour)
		wantRefused(t, gen, firn.ErrClockAhead)
		time.Sleep(time.Second)
		clock.step(-24 * time.Hour)
		wantRising(t, before, next(t, gen))
		j.want(t, firn.EventRenewalFailed, firn.EventClockAhead, firn.EventRecovered)

		// Not even the release may record the wrong time, or the node could not start again.
		clock.step(24 * time.Hour)
		must(0, gen.Close())
		st.hasClock = false
		wantRising(t, before, next(t, open(t, st, firn.Config{WorkerRange: firn.Workers(fields(before).Worker, fields(before).Worker)})))
	})
}

func TestFarAheadOfOtherHolders(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, ahead := newLink(), firn.Config{Node: "ahead", Now: skewedBy(time.Hour).now}
		for holders := 1; holders <= 3; holders++ {
			open(t, st, firn.Config{Node: fmt.Sprint(holders), Lanes: 4})
			gen, err := tryOpen(t, st, ahead)
			if holders == 3 {
				wantError(t, err, firn.ErrClockAhead, "3 other holders")
			} else {
				must(0, must(gen, err).Close())
			}
		}
	})
}

func TestOutsideTheLayout(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j := newLink(), new(journal)
		for cause, now := range map[error]time.Time{
			firn.ErrClockBehind: {},
			firn.ErrLayoutEnded: time.Date(3000, time.January, 1, 0, 0, 0, 0, time.UTC),
		} {
			_, err := tryOpen(t, st, firn.Config{Now: func() time.Time { return now }})
			wantError(t, err, cause)
		}
		_, err := firn.Inspect(t.Context(), st, "")
		wantError(t, err, firn.ErrNoNamespace)

		brief := must(firn.ParseLayout("time=14,worker=19,sequence=30,epoch=2026-06-01"))
		gen := open(t, st, firn.Config{Layout: brief, OnEvent: j.add})
		time.Sleep(time.Until(brief.End()) - 1)
		if id := next(t, gen); id <= 0 {
			t.Errorf("the last tick gave %d", id)
		}
		time.Sleep(time.Nanosecond)
		wantRefused(t, gen, firn.ErrLayoutEnded)
		j.want(t, firn.EventLayoutEnding, firn.EventLayoutEnded)
	})
}

func TestDeadHoldersDoNotFailOpen(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		// After a power cut the store has restarted leases whose records are an hour old.
		st := newLink()
		for holder := range 3 {
			open(t, st, firn.Config{Node: fmt.Sprint(holder), Now: skewedBy(-time.Hour).now})
		}
		st.down.Store(true)
		next(t, open(t, st.another(), firn.Config{}))
	})
}

func TestBorrowerResumesAfterAFloorChange(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, clock := newLink(), new(skewed)
		gen := open(t, st, firn.Config{Now: clock.now, OnClockBack: firn.Borrow})
		before := next(t, gen)
		clock.step(-10 * time.Minute)
		st.down.Store(true)
		time.Sleep(31 * time.Second)
		must(setLayout(t, st.another(), firn.Layout{}, 1000))
		st.down.Store(false)
		time.Sleep(2 * time.Second)
		began := time.Now()
		if wantRising(t, before, next(t, gen)); time.Since(began) > 0 || gen.Status().Floor != 1000 {
			t.Errorf("waited %v, with %+v", time.Since(began), gen.Status())
		}
	})
}

func TestStepForwardWithASilentStoreIsNotReady(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, clock := newLink(), new(skewed)
		gen := open(t, st, firn.Config{Now: clock.now})
		time.Sleep(time.Second)
		st.silent.Store(true)
		clock.step(time.Hour)
		time.Sleep(1200 * time.Millisecond)
		wantError(t, gen.Status().Err, firn.ErrFenced, "left the window")
	})
}
