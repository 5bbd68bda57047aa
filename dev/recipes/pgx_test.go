package recipes

import (
	"context"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/firnid/firn"
	"github.com/firnid/firn/dev/recipes/payments"
	"github.com/firnid/firn/firntest"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/sqltest"
)

func TestPgxSlicesInEveryMode(t *testing.T) {
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			config, err := pgxpool.ParseConfig(sqltest.Postgres.Database(t).URL() + "&default_query_exec_mode=" + mode)
			must(t, err)
			config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
				conn.TypeMap().RegisterDefaultPgType([]firn.ID{}, "_int8")
				conn.TypeMap().RegisterDefaultPgType([]PaymentID{}, "_int8")
				return nil
			}
			pool, err := pgxpool.NewWithConfig(t.Context(), config)
			must(t, err)
			defer pool.Close()
			roundTrip(t, pool, []firn.ID{1, first})
			roundTrip(t, pool, []PaymentID{{1}, {first}})
		})
	}
}

func roundTrip[T comparable](t *testing.T, pool *pgxpool.Pool, want []T) {
	t.Helper()
	rows, _ := pool.Query(t.Context(), "SELECT id FROM unnest($1::bigint[]) id WHERE id = ANY($2) AND id >= $3", want, want, want[0])
	if got, err := pgx.CollectRows(rows, pgx.RowTo[T]); err != nil || !slices.Equal(got, want) {
		t.Errorf("%T came back as %v, %v", want, got, err)
	}
}

func TestPaddedColumns(t *testing.T) {
	for kind, columns := range map[*sqltest.Kind][]string{sqltest.Postgres: {"CHAR(20)"}, sqltest.MariaDB: {"CHAR(20)", "BINARY(20)"}} {
		for _, column := range columns {
			db := kind.Database(t)
			db.Run(t, "CREATE TABLE padded (id "+column+")", "INSERT INTO padded VALUES ('42')")
			var id firn.ID
			if err := db.QueryRow("SELECT id FROM padded").Scan(&id); err != nil || id != 42 {
				t.Errorf("%s %s: %d, %v", kind.Name, column, id, err)
			}
		}
	}
}

func TestSqlc(t *testing.T) {
	need.Long(t)
	db := sqltest.Postgres.Database(t)
	db.Run(t, payments.Schema)
	conn, err := pgx.Connect(t.Context(), db.URL())
	must(t, err)
	defer conn.Close(t.Context())

	id, err := firn.NextAs[payments.PaymentID](t.Context(), new(firntest.Source))
	must(t, err)
	queries := payments.New(conn)
	must(t, queries.CreatePayment(t.Context(), payments.CreatePaymentParams{ID: id, Cents: 250}))
	if got, err := queries.GetPayment(t.Context(), id); err != nil || got != (payments.Payment{ID: payments.PaymentID{ID: first}, Cents: 250}) {
		t.Errorf("read %v, %v", got, err)
	}
}
