package cli

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/firnid/firn/internal/cli/doctor"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
)

func TestOperatingADatabase(t *testing.T) {
	server := postgres.New(t, "fsync=off")
	sandbox(t)
	t.Setenv("FIRN_STORE", "local:store")
	database := " --database " + server.URL()
	db, err := server.Open("postgres")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	next := func() (id string) {
		t.Helper()
		if err := db.QueryRow(`SELECT firn.next()`).Scan(&id); err != nil {
			t.Fatal(err)
		}
		return id
	}
	install := func(more string) (name string) {
		return strings.Split(run(t, "", "sql install"+database+more).ok(), `"`)[3]
	}

	run(t, "", "namespace create default").ok()
	run(t, "", "doctor --json"+database).finds(doctor.Problem, "is not installed")
	first := install("")
	run(t, "", "doctor --json"+database).finds(doctor.OK, "issues IDs on the workers 1008-1023")
	run(t, "", "decode "+next()).mentions(first)

	for notice, want := range map[string]string{"1h": "has a stop time", "0s": "has failed since"} {
		run(t, "", "sql stop --in "+notice+database).ok()
		if _, err := db.Exec(`SELECT pg_sleep(0.01)`); err != nil {
			t.Fatal(err)
		}
		run(t, "", "doctor --json"+database).finds(doctor.Problem, want)
		run(t, "", "doctor --json").finds(doctor.Problem, want)
		install("")
	}

	second := install(" --workers 8")
	run(t, "", "doctor --json").finds(doctor.Advice, "shares its label")
	run(t, "", "doctor --json"+database).finds(doctor.Advice, first).finds(doctor.OK, second)
	run(t, "", "sql forget "+second).ok()
	run(t, "", "doctor --json"+database).finds(doctor.Problem, "no longer reserves")
	run(t, "", "sql forget "+first).ok()
	install("")
	run(t, "", "doctor --json"+database).finds(doctor.OK, "issues IDs")

	if err := server.Exec(`CREATE DATABASE reports`); err != nil {
		t.Fatal(err)
	}
	reports := " --database " + postgres.URL(server.Addr(), "reports")
	run(t, "", "sql install --read-only"+reports).ok()
	run(t, "", "layout set wide"+database).fails(1, "reports@")
	old := next()
	run(t, "", "layout set wide"+database+reports).ok()
	run(t, "", "doctor --json"+database+reports).finds(doctor.OK, "issues IDs").finds(doctor.OK, "reads IDs").ok()
	for _, id := range []string{old, next()} {
		run(t, "", "decode "+id).mentions("postgres@")
	}
}

// This follows "Give old rows new keys" in docs/sql-tables.md.
func TestRekeyingUnderAWriter(t *testing.T) {
	server := postgres.New(t, "fsync=off")
	program := need.Program(t, "psql", "install the package postgresql-client")
	script, err := filepath.Abs("../../docs/rekey.sql")
	if err != nil {
		t.Fatal(err)
	}
	psql := func(args ...string) (string, error) {
		out, err := exec.Command(program, append([]string{"-XAtq", server.URL()}, args...)...).CombinedOutput()
		return strings.TrimSpace(string(out)), err
	}
	query := func(text string) string {
		t.Helper()
		out, err := psql("-c", text)
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return out
	}
	sandbox(t)
	t.Setenv("FIRN_STORE", "local:store")
	query(`CREATE TABLE orders (id serial PRIMARY KEY, reference integer UNIQUE, created_at timestamptz DEFAULT now());
		CREATE TABLE lines (order_id integer REFERENCES orders, reference integer);
		CREATE INDEX ON lines (order_id);
		INSERT INTO orders (reference, created_at)
		SELECT n, timestamptz '2024-01-01 00:00Z' + n * interval '1 hour' FROM generate_series(1, 2000) AS n;
		INSERT INTO lines SELECT id, reference FROM orders, generate_series(1, 2)`)
	run(t, "", "namespace create default --layout tsid").ok()
	run(t, "", "sql install --database "+server.URL()).ok()

	db, err := server.Open("postgres")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var done atomic.Bool
	var writer sync.WaitGroup
	written := 0
	stop := func() {
		done.Store(true)
		writer.Wait()
	}
	defer stop()
	writer.Go(func() {
		for ; !done.Load() && written < 100_000; written++ {
			_, err := db.Exec(fmt.Sprintf(`INSERT INTO orders DEFAULT VALUES;
				INSERT INTO lines SELECT id, reference FROM orders WHERE reference = %d FOR KEY SHARE`,
				1+written*37%2000))
			if err != nil {
				t.Errorf("the writer failed: %v", err)
				return
			}
		}
	})

	run(t, "", "sql convert orders --database "+server.URL()).ok()
	query(`\copy (SELECT id, created_at FROM orders WHERE id < 1e12) TO 'old.csv' CSV HEADER`)
	writeFile(t, "new.csv", run(t, "", "backfill --column created_at --add new_id old.csv").ok())
	for attempt := 1; ; attempt++ {
		out, err := psql("-f", script)
		if err == nil {
			break
		}
		if attempt == 10 || !strings.Contains(out, "lock timeout") {
			t.Fatalf("%v: %s", err, out)
		}
	}
	stop()

	got := query(`SELECT (SELECT count(*) FROM orders WHERE abs(extract(epoch FROM firn.time(id) - created_at)) > 600),
		(SELECT count(*) FROM lines JOIN orders ON id = order_id AND lines.reference = orders.reference)`)
	if want := fmt.Sprint("0|", 4000+written); got != want || written == 0 {
		t.Errorf("the misdated keys and the lines with their own order are %s, want %s", got, want)
	}
}
