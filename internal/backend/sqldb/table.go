package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/firnid/firn/store"
)

// Table is a checked table name, safe to put in a statement.
type Table struct {
	Schema string // empty: the connection's own
	Name   string
}

// A name leaves room for a suffix within the 63 bytes that both dialects allow.
var tableName = regexp.MustCompile(`^(?:([a-z_][a-z0-9_]{0,62})\.)?([a-z_][a-z0-9_]{0,47})$`)

// ParseTable checks NAME or SCHEMA.NAME, or takes fallback if s is blank.
// Upper case is refused, not folded: servers disagree on whether it matters,
// and another table would be another ID space.
func ParseTable(s, fallback string) (Table, error) {
	m := tableName.FindStringSubmatch(cmp.Or(strings.TrimSpace(s), fallback))
	if m == nil {
		return Table{}, fmt.Errorf("table %.120q is not NAME or SCHEMA.NAME, where a name is up to 48 of a-z, 0-9 and '_' and starts with no digit", s)
	}
	return Table{Schema: m[1], Name: m[2]}, nil
}

func (t Table) String() string {
	if t.Schema == "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

// Suffixed names another object in the same schema.
func (t Table) Suffixed(suffix string) Table { return Table{t.Schema, t.Name + suffix} }

// Quote returns the table as a statement names it.
func (d Dialect) Quote(t Table) string {
	mark := `"`
	if d == MySQL {
		mark = "`"
	}
	return mark + strings.ReplaceAll(t.String(), ".", mark+"."+mark) + mark
}

// ConfirmAbsent is for a table that a statement did not find. It fails if
// PostgreSQL has the table in a schema that this account does not search:
// creating a second one would start a second ID space unnoticed.
func (d Dialect) ConfirmAbsent(ctx context.Context, conn *sql.Conn, t Table) error {
	if d != Postgres || t.Schema != "" {
		return nil
	}
	var schema string
	err := conn.QueryRowContext(ctx, `SELECT n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relname = $1 AND c.relkind = 'r' AND n.nspname <> ALL (current_schemas(true)) LIMIT 1`, t.Name).Scan(&schema)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("%w: table %s exists in schema %q, which this account does not search or may not use; name the table with its schema, as in table=%s.%s",
		store.ErrUnusable, t, schema, schema, t)
}
