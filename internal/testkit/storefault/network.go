package storefault

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store"
)

// unreachable shows that a silent or absent server holds nobody past a
// deadline, and is not mistaken for one that is set up wrongly.
func unreachable(w *world) {
	for _, connected := range []bool{false, true} {
		m := w.member("caller")
		get := func(ctx context.Context) error {
			_, err := m.tap.Get(ctx, store.GetRequest{Key: w.workerKey()})
			return err
		}
		open := func(ctx context.Context) error {
			_, err := firn.Open(ctx, m.tap, m.config)
			return err
		}
		if connected {
			w.check(get(w.ctx))
		}
		for _, fault := range []func(){m.proxy.Partition, m.proxy.Cut} {
			fault()
			for _, call := range []func(context.Context) error{get, open} {
				began := time.Now()
				ctx, cancel := context.WithTimeout(w.ctx, 200*time.Millisecond)
				err := call(ctx)
				cancel()
				if took := time.Since(began); err == nil || errors.Is(err, store.ErrUnusable) || took > 10*time.Second {
					w.Errorf("got %v after %v, want a passing error by the deadline", err, took)
				}
			}
		}
		m.proxy.Heal()
		w.await("the store connects again", func() bool { return get(w.ctx) == nil })
	}
}

// loseNextReply lets the next write land, and loses the reply that says so.
func (m *member) loseNextReply() {
	set := trap(func(ctx context.Context, req store.SwapRequest) (store.SwapResult, bool, error) {
		ctx, giveUp := context.WithCancel(ctx)
		defer giveUp()
		var landed atomic.Bool
		m.proxy.DropRepliesWhen(func() bool {
			res, err := m.direct.Get(m.ctx, store.GetRequest{Key: req.Key})
			if err != nil || string(res.Entry.Value) != string(req.Value) {
				return false
			}
			landed.Store(true)
			giveUp()
			return true
		})
		defer m.proxy.Heal()
		res, err := m.tap.Store.Swap(ctx, req)
		return res, err != nil && landed.Load(), err
	})
	m.tap.trap.Store(&set)
}

func lostReply(w *world) {
	holder := w.member("holder")
	holder.loseNextReply()
	holder.start()
	w.await("the reply to a claim is lost", holder.tap.sprung)
	holder.awaitHealth()

	holder.loseNextReply()
	w.await("the reply to a renewal is lost", holder.tap.sprung)
	holder.awaitHealth()
	if claims := holder.gen.Status().Counts.Claims; claims != 1 {
		w.Errorf("the holder made %d claims, want it to keep its first", claims)
	}

	holder.loseNextReply()
	_ = holder.gen.Close() // Either way the worker must pass on safely.
	w.member("successor").lagging().start().awaitHealth()
}

func lostRequest(w *world) {
	holder := w.member("holder").start()
	lists := holder.tap.lists.Load()
	set := trap(func(ctx context.Context, req store.SwapRequest) (store.SwapResult, bool, error) {
		holder.proxy.DropRequests()
		defer holder.proxy.Heal()
		res, err := holder.tap.Store.Swap(ctx, req)
		if err == nil || errors.Is(err, store.ErrUnusable) {
			w.Errorf("a write that never arrived returned %v", err)
		}
		return res, true, err
	})
	holder.tap.trap.Store(&set)
	w.await("a renewal is lost", holder.tap.sprung)
	holder.awaitHealth()
	// A listing grows with the fleet, so renewals must do without.
	if c := holder.gen.Status().Counts; c.Claims != 1 || c.RenewalFailures == 0 || holder.tap.lists.Load() != lists {
		w.Errorf("got %+v and %d more listings, want one claim, a failed renewal and no listing", c, holder.tap.lists.Load()-lists)
	}
	_ = holder.gen.Close()
	w.member("successor").lagging().start().awaitHealth()
}

// slowThenSilent ends on an acknowledgement that took longer than the fence's
// margin, which a fence counted from the reply would not survive.
func slowThenSilent(m *member) {
	m.proxy.DelayReplies(m.TTL / 8)
	set := trap(func(ctx context.Context, req store.SwapRequest) (store.SwapResult, bool, error) {
		res, err := m.tap.Store.Swap(ctx, req)
		if err == nil {
			m.proxy.Partition()
		}
		return res, err == nil, err
	})
	m.tap.trap.Store(&set)
	m.await("a slow renewal succeeds", m.tap.sprung)
}

func fenceBeforeRival(w *world, isolate func(*member)) {
	holder := w.member("holder").start()
	w.await("the holder issues", func() bool { return holder.next() == nil })
	isolate(holder)
	w.await("the lease ends", func() bool {
		acks := holder.tap.acks.Load()
		if w.read(w.workerKey()).Held {
			return false
		}
		// A call alone would not show a late fence, since the window ends too.
		left, err := holder.gen.Status().FenceIn, holder.next()
		// A reply that was already on its way may have moved the fence.
		if (left > 0 || !errors.Is(err, firn.ErrFenced)) && holder.tap.acks.Load() == acks {
			w.Fatalf("a rival could claim the worker, but its holder has %v left and returns %v", left, err)
		}
		return true
	})

	rival := w.member("rival").lagging().start()
	rival.awaitHealth()
	holder.proxy.Heal()
	w.await("the holder learns of its loss", func() bool {
		return holder.alerted(firn.EventWorkerLost) || holder.alerted(firn.EventStoreSetBack)
	})
	_ = rival.gen.Close()
	holder.awaitHealth()
}
