package sqlstore_test

import (
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/store"
)

func wantFindings(t *testing.T, st store.Store, causes ...string) {
	t.Helper()
	found, err := st.(store.Examiner).Examine(t.Context())
	if err != nil || len(found) != len(causes) {
		t.Fatalf("Examine = %q, %v; want %q", found, err, causes)
	}
	for i, f := range found {
		if !strings.Contains(f.Cause, causes[i]) || f.Remedy == "" {
			t.Errorf("got %q, want %q and a remedy", f, causes[i])
		}
	}
}

func TestInspectNamesMissingPrivileges(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		admin, limited := open(t, db.URL()), open(t, withAccount(db.URL(), db.Name+":firn-password"))
		wantFindings(t, admin)
		if _, err := db.Exec("SELECT 1 FROM firn_records"); err == nil {
			t.Error("Examine created the table")
		}
		if kind == sqltest.Postgres {
			db.Run(t, "CREATE USER "+db.Name+" PASSWORD 'firn-password'", "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
			wantFindings(t, limited, "may not create")
		} else {
			db.Run(t, "CREATE USER "+db.Name+" IDENTIFIED BY 'firn-password'")
		}
		must(t, create(t, admin, "a"))
		db.Run(t, "GRANT SELECT, TRIGGER ON firn_records TO "+db.Name)
		wantFindings(t, limited, "lacks INSERT, UPDATE")
		db.Run(t, "GRANT INSERT, UPDATE ON firn_records TO "+db.Name)
		wantFindings(t, limited)
	})
}
