package service

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/store/memstore"
)

func TestOnlyAFullServerClosesCountersAndEmptyOnesFirst(t *testing.T) {
	st := memstore.New()
	for name, strict := range map[string]bool{"plain:*": false, "strict": true} {
		if _, err := counter.Define(t.Context(), st, "", name, counter.Definition{Start: 1, Strict: strict}); err != nil {
			t.Fatal(err)
		}
	}
	s, err := New(st, Config{Generator: firn.Config{Logger: slog.New(slog.DiscardHandler)}, Counter: counter.Config{BlockSize: 100}})
	if err != nil {
		t.Fatal(err)
	}
	if err := s.own.open(t.Context()); err != nil {
		t.Fatal(err)
	}
	defer s.own.close()
	s.cache.limit = 4
	take := func(name string, want int64) {
		t.Helper()
		b, refusal := s.Issue(t.Context(), Call{Caller: s.access.unnamed}, Order{Kind: Counter, Counter: name, Count: 1})
		if want == 0 && (refusal == nil || refusal.Code != errcode.Overloaded) || want != 0 && (refusal != nil || b.numbers[0] != want) {
			t.Fatalf("%s gave %+v, %v; want %d", name, b, refusal, want)
		}
	}
	take("plain:a", 1)
	take("strict", 1)
	take("plain:b", 1)
	take("plain:c", 1)
	take("plain:d", 1) // closes the strict one, though another has been idle for longer
	take("plain:a", 2)
	take("plain:e", 1) // closes b, which has been idle for longest
	take("plain:c", 2)
	take("plain:b", 101)

	for name := range s.own.counters.open.Range {
		c, _ := s.own.counters.get(t.Context(), s.access.unnamed, name.(string))
		defer c.release()
	}
	take("strict", 0) // all are in use
}

func TestMoreKeysThanPlacesAreAllServed(t *testing.T) {
	st := memstore.New()
	if _, err := counter.Define(t.Context(), st, "", "day:*", counter.Definition{Start: 1, Strict: true}); err != nil {
		t.Fatal(err)
	}
	s, err := New(st, Config{Generator: firn.Config{Logger: slog.New(slog.DiscardHandler)}})
	if err != nil {
		t.Fatal(err)
	}
	if err := s.own.open(t.Context()); err != nil {
		t.Fatal(err)
	}
	defer s.own.close()
	const callers, keys = 16, 64
	s.cache.limit = 2 * callers
	var all sync.WaitGroup
	for caller := range callers {
		all.Go(func() {
			for i := range keys {
				o := Order{Kind: Counter, Counter: fmt.Sprint("day:", (caller*7+i)%keys), Count: 1}
				if _, refusal := s.Issue(t.Context(), Call{Caller: s.access.unnamed}, o); refusal != nil {
					t.Error(refusal)
				}
			}
		})
	}
	all.Wait()
	stored, err := counter.List(t.Context(), st, "")
	if err != nil || len(stored) != keys+1 || stored[0].Keys != keys {
		t.Fatalf("the store has %v, %v", stored, err)
	}
	for _, key := range stored[1:] {
		if key.Next != callers+1 {
			t.Errorf("after %d calls, %s stands at %d", callers, key.Name, key.Next)
		}
	}
	if s.own.counters.listing.latest().Found != nil {
		t.Error("first uses made the server list the counters")
	}
}
