package counter_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/testkit/lossystore"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

func TestAKeyHasItsFamilysSettingsHoweverItStarts(t *testing.T) {
	ctx, st := t.Context(), memstore.New()
	must(counter.Create(ctx, st, "", "day:older", 1))
	must(counter.Define(ctx, st, "", "day:*", counter.Definition{Start: 10, Strict: true, MaxKeys: 2}))
	must(counter.Define(ctx, st, "", "loose:*", counter.Definition{Start: 1}))
	for i, c := range []struct{ got, want error }{
		{second(counter.Create(ctx, st, "", "day:low", 9)), counter.ErrLowered},
		{second(counter.Raise(ctx, st, "", "day:low", 9)), counter.ErrLowered},
		{second(counter.Define(ctx, st, "", "loose:a", counter.Definition{Start: 1, Strict: true})), counter.ErrInvalid},
		{second(counter.Create(ctx, st, "", "day:created", 100)), nil},
		{second(counter.Create(ctx, st, "", "day:created", 100)), counter.ErrExists},
		{second(counter.Raise(ctx, st, "", "day:raised", 100)), nil},
		{second(counter.Raise(ctx, st, "", "day:older", 100)), nil},
		{second(counter.Create(ctx, st, "", "day:third", 100)), counter.ErrExhausted},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("call %d: %v, want %v", i, c.got, c.want)
		}
	}
	for _, name := range []string{"day:created", "day:raised", "day:older"} {
		for want := range int64(2) {
			c := must(counter.Open(ctx, st, name, counter.Config{}))
			wantNext(t, c, 100+want)
			_ = c.Close()
		}
	}
}

// startAtOnce takes a number of each key on so many servers at once, and returns how many calls failed.
func startAtOnce(t *testing.T, st store.Store, keys, servers int) int {
	var failed atomic.Int64
	var calls sync.WaitGroup
	for i := range keys * servers {
		calls.Go(func() {
			c, err := counter.Open(t.Context(), st, fmt.Sprint("day:", i%keys), counter.Config{Logger: quiet})
			if err == nil {
				_, err = c.Next(t.Context())
			}
			if err != nil && !errors.Is(err, counter.ErrExhausted) {
				t.Error(err)
			}
			if err != nil {
				failed.Add(1)
			}
			_ = c.Close()
		})
	}
	calls.Wait()
	return int(failed.Load())
}

func TestManyKeysStartAtOnceAndAreCountedExactly(t *testing.T) {
	for _, c := range []struct{ members, servers, maxKeys, wantKeys int }{
		{1, 1, 1000, 200}, {1, 3, 1000, 200}, {2, 1, 1000, 200}, {2, 3, 1000, 200}, {1, 1, 150, 150},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, first, second := t.Context(), lossystore.New(), lossystore.New()
			first.Latency, second.Latency = 5*time.Millisecond, 5*time.Millisecond
			var st store.Store = first
			if c.members == 2 {
				st = firn.WithWitness(first, second)
			}
			must(firn.CreateNamespace(ctx, st, firn.NamespaceConfig{}))
			must(counter.Define(ctx, st, "", "day:*", counter.Definition{Start: 1, Strict: true, MaxKeys: c.maxKeys}))

			began := time.Now()
			failed := startAtOnce(t, st, 200, c.servers)
			took := time.Since(began)
			all := must(counter.List(ctx, st, ""))
			if failed != 200-c.wantKeys || all[0].Keys != c.wantKeys || len(all)-1 != c.wantKeys || took > time.Second {
				t.Errorf("%+v: %d calls failed in %v, and the family counts %d of its %d keys",
					c, failed, took, all[0].Keys, len(all)-1)
			}
		})
	}
}

func TestStartsDoNotCountAsPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const perSecond = 20
		st := newStore(t, 1)
		for restart := range 10 {
			c := open(t, st, counter.Config{Reserve: time.Minute * time.Duration(restart%2)})
			for range 10 * perSecond {
				must(c.Next(t.Context()))
				time.Sleep(time.Second / perSecond)
			}
			_ = c.Close()
			if pace := must(record.DecodeCounter(key, read(t, st).Value)).Usage.Pace; pace > perSecond {
				t.Fatalf("the record says %v a second", pace)
			}
		}
		c := open(t, st, counter.Config{})
		for range 600 * perSecond {
			must(c.Next(t.Context()))
			time.Sleep(time.Second / perSecond)
		}
		if pace := must(record.DecodeCounter(key, read(t, st).Value)).Usage.Pace; pace < 18 || pace > 22 {
			t.Errorf("after ten steady minutes the record says %v a second", pace)
		}
	})
}
