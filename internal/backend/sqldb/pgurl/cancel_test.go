package pgurl

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/sqltest"
)

func TestCancelRequests(t *testing.T) {
	server := postgres.New(t)
	admin, err := server.Open("postgres")
	sqltest.Must(t, err)
	t.Cleanup(func() { admin.Close() })

	t.Run("WaitBehindAPooler", func(t *testing.T) {
		pool, err := Open(postgres.URL(server.Pooler(t), "postgres"))
		sqltest.Must(t, err)
		defer pool.DB.Close()
		if took := abandonStatement(t, admin, pool.DB); took < cancelGrace {
			t.Errorf("the statement was cancelled after %v, want no sooner than %v", took, cancelGrace)
		}
	})
	t.Run("GoAtOnceToTheServer", func(t *testing.T) {
		config, err := pgx.ParseConfig(server.URL())
		sqltest.Must(t, err)
		// A request that waited out this grace would never be sent.
		db := sql.OpenDB(newGraceConnector(*config, time.Hour))
		defer db.Close()
		abandonStatement(t, admin, db)
	})
}

// abandonStatement gives up on a statement that only a cancel request ends,
// and returns how long it ran on.
func abandonStatement(t *testing.T, admin, db *sql.DB) time.Duration {
	t.Helper()
	awaitSleepers := func(want int) {
		t.Helper()
		for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			var got int
			sqltest.Must(t, admin.QueryRow("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'").Scan(&got))
			if got == want {
				return
			}
		}
		t.Fatalf("gave up waiting until %d statements run", want)
	}
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	result := make(chan error, 1)
	go func() {
		_, err := db.ExecContext(ctx, "SELECT pg_sleep(3600)")
		result <- err
	}()
	awaitSleepers(1)
	began := time.Now()
	giveUp()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	awaitSleepers(0)
	return time.Since(began)
}
