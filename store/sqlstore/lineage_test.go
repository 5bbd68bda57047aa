package sqlstore_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/mariadb"
	"github.com/firnid/firn/internal/testkit/need"
	pgserver "github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/sqlstore"
)

// history follows one record, and the lineage, through what befalls a server.
type history struct {
	t        *testing.T
	lineage  string
	versions []store.Version
}

// after reads and writes through url, and checks whether the lineage changed.
func (h *history) after(event, url string, wantChange bool) {
	h.t.Helper()
	st := open(h.t, url)
	defer st.Close()
	got, err := st.Get(h.t.Context(), store.GetRequest{Key: "a/k"})
	must(h.t, err)
	swapped, err := st.Swap(h.t.Context(), store.SwapRequest{Key: "a/k", Version: got.Entry.Version, Value: []byte("v")})
	must(h.t, err)
	changed := h.lineage == "" || !store.SameLineage(got.Lineage, h.lineage)
	if got.Lineage == "" || swapped.Lineage != got.Lineage || changed != wantChange {
		h.t.Errorf("after %s the lineage went from %q to %q, and to %q in a swap; want a change: %t", event, h.lineage, got.Lineage, swapped.Lineage, wantChange)
	}
	if slices.Contains(h.versions, swapped.Version) {
		h.t.Errorf("after %s the version %s came back", event, swapped.Version)
	}
	h.lineage, h.versions = got.Lineage, append(h.versions, swapped.Version)
}

// documentedAccount sets up the table and the account as the manual says.
func documentedAccount(t *testing.T, db *sqltest.Database) {
	if db.Kind == sqltest.Postgres {
		db.Run(t, "CREATE USER firn PASSWORD 'firn-password'")
		db.Run(t, sqltest.Documented(t, "../../docs/stores.md", "PostgreSQL")...)
	} else {
		db.Run(t, "CREATE USER firn IDENTIFIED BY 'firn-password'")
		db.Run(t, sqltest.Documented(t, "../../docs/stores.md", "MySQL and MariaDB")...)
	}
}

func asFirn(url string) string { return withAccount(url, "firn:firn-password") }

func wantFormat(t *testing.T, lineage, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(lineage) {
		t.Errorf("the lineage %q does not have the stored format %s", lineage, pattern)
	}
}

func TestLineageOnPostgres(t *testing.T) {
	need.Long(t)
	t.Parallel()
	server := pgserver.New(t)
	db := sqltest.Postgres.DatabaseOn(t, server)
	documentedAccount(t, db)
	url, h := asFirn(db.URL()), history{t: t}
	h.after("the start", url, true)
	wantFormat(t, h.lineage, `^postgres:\d+:00000001:\d+:\d+$`)
	h.after("a change of account and a pooler", db.Via(pooler(t, db)), false)
	must(t, server.Restart())
	h.after("a restart", url, false)
	server.Kill()
	must(t, server.Restart())
	h.after("a crash", url, false)
	db.Run(t, "VACUUM FULL firn_records")
	h.after("VACUUM FULL", url, false)
	db.Run(t, "TRUNCATE firn_records")
	h.after("TRUNCATE", url, false)

	dump, err := server.Dump(db.Name)
	must(t, err)
	h.after("a dump", url, false)
	must(t, server.Restore(db.Name, dump))
	h.after("a restored dump", url, true)

	original := h.lineage
	for event, recovery := range map[string]bool{"a disk snapshot": false, "a point-in-time recovery": true} {
		restored, err := server.StartCopy(recovery)
		must(t, err)
		t.Cleanup(restored.Close)
		h.after(event, asFirn(db.Via(restored.Addr())), recovery)
		h.lineage = original
	}

	replica, err := server.StartReplica()
	must(t, err)
	t.Cleanup(replica.Close)
	must(t, replica.Synchronous())
	h.after("a replica's start", url, false)
	must(t, replica.Hold())
	must(t, replica.Promote())
	h.after("a promotion", asFirn(db.Via(replica.Addr())), true)
	replica.Kill()
	must(t, replica.Restart())
	h.after("a crash after a promotion", asFirn(db.Via(replica.Addr())), false)
}

// These services are imitated by what their documentation and source say.
func TestLineageOnAuroraAndNeon(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres.Database(t)
	must(t, create(t, open(t, db.URL()), "a"))
	h := history{t: t}
	h.after("the start", db.URL(), true)
	db.Run(t, "ALTER DATABASE "+db.Name+" SET neon.timeline_id = '4b4541ad75370114cd7956e457cc875f'")
	h.after("the first sight of Neon's timeline", db.URL(), false)
	wantFormat(t, h.lineage, `^neon:[0-9a-f]{32}:\d+:\d+ postgres:\d+:00000001:\d+:\d+$`)
	db.Run(t, "ALTER DATABASE "+db.Name+" SET neon.timeline_id = 'b93d7329d4488763dfd47b0faa75e33d'")
	h.after("a branch", db.URL(), true)

	db.Run(t, "ALTER DATABASE "+db.Name+" RESET ALL", "ALTER FUNCTION pg_current_wal_lsn RENAME TO hidden_wal_lsn",
		`CREATE FUNCTION pg_catalog.pg_current_wal_lsn() RETURNS pg_lsn LANGUAGE plpgsql AS
		$$ BEGIN RAISE object_not_in_prerequisite_state USING MESSAGE = 'wal_level must be set to logical'; END $$`)
	h.after("a move to Aurora", db.URL(), true)
	wantFormat(t, h.lineage, `^postgres:\d+::\d+:\d+$`)
	db.Run(t, "CREATE TABLE copy (LIKE firn_records INCLUDING ALL)", "DROP TABLE firn_records", "ALTER TABLE copy RENAME TO firn_records")
	h.after("a restored table", db.URL(), true)
}

func TestStoreWorksWithoutTheRightToItsLineage(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres.Database(t)
	db.Run(t, "CREATE USER "+db.Name+" PASSWORD 'firn-password'", "GRANT CREATE ON SCHEMA public TO "+db.Name)
	st := open(t, withAccount(db.URL(), db.Name+":firn-password"))
	must(t, create(t, st, "a"))
	db.Run(t, "REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
	_, _ = get(t, st, "a") // learns of it
	if got, err := st.Get(t.Context(), store.GetRequest{Key: "a"}); err != nil || got.Lineage != "" || got.Entry.Version == "" {
		t.Errorf("Get = %+v, %v", got, err)
	}
	wantFindings(t, st, "no lineage")
}

// checkMySQLLineage needs a server of its own.
func checkMySQLLineage(t *testing.T, server *mariadb.Server, kind *sqltest.Kind) {
	db := kind.DatabaseOn(t, server)
	documentedAccount(t, db)
	url, h := asFirn(db.URL()), history{t: t}
	h.after("the start", url, true)
	wantFormat(t, h.lineage, `^(mysql-trigger:[-0-9a-f]{36}|mariadb-trigger:\d+):\d{12} (mysql:[-0-9a-f]{36}|mariadb:\d+):\d{10}$`)
	nextSecond := func() { time.Sleep(1100 * time.Millisecond) }

	st, err := sqlstore.New(callersMySQL(t, db, "time_zone=%27%2B05:45%27&charset=latin1"), sqlstore.Options{})
	must(t, err)
	if got, err := st.List(t.Context(), store.ListRequest{Prefix: "a/"}); err != nil || got.Lineage != h.lineage {
		t.Errorf("in another time zone the lineage is %q, not %q: %v", got.Lineage, h.lineage, err)
	}
	nextSecond()
	must(t, server.Restart())
	h.after("a restart", url, false)
	server.Kill()
	must(t, server.Restart())
	h.after("a crash", url, false)
	db.Run(t, "DELETE FROM firn_records")
	h.after("deleted rows", url, false)

	db.Run(t, "OPTIMIZE TABLE firn_records")
	h.after("OPTIMIZE TABLE", url, false)
	nextSecond()
	db.Run(t, "ALTER TABLE firn_records COMMENT 'IDs', ALGORITHM=COPY")
	h.after("ALTER TABLE", url, false)

	// Kubernetes can do this to a volume at each start.
	server.Stop()
	must(t, filepath.WalkDir(server.Path("data"), func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chmod(path, 0o770))
	}))
	must(t, server.Restart())
	h.after("a chmod", url, false)

	db.Run(t, "DROP TRIGGER firn_records_lineage")
	h.after("the loss of the trigger", url, false)
	wantFormat(t, h.lineage, `^(mysql:[-0-9a-f]{36}|mariadb:\d+):\d{10}$`)
	found, err := open(t, url).(store.Examiner).Examine(t.Context())
	if err != nil || !strings.Contains(fmt.Sprint(found), "OPTIMIZE or ALTER TABLE would count as a restore") {
		t.Errorf("without the trigger, Examine = %q, %v", found, err)
	}
	nextSecond()
	db.Run(t, "CREATE TRIGGER firn_records_lineage BEFORE DELETE ON firn_records FOR EACH ROW DO 0")
	h.after("a trigger for a table that had none", url, false)
	if kind == sqltest.MariaDB {
		db.Dump(t)()
		h.after("a dump with the trigger", url, true)
	}

	nextSecond()
	db.Run(t, "DROP TABLE firn_records") // as a dump does
	db.Run(t, sqltest.Documented(t, "../../docs/stores.md", "MySQL and MariaDB")...)
	h.after("a restored dump", url, true)

	// A replica has the same data under another identity.
	if kind == sqltest.MySQL {
		must(t, os.Remove(server.Path("data/auto.cnf")))
	}
	must(t, server.RestartWith("server-id=2"))
	h.after("a move to another server", url, true)
}

func TestAKeptPlanFollowsATableThatComesFirstOnTheSearchPath(t *testing.T) {
	db := sqltest.Postgres.Database(t)
	db.Run(t, "CREATE SCHEMA app")
	url := db.URL() + "&pool_max_conns=1&search_path="
	// Each store meets the change with another of its statements.
	reader, writer, creator := open(t, url+"app,public"), open(t, url+"app,public"), open(t, url+"app,public")
	write := func(st store.Store, key string, over store.Version) store.Version {
		res, err := st.Swap(t.Context(), store.SwapRequest{Key: key, Version: over, Value: []byte("v")})
		must(t, err)
		return res.Version
	}
	read := func(st store.Store, key string) store.Version {
		res, err := st.Get(t.Context(), store.GetRequest{Key: key})
		must(t, err)
		return res.Entry.Version
	}
	old := open(t, url+"public")
	version := write(old, "a/k", "")
	for i := range 8 {
		version = write(writer, "a/k", version)
		write(creator, "a/"+strconv.Itoa(i), "")
		read(reader, "a/k")
	}
	db.Run(t, "CREATE TABLE app.firn_records (LIKE public.firn_records INCLUDING ALL)", "INSERT INTO app.firn_records TABLE public.firn_records")

	written := write(writer, "a/k", version)
	write(creator, "a/new", "")
	if read(reader, "a/k") != written || read(old, "a/k") != version || read(old, "a/new") != "" {
		t.Error("a statement went to the table that the name no longer means")
	}
}
