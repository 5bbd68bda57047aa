package ticket_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/ticket"
	"github.com/firnid/firn/ticket/ticketurl"
)

func TestRaise(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		a, b := kind.Database(t), kind.Database(t)
		list := a.URL() + "," + b.URL()
		_, err := ticketurl.Raise(t.Context(), list, 100, patient)
		wantError(t, err, ticket.ErrUnavailable, "set up")
		s := open(t, list)
		wantIDs(t, take(t, s, 4), 1, 2, 3, 4)
		if found, err := ticketurl.Examine(t.Context(), list); err != nil || len(found) != 0 {
			t.Errorf("Examine = %q, %v", found, err)
		}
		a.Run(t, "UPDATE firn_tickets SET last_id = 1")
		wantIDs(t, take(t, s, 2), 6, 8)
		if got, err := ticketurl.Inspect(t.Context(), list, patient); err != nil || !got[0].SetBack || got[1].SetBack || got[1].Last != 8 {
			t.Errorf("Inspect = %+v, %v", got, err)
		}
		_, err = ticketurl.Raise(t.Context(), list, 1, patient)
		wantError(t, err, errs.ErrSetBack, "too low")
		_, err = ticketurl.Raise(t.Context(), b.URL()+","+a.URL(), 900, patient)
		wantError(t, err, ticket.ErrMismatch)
		for _, want := range []firn.ID{101, 103} {
			_, err = ticketurl.Raise(t.Context(), list, 100, patient)
			must(t, err)
			wantIDs(t, take(t, open(t, list), 2), want, want+1)
		}
	})
}

// These checks reconfigure their server, so they take turns on one of their own.
func TestServerSettings(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.DatabaseOn(t, kind.Private(t))
		if kind == sqltest.Postgres {
			must(t, db.Server.RestartWith("default_transaction_isolation=serializable", "client_min_messages=error"))
		} else {
			must(t, db.Server.RestartWith("log-bin=log", "binlog-format=STATEMENT", "transaction-isolation=READ-COMMITTED", "sql-mode=EMPTY_STRING_IS_NULL"))
		}
		s := open(t, db.URL()+"&pool_max_conns=32")
		issued := make([][]firn.ID, 32)
		var wg sync.WaitGroup
		for i := range issued {
			wg.Go(func() { issued[i] = take(t, s, 20) })
		}
		wg.Wait()
		wantDistinct(t, slices.Concat(issued...))

		// The second attempt of each finds the first one's write, which no replica has.
		if kind != sqltest.Postgres {
			db.Run(t, "SET GLOBAL binlog_format = 'ROW'")
		}
		db.Run(t, "UPDATE firn_tickets SET state = 'joined'")
		db.AwaitAbsentReplica(t)
		for what, call := range map[string]func(context.Context) error{
			"a first start": func(ctx context.Context) error {
				s, err := ticketurl.Open(ctx, db.URL(), ticket.Config{Floor: 5000, Logger: patient.Logger, Timeout: patient.Timeout})
				s.Close()
				return err
			},
			"a raise": func(ctx context.Context) error {
				_, err := ticketurl.Raise(ctx, db.URL(), 9000, patient)
				return err
			},
		} {
			for attempt := range 2 {
				if err := db.CancellingWaits(t, nil, func() error { return call(t.Context()) }); err == nil {
					t.Errorf("attempt %d at %s succeeded with no replica", attempt+1, what)
				} else {
					sqltest.WantError(t, err, "wait")
				}
			}
		}
	})
}
