package block

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
)

type resumable struct {
	host.Host
	resumes atomic.Uint64
}

func (r *resumable) Resumes() uint64 { return r.resumes.Load() }

// newResumable returns a dispenser whose source takes a second, and starts each block at the next hundred.
func newResumable(t *testing.T, strict bool) (*Dispenser, *resumable) {
	h, d := &resumable{Host: host.NewSystem()}, new(Dispenser)
	var leases atomic.Int64
	source := func(_ context.Context, size int64) (Block, error) {
		first := 100 * leases.Add(1)
		time.Sleep(time.Second)
		return Block{First: first, Last: first + size - 1}, nil
	}
	d.Init(Config{Host: h, Source: source, MinSize: 10, MaxSize: 10, Timeout: time.Minute, Alert: func(alert.Event) {}})
	d.Start(strict, 0)
	t.Cleanup(func() {
		d.Close()
		time.Sleep(time.Minute)
	})
	return d, h
}

func TestAResumeDropsEveryBlockThatWasAskedForBeforeIt(t *testing.T) {
	for spare, wait := range map[string]time.Duration{"on its way": time.Second / 2, "in hand": 2 * time.Second} {
		for _, size := range []int{1, 3} {
			synctest.Test(t, func(t *testing.T) {
				d, h := newResumable(t, false)
				ids := make([]int64, size)
				// The second number has the next block fetched.
				err := d.Fill(t.Context(), make([]int64, 2))
				if err != nil {
					t.Fatal(err)
				}
				time.Sleep(wait)
				h.resumes.Add(1)
				if size == 1 {
					ids[0], err = d.Next(t.Context())
				} else {
					err = d.Fill(t.Context(), ids)
				}
				if err != nil || ids[0] != 300 {
					t.Errorf("with the spare block %s: got %v, %v", spare, ids, err)
				}
			})
		}
	}
}

func TestAStrictCounterAsksAgainAfterAResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, h := newResumable(t, true)
		time.AfterFunc(time.Second/2, func() { h.resumes.Add(1) })
		if id, err := d.Next(t.Context()); id != 200 || err != nil {
			t.Errorf("got %d, %v", id, err)
		}
	})
}

func TestAResumedProcessLeavesTheBlockOfALostReplyToItsTwin(t *testing.T) {
	h, m := &resumable{Host: host.NewSystem()}, memory{seen: unseen}
	written := record.Counter{Ceiling: 20, Lease: record.Lease{Token: m.newToken(h), From: 10}}
	for resumes, want := range []int64{10, 20} {
		h.resumes.Store(uint64(resumes))
		m.forgetIfResumed(h)
		if got := m.freeAbove(replica.Counter{Records: []record.Counter{written}}); got != want {
			t.Errorf("after %d resumes it leases above %d", resumes, got)
		}
	}
}
