package sqlstore_test

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/setup"
	"github.com/firnid/firn/internal/testkit/sqltest"
)

func TestCounterOutlastsMaintenanceButNotADump(t *testing.T) {
	t.Parallel()
	db := sqltest.MariaDB.Database(t)
	st := open(t, db.URL())
	// The namespace starts in a table without the trigger, as an earlier release made it.
	must(t, create(t, st, "first"))
	db.Run(t, "DROP TRIGGER firn_records_lineage")
	setup.Namespaces(t, st, "default")
	_, err := counter.Define(t.Context(), st, "", "invoices", counter.Definition{Start: 1, Strict: true, TrustStore: true})
	must(t, err)
	next := func() (int64, error) {
		c, err := counter.Open(t.Context(), st, "invoices", counter.Config{Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			return 0, err
		}
		defer c.Close()
		return c.Next(t.Context())
	}
	for i, statement := range []string{
		"CREATE TRIGGER firn_records_lineage BEFORE DELETE ON firn_records FOR EACH ROW DO 0",
		"OPTIMIZE TABLE firn_records",
	} {
		time.Sleep(1100 * time.Millisecond) // A table is dated to the second.
		db.Run(t, statement)
		if got, err := next(); got != int64(i+1) || err != nil {
			t.Fatalf("after %s: got %d, %v; want %d", statement, got, err, i+1)
		}
	}
	restore := db.Dump(t)
	_, err = next()
	must(t, err)
	restore()
	if got, err := next(); !errors.Is(err, firn.ErrSetBack) {
		t.Errorf("after a restored dump: got %d, %v; want ErrSetBack", got, err)
	}
}
