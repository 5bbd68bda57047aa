package counter_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

func defineFormatted(t *testing.T, name string, def counter.Definition) store.Store {
	t.Helper()
	st := memstore.New()
	def.Start = 1
	must(counter.Define(t.Context(), st, "", name, def))
	return st
}

func openFormatted(t *testing.T, st store.Store, name string) *counter.Formatted {
	t.Helper()
	f := must(counter.OpenFormatted(t.Context(), st, name, counter.Config{}))
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func wantNumber(t *testing.T, f *counter.Formatted, doc counter.Document, want string) {
	t.Helper()
	if got, err := f.Next(t.Context(), doc); got != want || err != nil {
		t.Errorf("%+v gave %q, %v; want %q", doc, got, err, want)
	}
}

func TestNumberingStartsAgainAtMidnightInTheFormatsZone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.December, 31, 22, 59, 59, 0, time.UTC)))
		format := counter.Format{Pattern: "ORD-{YYYY}{MM}{DD}-{N:4}", Zone: "Europe/Berlin"}
		st := defineFormatted(t, "Orders", counter.Definition{Strict: true, Format: format})
		a, b := openFormatted(t, st, "orders"), openFormatted(t, st, "orders")
		wantNumber(t, a, counter.Document{}, "ORD-20261231-0001")
		wantNumber(t, b, counter.Document{}, "ORD-20261231-0002")
		time.Sleep(time.Second)
		wantNumber(t, a, counter.Document{}, "ORD-20270101-0001")
		// A late document, or a process whose clock is behind, goes on with the old day.
		wantNumber(t, b, counter.Document{Date: "2026-12-31"}, "ORD-20261231-0003")

		info := must(counter.Inspect(t.Context(), st, "", "orders"))
		if info.Name != "orders:*" || info.Format != format || info.Keys != 2 {
			t.Errorf("the counter is %+v", info)
		}
	})
}

func TestEachScopeIsASeriesOfItsOwn(t *testing.T) {
	st := defineFormatted(t, strings.Repeat("t", 63), counter.Definition{Format: counter.Format{Pattern: "{scope}-{N}"}})
	f := openFormatted(t, st, strings.Repeat("t", 63))
	long := strings.Repeat("É", 63)
	for _, scope := range []string{
		"acme", "Acme", "@acme", ".40acme", "007", "7", "*", "a:*", "a:b:c:d:e:f:g:h:i", "{N}", "all", "o'; --", "東京",
		long + "a", long + "b", strings.Repeat("a", 128),
	} {
		wantNumber(t, f, counter.Document{Scope: scope}, scope+"-1")
		wantNumber(t, f, counter.Document{Scope: scope}, scope+"-2")
	}
}

func TestNoFormattedNumberRepeatsWhileSeriesAreClosedAndOpened(t *testing.T) {
	st := defineFormatted(t, "tickets", counter.Definition{Format: counter.Format{Pattern: "{scope}-{N}"}})
	f := openFormatted(t, st, "tickets")
	f.SetMaxIdle(2)
	var seen sync.Map
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			numbers := make([]string, 3)
			for i := range 200 {
				if err := f.Fill(t.Context(), counter.Document{Scope: fmt.Sprint((caller + i) % 16)}, numbers); err != nil {
					t.Error(err)
					return
				}
				for _, number := range numbers {
					if _, repeated := seen.LoadOrStore(number, true); repeated {
						t.Errorf("%s was issued twice", number)
					}
				}
			}
		})
	}
	callers.Wait()
	if open := f.OpenSeries(); open != 2 {
		t.Errorf("%d series are open", open)
	}
	_ = f.Close()
	if _, err := f.Next(t.Context(), counter.Document{Scope: "1"}); !errors.Is(err, firn.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestWrongUsesOfFormats(t *testing.T) {
	ctx := t.Context()
	format := counter.Format{Pattern: "{scope}-{N}"}
	st := defineFormatted(t, "tickets", counter.Definition{Format: format, MaxKeys: 1})
	must(counter.Create(ctx, st, "", "plain", 1))
	f := openFormatted(t, st, "tickets")
	define := func(name string, format counter.Format) error {
		return second(counter.Define(ctx, st, "", name, counter.Definition{Format: format}))
	}
	for i, c := range []struct{ got, want error }{
		{define("plain", format), counter.ErrExists},
		{define("tickets", format), counter.ErrExists},
		{define("tickets", counter.Format{}), counter.ErrExists},
		{define("a:b", format), counter.ErrInvalid},
		{define("a", counter.Format{Pattern: "{scope}{N}"}), counter.ErrInvalid},
		{define("a", counter.Format{Zone: "UTC"}), counter.ErrInvalid},
		{second(counter.Open(ctx, st, "tickets", counter.Config{})), counter.ErrFormatted},
		{second(counter.Raise(ctx, st, "", "tickets", 9)), counter.ErrFormatted},
		{second(counter.OpenFormatted(ctx, st, "plain", counter.Config{})), counter.ErrInvalid},
		{second(counter.OpenFormatted(ctx, st, "tikcets", counter.Config{})), counter.ErrNotFound},
		{second(new(counter.Formatted).Next(ctx, counter.Document{})), counter.ErrInvalid},
		{second(f.Next(ctx, counter.Document{})), counter.ErrInvalid},
		{second(f.Next(ctx, counter.Document{Scope: "a", Date: "31.12.2026"})), counter.ErrInvalid},

		{second(f.Next(ctx, counter.Document{Scope: "a"})), nil},
		{second(f.Next(ctx, counter.Document{Scope: "b"})), counter.ErrExhausted},
		{second(counter.RaiseKeyLimit(ctx, st, "", "tickets", 3)), nil},
		{second(counter.RaiseKeyLimit(ctx, st, "", "tickets", 2)), counter.ErrLowered},
		{second(counter.RaiseKeyLimit(ctx, st, "", "plain", 2)), counter.ErrInvalid},
		{second(counter.Retire(ctx, st, "", "tickets")), nil},
		{second(f.Next(ctx, counter.Document{Scope: "b"})), firn.ErrRetired},
		{second(counter.Revive(ctx, st, "", "tickets")), nil},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("call %d: %v, want %v", i, c.got, c.want)
		}
	}
	wantNumber(t, f, counter.Document{Scope: "b"}, "b-1")
}

func ExampleOpenFormatted() {
	ctx, st := context.Background(), memstore.New()
	format := counter.Format{Pattern: "{scope}/{FY}-{FYEND:2}/{N:4}", Zone: "Asia/Kolkata", FiscalStart: time.April}
	if _, err := counter.Define(ctx, st, "", "orders", counter.Definition{Start: 1, Format: format}); err != nil {
		log.Panic(err)
	}

	orders, err := counter.OpenFormatted(ctx, st, "orders", counter.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer orders.Close()
	fmt.Println(orders.Next(ctx, counter.Document{Scope: "PUNE", Date: "2027-03-31"}))
	fmt.Println(orders.Next(ctx, counter.Document{Scope: "PUNE", Date: "2027-04-01"}))
	// Output:
	// PUNE/2026-27/0001 <nil>
	// PUNE/2027-28/0001 <nil>
}
