package ticket_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/ticket"
	"github.com/firnid/firn/ticket/ticketurl"
)

func TestRestoredDumpStopsUntilRaised(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		idle := open(t, db.URL())
		wantIDs(t, take(t, idle, 1), 1)
		restore := db.Dump(t)
		wantIDs(t, take(t, open(t, db.URL()), 2), 2, 3)

		// Neither process has seen an ID above the dump's.
		restore()
		if got, err := ticketurl.Inspect(t.Context(), db.URL(), patient); err != nil || !got[0].SetBack {
			t.Errorf("Inspect = %+v, %v", got, err)
		}
		_, err := ticketurl.Raise(t.Context(), db.URL(), 1, patient)
		wantError(t, err, ticket.ErrSetBack, "too low")
		_, err = try(t, db.URL())
		wantError(t, err, ticket.ErrSetBack, "a restore or a failover")
		db.Run(t, sqltest.Documented(t, "../docs/tickets.md", "Raise a server")...)
		wantIDs(t, take(t, idle, 1), 5000002) // Its first draw, under the new lineage, is thrown away.

		restore()
		_, err = ticketurl.Raise(t.Context(), db.URL(), 6000000, patient)
		must(t, err)
		idle = open(t, db.URL())
		wantIDs(t, take(t, idle, 1), 6000001)

		restore = db.Dump(t)
		wantIDs(t, take(t, open(t, db.URL()), 1), 6000002)
		restore()
		_, err = idle.Next(t.Context())
		wantError(t, err, ticket.ErrSetBack, "a restore or a failover")
	})
}

func TestMaintenanceIsNoRestore(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		running := open(t, db.URL())
		wantIDs(t, take(t, running, 1), 1)
		time.Sleep(1100 * time.Millisecond) // MySQL dates a table to the second.
		if kind == sqltest.Postgres {
			db.Run(t, "VACUUM FULL firn_tickets")
		} else {
			db.Run(t, "OPTIMIZE TABLE firn_tickets", "ALTER TABLE firn_tickets ENGINE=InnoDB")
		}
		wantIDs(t, take(t, running, 1), 2)
		wantIDs(t, take(t, open(t, db.URL()), 1), 3)
	})
}

// fromFixture returns a list of two servers, of which one is down and the other has a stored table.
func fromFixture(t *testing.T, db *sqltest.Database, format string) []string {
	name, names := "mysql", "firn_tickets down"
	if db.Kind == sqltest.Postgres {
		name, names = "postgres", "down firn_tickets"
	}
	script, err := os.ReadFile("testdata/" + format + "-" + name + ".sql")
	must(t, err)
	db.Run(t, sqltest.Statements(string(script))...)
	return tables{db}.urls(t, names)
}

func TestFormat1GainsALineageWithNoRightToAlter(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		list := strings.Join(fromFixture(t, db, "format1"), ",")
		want := firn.ID(7003)
		if kind == sqltest.Postgres {
			want = 9002
			db.Run(t, "CREATE USER "+db.Name+" PASSWORD 'test-password'", "GRANT UPDATE ON firn_tickets_seq TO "+db.Name,
				"GRANT SELECT, UPDATE ON firn_tickets TO "+db.Name)
		} else {
			db.Run(t, "CREATE USER "+db.Name+" IDENTIFIED BY 'test-password'",
				"GRANT SELECT, INSERT, UPDATE, DELETE ON firn_tickets TO "+db.Name)
		}
		limited := strings.NewReplacer("//admin:", "//"+db.Name+":", "//postgres:", "//"+db.Name+":").Replace(list)
		wantIDs(t, take(t, open(t, limited), 1), want)
		db.Dump(t)()
		_, err := try(t, list)
		wantError(t, err, ticket.ErrSetBack, "a restore or a failover")
	})
}

// Loading the fixture is itself a restore.
func TestStoredFormat2(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, kind *sqltest.Kind) {
		list := strings.Join(fromFixture(t, kind.Database(t), "format2"), ",")
		_, err := try(t, list)
		wantError(t, err, ticket.ErrSetBack, "a restore or a failover")
		_, _ = ticketurl.Raise(t.Context(), list, 10000, patient) // It reports the server that is down.
		if id := take(t, open(t, list), 1)[0]; id != 10001 && id != 10002 {
			t.Errorf("after a raise to 10000 the next ID is %d", id)
		}
	})
}
