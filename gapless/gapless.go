// Package gapless draws numbers with no gap, such as those of invoices, inside
// the caller's own transaction. A rollback takes the number back.
//
// It needs no store and no generator. It calls the functions that
// `firn sql print` creates, on a series that was made in SQL:
//
//	SELECT firn.create_series('invoices', 'INV-{scope}-{YYYY}-{N:6}');
package gapless

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// Series names a series in one kind of database. Get one from [Postgres] or [MySQL].
type Series struct {
	name, query string
}

// Postgres returns a series that was made with firn.create_series().
func Postgres(name string) Series { return Series{name, `SELECT firn.number($1, $2, $3::text::date)`} }

// MySQL returns a series that was made with firn_create_series(), in MySQL or MariaDB.
func MySQL(name string) Series { return Series{name, `SELECT firn_number_on(?, ?, ?)`} }

// Next returns the next number of today, by the database's clock and in the
// series' time zone. The scope is empty if the format has none.
//
// Store the number in the same transaction. Others who draw for that scope and
// date wait until it ends, so draw late and commit soon. The error wraps the
// driver's: after a deadlock or a serialization failure, run the whole
// transaction again.
func (s Series) Next(ctx context.Context, tx *sql.Tx, scope string) (string, error) {
	return s.draw(ctx, tx, scope, sql.NullString{})
}

// NextOn is [Series.Next] for a late document. It uses the date that day has in its own location.
func (s Series) NextOn(ctx context.Context, tx *sql.Tx, scope string, day time.Time) (string, error) {
	return s.draw(ctx, tx, scope, sql.NullString{String: day.Format(time.DateOnly), Valid: true})
}

func (s Series) draw(ctx context.Context, tx *sql.Tx, scope string, day sql.NullString) (string, error) {
	switch {
	case s.query == "":
		return "", errors.New("the series is the zero value; get one from gapless.Postgres or gapless.MySQL")
	case ctx == nil || tx == nil:
		return "", errors.New("a gapless number needs a context and a transaction")
	}
	var number string
	if err := tx.QueryRowContext(ctx, s.query, s.name, scope, day).Scan(&number); err != nil {
		return "", fmt.Errorf("drawing from the series %q: %w", s.name, err)
	}
	return number, nil
}
