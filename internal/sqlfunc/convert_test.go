package sqlfunc

import (
	"testing"
	"time"
)

func (d database) convert(table, column string) error {
	c, err := PlanConversion(d.t.Context(), d.DB, table, column)
	if err != nil {
		return err
	}
	return c.Run(d.t.Context(), d.DB)
}

func TestConvertingEachKindOfKey(t *testing.T) {
	db := newDatabase(t)
	db.install(newNamespace(t, "default"))
	db.exec(`CREATE SCHEMA billing;
		CREATE TABLE big (id bigserial PRIMARY KEY, other serial);
		CREATE TABLE billing."O'dd; Name" ("Key" serial PRIMARY KEY);
		CREATE TABLE always (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
		CREATE TABLE child (id integer PRIMARY KEY REFERENCES always);
		CREATE TABLE grandchild (child smallint REFERENCES child);
		CREATE TABLE parted (id serial, day date DEFAULT '2026-01-01', PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
		CREATE TABLE part PARTITION OF parted DEFAULT`)
	for table, key := range map[string]string{"big": "id", `billing."O'dd; Name"`: `"Key"`, "always": "id",
		"parted": "id"} {
		insert := `INSERT INTO ` + table + ` DEFAULT VALUES RETURNING ` + key
		db.exec(insert)
		check(t, db.convert(table, ""))
		check(t, db.convert(table, ""))
		if made := value[time.Time](db, `SELECT firn.time($1)`,
			value[int64](db, insert)); time.Since(made).Abs() > time.Hour {
			t.Errorf("a new key of %s has the time %v", table, made)
		}
	}
	db.exec(`INSERT INTO child SELECT id FROM always; INSERT INTO grandchild SELECT id FROM child; INSERT INTO part DEFAULT VALUES`)
	if left := value[string](db, `SELECT string_agg(sequencename, ',') FROM pg_sequences
		WHERE schemaname <> 'firn'`); left != "big_other_seq" {
		t.Errorf("the sequences %s are left", left)
	}
}

func TestConversionsThatAreRefused(t *testing.T) {
	db := newDatabase(t)
	db.exec(`CREATE TABLE orders (id bigserial PRIMARY KEY);
		CREATE TABLE lines (order_id integer REFERENCES orders, note text);
		ALTER TABLE lines ALTER note SET STORAGE EXTERNAL;
		INSERT INTO lines VALUES (NULL, repeat('x', 17 << 20));
		CREATE TABLE high (id bigserial PRIMARY KEY); INSERT INTO high VALUES (1::bigint << 62);
		CREATE TABLE one (id bigserial PRIMARY KEY); CREATE TABLE two (id bigint DEFAULT nextval('one_id_seq'))`)
	wantError(t, db.convert("orders", ""), "firn sql install")
	db.install(newNamespace(t, "default"))
	for table, want := range map[string]string{
		"order":  "there is no table",
		"lines":  "name one with --column",
		"orders": "ALTER TABLE lines ALTER COLUMN order_id TYPE bigint;",
		"high":   "--floor 4611686018427387904",
		"one":    "also the default in two",
	} {
		wantError(t, db.convert(table, ""), want)
	}
	wantError(t, db.convert("orders", "nothing"), "no serial or identity column")
}

func TestAConversionLetsWritersPassWhileItWaits(t *testing.T) {
	db := newDatabase(t)
	db.install(newNamespace(t, "default"))
	db.exec(`CREATE TABLE orders (id bigserial PRIMARY KEY)`)
	report, err := db.BeginTx(t.Context(), nil)
	check(t, err)
	_, err = report.Exec(`SELECT count(*) FROM orders`)
	check(t, err)

	converted := make(chan error, 1)
	go func() { converted <- db.convert("orders", "") }()
	for len(converted) == 0 && !value[bool](db,
		`SELECT count(*) > 0 FROM pg_locks WHERE relation = 'orders'::regclass AND NOT granted`) {
		time.Sleep(time.Millisecond)
	}
	if id := value[int64](db, `INSERT INTO orders DEFAULT VALUES RETURNING id`); id != 1 {
		t.Errorf("during the wait, a writer got the key %d", id)
	}
	check(t, report.Commit())
	check(t, <-converted)
}
