package sqlfunc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
)

const (
	// maxRewrite is how many bytes of tables and indexes a conversion rewrites under its lock.
	maxRewrite = 16 << 20
	// lockWait is under PostgreSQL's deadlock_timeout, so in a deadlock the conversion is what gives way.
	lockWait     = 500 * time.Millisecond
	lockAttempts = 20
)

// Conversion moves one column from its sequence to firn.next().
type Conversion struct {
	// Key is the column, as TABLE.COLUMN.
	Key string
	// Statements make one transaction. There are none if the column is converted already.
	Statements []string
}

// keyColumn is a column that draws from a sequence, or from firn.next(). Its names are quoted for SQL.
type keyColumn struct {
	table, name, sequence string
	number                int
	primary, identity     bool
}

// PlanConversion checks a table and returns what would convert it. Its only
// effect is to draw one ID. The table is named as in SQL. Column may be empty.
func PlanConversion(ctx context.Context, db *sql.DB, table, column string) (Conversion, error) {
	key, err := findKey(ctx, db, table, column)
	if err != nil {
		return Conversion{}, err
	}
	c := Conversion{Key: key.table + "." + key.name}
	if key.sequence == "" {
		return c, nil
	}
	if err := key.checkFloor(ctx, db); err != nil {
		return c, err
	}
	if err := key.checkSequenceIsItsOwn(ctx, db); err != nil {
		return c, err
	}
	widen, err := key.widen(ctx, db)
	if err != nil {
		return c, err
	}

	alter := "ALTER TABLE " + key.table + " ALTER COLUMN " + key.name
	c.Statements = append([]string{fmt.Sprintf("SET LOCAL lock_timeout = '%v'", lockWait)}, widen...)
	// The sequence must go. After a routine setval(sequence, max(id)), it would draw Firn's IDs.
	if key.identity {
		c.Statements = append(c.Statements, alter+" DROP IDENTITY", alter+" SET DEFAULT firn.next()")
	} else {
		c.Statements = append(c.Statements, alter+" SET DEFAULT firn.next()", "DROP SEQUENCE "+key.sequence)
	}
	return c, nil
}

func findKey(ctx context.Context, db *sql.DB, table, column string) (keyColumn, error) {
	var exists bool
	if err := db.QueryRowContext(ctx, `SELECT to_regclass($1) IS NOT NULL`, table).Scan(&exists); err != nil {
		return keyColumn{}, fmt.Errorf("looking for the table %s: %w", table, err)
	}
	if !exists {
		return keyColumn{}, fmt.Errorf(`there is no table %s; name it as in SQL, such as billing.orders or '"Order"'`,
			table)
	}
	// A default depends on its sequence, and an identity's sequence on its column.
	keys, err := collect(ctx, db, func(k *keyColumn) []any {
		return []any{&k.table, &k.name, &k.number, &k.identity, &k.primary, &k.sequence}
	}, `SELECT attrelid::regclass::text, quote_ident(attname), attnum, attidentity <> '',
			EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey)),
			coalesce(CASE WHEN attidentity <> '' THEN pg_get_serial_sequence(attrelid::regclass::text, attname) END,
				(SELECT min(refobjid::regclass::text) FROM pg_depend JOIN pg_class ON pg_class.oid = refobjid
				WHERE classid = 'pg_attrdef'::regclass AND objid = pg_attrdef.oid AND relkind = 'S'), '')
		FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
		WHERE attrelid = to_regclass($1) AND NOT attisdropped AND $2::text IN ('', attname::text)
			AND (attidentity <> ''
				OR pg_get_expr(adbin, adrelid) ~ '^(nextval\(''.+''::regclass\)|(firn\.)?next\(\))$')`,
		table, column)
	if err != nil {
		return keyColumn{}, fmt.Errorf("reading the table %s: %w", table, err)
	}
	if column == "" {
		keys = slices.DeleteFunc(keys, func(k keyColumn) bool { return !k.primary })
	}
	switch {
	case len(keys) == 1:
		return keys[0], nil
	case column != "":
		return keyColumn{}, fmt.Errorf("%s has no serial or identity column %q", table, column)
	}
	return keyColumn{}, fmt.Errorf("the primary key of %s has %d serial or identity columns; name one with --column",
		table, len(keys))
}

// checkFloor refuses keys that Firn's IDs would not stay above.
func (k keyColumn) checkFloor(ctx context.Context, db *sql.DB) error {
	var highest, id int64
	query := fmt.Sprintf(`SELECT greatest(max(%s), pg_sequence_last_value($1::text::regclass), 0)::bigint FROM %s`,
		k.name, k.table)
	if err := db.QueryRowContext(ctx, query, k.sequence).Scan(&highest); err != nil {
		return fmt.Errorf("reading the highest key of %s: %w", k.table, err)
	}
	if err := db.QueryRowContext(ctx, `SELECT firn.next()`).Scan(&id); err != nil {
		return fmt.Errorf("firn.next() must work first, so run `firn sql install` on this database: %w", err)
	}
	if id <= highest {
		return fmt.Errorf("the keys of %s have reached %d, and firn.next() is at %d, so it could repeat one; "+
			"first run `firn layout set --floor %[2]d --live --database URL`, "+
			"with a layout that reaches so high", k.table, highest, id)
	}
	return nil
}

// checkSequenceIsItsOwn refuses a sequence that another table's default uses, other than a partition's or a child's.
func (k keyColumn) checkSequenceIsItsOwn(ctx context.Context, db *sql.DB) error {
	others, err := collect(ctx, db, func(name *string) []any { return []any{name} }, `
		WITH RECURSIVE family (member) AS (
			SELECT $1::text::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member
		)
		SELECT adrelid::regclass::text FROM pg_depend
		JOIN pg_attrdef ON classid = 'pg_attrdef'::regclass AND objid = oid
		WHERE refobjid = $2::text::regclass AND adrelid NOT IN (SELECT member FROM family) ORDER BY 1`, k.table,
		k.sequence)
	if err == nil && len(others) > 0 {
		return fmt.Errorf("the sequence %s is also the default in %s; set the default there to firn.next() first",
			k.sequence, strings.Join(others, ", "))
	}
	return err
}

// widen returns the statements that make the key bigint, and each column that refers to it, however indirectly.
func (k keyColumn) widen(ctx context.Context, db *sql.DB) ([]string, error) {
	type narrow struct {
		table, name, kind string
		bytes             int64
	}
	columns, err := collect(ctx, db, func(n *narrow) []any { return []any{&n.table, &n.name, &n.kind, &n.bytes} }, `
		WITH RECURSIVE holder (rel, num) AS (
			SELECT $1::text::regclass::oid, $2::smallint
			UNION
			SELECT conrelid, conkey[array_position(confkey, num)] FROM pg_constraint JOIN holder
			ON contype = 'f' AND confrelid = rel AND num = ANY (confkey)
		)
		SELECT rel::regclass::text, quote_ident(attname), format_type(atttypid, atttypmod),
			coalesce((SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree(rel)),
				pg_total_relation_size(rel))::bigint
		FROM holder JOIN pg_attribute ON attrelid = rel AND attnum = num JOIN pg_type ON pg_type.oid = atttypid
		WHERE attinhcount = 0 AND coalesce(nullif(typbasetype, 0), atttypid) <> 'bigint'::regtype
			AND NOT (atttypid = 'numeric'::regtype AND (atttypmod < 0 OR (atttypmod - 4) >> 16 >= 19))
		ORDER BY rel <> $1::text::regclass, 1, 2`, k.table, k.number)
	if err != nil {
		return nil, fmt.Errorf("reading the foreign keys to %s: %w", k.table, err)
	}
	var statements, names []string
	var bytes int64
	for _, n := range columns {
		statements = append(statements, "ALTER TABLE "+n.table+" ALTER COLUMN "+n.name+" TYPE bigint")
		names = append(names, n.table+"."+n.name+" ("+n.kind+")")
		bytes += n.bytes
	}
	if bytes > maxRewrite {
		return nil, fmt.Errorf("an ID does not fit %s. Widening rewrites %d MiB and locks out readers and writers "+
			"meanwhile, so choose a time for it, and then run this again:\n%s;",
			strings.Join(names, ", "), bytes>>20, strings.Join(statements, ";\n"))
	}
	return statements, nil
}

// Run converts the column. Whenever a lock takes too long, it lets those who queued behind it pass, and tries again.
func (c Conversion) Run(ctx context.Context, db *sql.DB) error {
	if len(c.Statements) == 0 {
		return nil
	}
	for range lockAttempts {
		// Statements that are sent together make one transaction.
		_, err := db.ExecContext(ctx, strings.Join(c.Statements, ";\n"))
		const lockNotAvailable, deadlock = "55P03", "40P01"
		if err == nil || !sqldb.Says(err, lockNotAvailable, deadlock) {
			return err
		}
		time.Sleep(lockWait)
	}
	return errors.New("a long transaction is using the table, so nothing was changed; run this again when it has ended")
}

// collect reads each row of a query into a T, through the pointers that fields returns.
func collect[T any](ctx context.Context, db *sql.DB, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
