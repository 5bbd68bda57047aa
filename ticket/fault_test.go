package ticket_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/ticket"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if t.Failed() || time.Now().After(deadline) {
			t.Fatal("gave up waiting for ", what)
		}
	}
}

func TestServerKilledUnderLoad(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, kind *sqltest.Kind) {
		victim := kind.DatabaseOn(t, kind.Private(t))
		if kind == sqltest.Postgres { // An ordinary client would now lose commits.
			must(t, victim.Server.RestartWith("synchronous_commit=off", "wal_writer_delay=10s"))
		}
		var log sqltest.Log
		cfg := patient
		cfg.Logger = log.Logger()
		s, err := tryWith(t, cfg, victim.URL()+"&pool_max_conns=16", kind.Database(t).URL()+"&pool_max_conns=16")
		must(t, err)

		var byParity [2]atomic.Int64
		var stop atomic.Bool
		var wg sync.WaitGroup
		issued := make([][]firn.ID, 16)
		for i := range issued {
			wg.Go(func() {
				for !stop.Load() {
					id, err := s.Next(t.Context())
					if err != nil {
						t.Error(err)
						return
					}
					issued[i] = append(issued[i], id)
					if byParity[id%2].Add(1) > 600 {
						time.Sleep(30 * time.Millisecond) // leaves the CPU to the restart
					}
				}
			})
		}
		finish := func() { stop.Store(true); wg.Wait() }
		defer finish()
		await := func(what string, parity int) {
			want := byParity[parity].Load() + 200
			eventually(t, what, func() bool { return byParity[parity].Load() >= want })
		}
		await("IDs from the first server", 1)
		victim.Server.Kill()
		await("IDs from the survivor", 0)
		must(t, victim.Server.Restart())
		await("IDs from the restarted server", 1)
		finish()

		wantDistinct(t, slices.Concat(issued...))
		if got := log.String(); !strings.Contains(got, "cannot issue") || !strings.Contains(got, "issues again") {
			t.Errorf("the log misses the failure or the return:\n%s", got)
		}
	})
}

func TestSilentServerLeavesTimeForTheOther(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, kind *sqltest.Kind) {
		a, b := kind.Database(t), kind.Database(t)
		p := proxy.New(t, a.Server.Addr())
		s := open(t, a.Via(p.Addr()), b.URL())
		wantIDs(t, take(t, s, 2), 1, 2)
		p.DropReplies()
		for _, want := range []firn.ID{4, 6} {
			ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
			id, err := s.Next(ctx)
			cancel()
			if id != want || err != nil {
				t.Fatalf("Next = %d, %v; want %d", id, err, want)
			}
		}
	})
}

func TestLostReplyLeavesAGap(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		p := proxy.New(t, db.Server.Addr())
		s := open(t, db.Via(p.Addr()))
		wantIDs(t, take(t, s, 1), 1)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		p.DropRepliesWhen(func() bool {
			var last int
			landed := db.QueryRow("SELECT last_id FROM firn_tickets FOR UPDATE").Scan(&last) == nil && last == 2
			if landed {
				cancel()
			}
			return landed
		})
		_, err := s.Next(ctx)
		wantError(t, err, context.Canceled)
		p.Heal()
		wantIDs(t, take(t, s, 1), 3)
	})
}

// A server that is down at the start is checked when it answers.
func TestLateServerIsChecked(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, kind *sqltest.Kind) {
		d := tables{kind.Database(t)}
		open(t, d.urls(t, "a b")...)
		open(t, d.urls(t, "x y")...)
		for late, cause := range map[string]string{"a": "list has it as number 2", "y": "another set", "c": "does not exist"} {
			first, second := proxy.New(t, d.Server.Addr()), proxy.New(t, d.Server.Addr())
			second.Cut()
			s := open(t, d.Via(first.Addr())+"&table=a", d.Via(second.Addr())+"&table="+late)
			second.Heal()
			first.Cut()
			_, err := s.Next(t.Context())
			wantError(t, err, ticket.ErrUnavailable, cause)
		}
	})
}

func TestEmptiedOrDroppedTableNeverStartsAgain(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, kind *sqltest.Kind) {
		d := tables{kind.Database(t)}
		running := open(t, d.urls(t, "a b")...)
		wantIDs(t, take(t, running, 2), 1, 2)
		d.Run(t, "TRUNCATE TABLE a")
		wantIDs(t, take(t, running, 2), 4, 6)
		wantIDs(t, take(t, open(t, d.urls(t, "a b")...), 2), 8, 10)

		d.Run(t, "DROP TABLE a")
		wantIDs(t, take(t, running, 2), 12, 14)
		d.refuses(t, "a b", ticket.ErrMismatch, "lost its table")
		d.refuses(t, "a down", ticket.ErrUnavailable)

		alone := open(t, d.urls(t, "alone")...)
		d.Run(t, "TRUNCATE TABLE alone")
		_, err := alone.Next(t.Context())
		wantError(t, err, ticket.ErrSetBack, "emptied")
		d.refuses(t, "alone", ticket.ErrSetBack, "emptied")

		d.Run(t, "DROP TABLE alone")
		open(t, d.urls(t, "alone")...)
		_, err = alone.Next(t.Context())
		wantError(t, err, ticket.ErrMismatch, "another set")
	})
}

func TestRestoredServerStopsUntilRaised(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		s := open(t, db.URL())
		wantIDs(t, take(t, s, 3), 1, 2, 3)
		db.Run(t, "UPDATE firn_tickets SET last_id = 1")
		_, err := s.Next(t.Context())
		wantError(t, err, ticket.ErrSetBack, "from 3 to 1")
		_, err = s.Next(t.Context())
		wantError(t, err, ticket.ErrSetBack)
		_, err = try(t, db.URL())
		wantError(t, err, ticket.ErrSetBack, "raise its last_id")

		db.Run(t, sqltest.Documented(t, "../docs/tickets.md", "Raise a server")...)
		wantIDs(t, take(t, s, 1), 5000001)
	})
}

// In a failover, calls wait for a connection while earlier ones still finish.
func TestCallThatWaitedNoticesASetBack(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres.Database(t)
	config, err := pgx.ParseConfig(db.URL())
	must(t, err)
	var meanwhile func()
	pool := stdlib.OpenDB(*config, stdlib.OptionBeforeConnect(func(context.Context, *pgx.ConnConfig) error {
		if do := meanwhile; do != nil {
			meanwhile = nil
			do()
		}
		return nil
	}))
	defer pool.Close()
	pool.SetMaxIdleConns(0)
	s, err := ticket.New(t.Context(), []ticket.Server{{DB: pool}}, patient)
	must(t, err)
	wantIDs(t, take(t, s, 1), 1)
	meanwhile = func() {
		wantIDs(t, take(t, s, 1), 2)
		db.Run(t, "UPDATE firn_tickets SET last_id = 1", "ALTER SEQUENCE firn_tickets_seq RESTART")
	}
	id, err := s.Next(t.Context())
	if err == nil {
		t.Fatalf("ID %d was issued after 1 and 2", id)
	}
	wantError(t, err, ticket.ErrSetBack, "from 2 to 1")
}

func TestResetSequenceRepeatsNothing(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres.Database(t)
	wantIDs(t, take(t, open(t, db.URL()), 2), 1, 2)
	db.Run(t, "ALTER SEQUENCE firn_tickets_seq RESTART")
	wantIDs(t, take(t, open(t, db.URL()), 2), 3, 4)
}
