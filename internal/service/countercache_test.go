package service

import (
	"log/slog"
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
	s.cache.limit = 2
	take := func(name string, want int64) {
		t.Helper()
		b, refusal := s.Issue(t.Context(), Call{Caller: s.access.unnamed}, Order{Kind: Counter, Counter: name, Count: 1})
		if want == 0 && (refusal == nil || refusal.Code != errcode.Overloaded) || want != 0 && (refusal != nil || b.numbers[0] != want) {
			t.Fatalf("%s gave %+v, %v; want %d", name, b, refusal, want)
		}
	}
	take("plain:a", 1)
	s.period.Add(2)
	take("strict", 1)
	s.period.Add(2)
	take("plain:b", 1) // closes the strict one, though the other has been idle for longer
	take("plain:a", 2)
	take("strict", 0) // both are in use
	s.period.Add(2)
	take("plain:a", 3)
	take("strict", 2)
	s.period.Add(2)
	take("plain:b", 101)
}
