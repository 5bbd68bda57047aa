package pgurl

import (
	"testing"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/sqltest"
)

func TestStatementsArePreparedOnlyWithoutAPooler(t *testing.T) {
	server := postgres.New(t)
	open := func(t *testing.T, url string) (exec func(string), prepared func() int) {
		p, err := Open(url + "&pool_max_conns=1")
		sqltest.Must(t, err)
		t.Cleanup(func() { p.DB.Close() })
		exec = func(statement string) {
			_, err := p.DB.Exec(statement)
			sqltest.Must(t, err)
		}
		return exec, func() (n int) {
			sqltest.Must(t, p.DB.QueryRow("SELECT count(*) FROM pg_prepared_statements -- "+sqldb.StalePlan).Scan(&n))
			return n
		}
	}

	t.Run("Direct", func(t *testing.T) {
		exec, prepared := open(t, server.URL())
		if n := prepared(); n != 1 {
			t.Errorf("%d statements are prepared, want 1", n)
		}
		// As a pooler that passed for the server would.
		exec("DEALLOCATE ALL")
		if n := prepared() + prepared(); n != 0 {
			t.Errorf("%d statements are prepared after one went missing", n)
		}
	})
	t.Run("NoCache", func(t *testing.T) {
		if _, prepared := open(t, server.URL()+"&statement_cache_capacity=0"); prepared() != 0 {
			t.Error("a statement was prepared against the URL's word")
		}
	})
	t.Run("Pooled", func(t *testing.T) {
		if _, prepared := open(t, postgres.URL(server.Pooler(t), "postgres")); prepared() != 0 {
			t.Error("a statement was prepared behind a pooler")
		}
	})
}
