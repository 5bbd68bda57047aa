package sqlfunc

import (
	"database/sql"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/testkit/mariadb"
)

const sqlTime = "2006-01-02 15:04:05.000"

// reading is how one dialect asks for an ID's fields and for a time's lowest ID.
type reading struct {
	dialect        sqldb.Dialect
	fields, lowest string
}

// test compares the functions with the library, over three eras.
func (r reading) test(t *testing.T, db database) {
	target := newNamespace(t, "sonyflake2")
	ctx := t.Context()
	migrate := func() {
		script, err := Migration(r.dialect, parse(t, "sonyflake2"))
		check(t, err)
		db.run(r.dialect, script)
	}
	migrate()
	migrate()
	var at string
	var worker, sequence int
	check(t, db.QueryRow(r.fields, 100<<24|3<<16|7).Scan(&at, &worker, &sequence))
	if at != "2025-01-01 00:00:01.000" || worker != 7 || sequence != 3 {
		t.Errorf("after the migration alone, an ID reads as %s, %d, %d", at, worker, sequence)
	}
	for _, change := range []admin.Change{{Layout: parse(t, "default")},
		{Layout: parse(t, "discord"), Live: true, Lead: time.Millisecond}} {
		g, err := firn.Open(ctx, target.Store, firn.Config{Namespace: "shop", TTL: time.Second, Logger: quiet})
		check(t, err)
		_, err = g.Next(ctx)
		check(t, err)
		check(t, g.Close())
		_, err = target.Change(ctx, change)
		check(t, err)
	}
	view, _, err := target.Inspect(ctx)
	check(t, err)
	check(t, target.AwaitEra(ctx, view.Last()))
	for range 2 {
		_, err = Install(ctx, target, Database{db.DB, r.dialect}, Options{})
		check(t, err)
	}
	migrate() // It must not bring the first layout back.
	_, err = Install(ctx, newNamespace(t, "default"), Database{db.DB, r.dialect}, Options{})
	wantError(t, err, "another namespace")

	eras := erasOf(t, target)
	if len(eras) != 3 {
		t.Fatalf("the eras are %v", eras)
	}
	random := rand.New(rand.NewPCG(1, 2))
	ids := []firn.ID{0, 1, eras[1].Floor, eras[1].Floor + 1, eras[2].Floor, eras[2].Floor + 1, math.MaxInt64}
	for range 30 {
		ids = append(ids, firn.ID(random.Int64N(int64(eras[1].Floor))), firn.ID(random.Int64()))
	}
	for _, id := range ids {
		want, err := eras.Decode(id)
		check(t, err)
		check(t, db.QueryRow(r.fields, int64(id)).Scan(&at, &worker, &sequence))
		if at != want.Time.UTC().Format(sqlTime) || worker != want.Worker || sequence != want.Sequence {
			t.Errorf("%d reads as %s, %d, %d; want %+v", id, at, worker, sequence, want)
		}
	}

	times := []time.Time{time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC),
		time.Date(2025, 3, 1, 0, 0, 0, 19_999_000, time.UTC), time.Date(2070, 1, 1, 0, 0, 0, 0, time.UTC)}
	for ms := range 3 {
		times = append(times, eras[2].Start.Add(time.Duration(ms-1)*time.Millisecond))
	}
	for _, at := range times {
		want, _, err := eras.Bounds(at, time.Date(2080, 1, 1, 0, 0, 0, 0, time.UTC))
		check(t, err)
		if got := value[firn.ID](db, r.lowest, at.UTC().Format(sqlTime+"000")); got != want {
			t.Errorf("the lowest ID at %v is %d, want %d", at, got, want)
		}
	}
	if got := value[int64](db, r.lowest, "9999-01-01"); got != math.MaxInt64 {
		t.Errorf("the lowest ID after the layout's end is %d", got)
	}
	var null sql.NullString
	if check(t, db.QueryRow(r.fields, -1).Scan(&null, &null, &null)); null.Valid || value[sql.NullInt64](db, r.lowest,
		nil).Valid {
		t.Error("a negative ID or a NULL time does not give NULL")
	}
}

func TestReadingInPostgres(t *testing.T) {
	db := newDatabase(t)
	db.exec(`ALTER DATABASE ` + db.name + ` SET timezone = 'Asia/Kolkata'`)
	db.SetMaxIdleConns(0)
	db.SetMaxIdleConns(1)
	reading{
		sqldb.Postgres,
		`SELECT to_char(firn.time($1) AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.MS'), firn.worker($1),
			firn.sequence($1)`,
		`SELECT firn.lowest(($1::text || ' UTC')::timestamptz)`,
	}.test(t, db)

	db.exec(`CREATE TABLE t (id bigint DEFAULT firn.next(), made timestamptz GENERATED ALWAYS AS (firn.time(id)) STORED) PARTITION BY RANGE (id);
		CREATE TABLE past PARTITION OF t FOR VALUES FROM (MINVALUE) TO (firn.lowest('2025-06-01 00:00Z'));
		CREATE TABLE rest PARTITION OF t FOR VALUES FROM (firn.lowest('2025-06-01 00:00Z')) TO
			(firn.lowest('infinity'));
		CREATE INDEX ON t (firn.time(id), firn.worker(id));
		INSERT INTO t DEFAULT VALUES; INSERT INTO t (id) VALUES (firn.lowest('-infinity'))`)
	if past, rest := value[int](db, `SELECT count(*) FROM past`), value[int](db,
		`SELECT count(*) FROM rest`); past != 1 || rest != 1 {
		t.Errorf("the partitions have %d and %d rows, want one each", past, rest)
	}
}

func TestReadingInMySQL(t *testing.T) {
	onMySQL(t, func(t *testing.T, server *mariadb.Server) {
		reading{
			sqldb.MySQL,
			`SELECT firn_time(id), firn_worker(id), firn_sequence(id) FROM (SELECT ? AS id) AS one`,
			`SELECT firn_lowest(?)`,
		}.test(t, newMySQLDatabase(t, server))
	})
}
