package issue

import (
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
)

// stepped is a machine whose wall clock can step. Unlike firn.Config.Now, it
// leaves the issuer to find that out through its anchor.
type stepped struct {
	host.Host
	by atomic.Int64
}

func (s *stepped) Wall() time.Time { return s.Host.Wall().Add(time.Duration(s.by.Load())) }

// virtual has the epoch at which testing/synctest begins.
var virtual, _ = layout.Parse("time=41,worker=10,sequence=12,epoch=1999-01-01")

func newStepped() (*Issuer, *stepped) {
	h := &stepped{Host: host.NewSystem()}
	i := New(Options{
		Host: h, Policy: Policy{MaxWait: 2 * time.Second}, Logger: slog.New(slog.DiscardHandler),
		Alert: func(alert.Event) {}, Renew: host.NewSignal(),
	})
	i.Begin(Era{Layout: virtual})
	return i, h
}

func minuteFromNow(h host.Host, l layout.Layout, worker int) Window {
	now, fence := layout.At(h.Wall()), h.Mono().Add(time.Minute)
	return Window{Worker: worker, Era: Era{Layout: l}, Start: now - 1, Ceiling: now.Add(time.Minute), Fence: fence}
}

func extendNow(i *Issuer, h host.Host) { i.Extend(minuteFromNow(h, virtual, 0)) }

func wantPresent(t *testing.T, i *Issuer, h host.Host) {
	t.Helper()
	id, err := i.Next(t.Context())
	if tick, _, _, _ := virtual.Split(id); err != nil || virtual.Start(tick) != layout.At(h.Wall()) {
		t.Errorf("at %v got %v, %v", h.Wall(), virtual.Start(tick), err)
	}
}

func TestStepBeforeTheFirstWindow(t *testing.T) {
	for _, by := range []time.Duration{-20 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			i, h := newStepped()
			h.by.Add(int64(by))
			extendNow(i, h)
			wantPresent(t, i, h)
		})
	}
}

func TestAWindowOfAComingEraDoesNotEndThePresentOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, h := newStepped()
		early := minuteFromNow(h, virtual, 1)
		early.Claim, early.Start = "early", early.Start.Add(30*time.Second)
		early.Era.Floor = virtual.Highest(virtual.TickAt(early.Start))
		i.Extend(early)
		if _, err := i.Next(t.Context()); !errors.Is(err, errs.ErrFenced) {
			t.Errorf("got %v", err)
		}
		extendNow(i, h)
		wantPresent(t, i, h)
	})
}

func TestWatcherFollowsSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, h := newStepped()
		extendNow(i, h)
		go i.Watch(t.Context())
		step := func(by time.Duration) {
			h.by.Add(int64(by))
			time.Sleep(watchInterval + 1)
		}
		step(10 * time.Second)
		wantPresent(t, i, h)
		step(-5 * time.Second)
		if _, err := i.Next(t.Context()); !errors.Is(err, errs.ErrClockBehind) {
			t.Errorf("got %v", err)
		}
		step(5 * time.Second)
		wantPresent(t, i, h)
		if n := i.Status().Counts; n.StepsForward != 2 || n.StepsBack != 1 || n.Issued != 2 {
			t.Errorf("counted %+v", n)
		}
	})
}

// Without the reset, hours of refused calls would carry into the tick.
func TestOvershootIsReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, h := newStepped()
		extendNow(i, h)
		wantPresent(t, i, h)
		s := i.span.Load()
		s.word.Add(2 * maxCapacity)
		b, wait := i.take(s, 1, i.clock.read())
		w := word(s.word.Load())
		if b.count != 0 || wait != time.Millisecond || w.pos() != s.capacity || w.ticks() != 0 {
			t.Errorf("granted %d, with a wait of %v and the word %x", b.count, wait, w)
		}
	})
}

func TestIDsRiseWhileAHolderMovesInASequenceFirstLayout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, h := newStepped()
		l, _ := layout.Parse("time=41,sequence=4,worker=4,epoch=1999-01-01")
		i.Begin(Era{Layout: l})
		i.Extend(minuteFromNow(h, l, 0), minuteFromNow(h, l, 1))
		ids := make([]int64, 100)
		if err := Fill(t.Context(), i, ids); err != nil || !slices.IsSorted(ids) {
			t.Errorf("got %v, %v", ids, err)
		}
	})
}
