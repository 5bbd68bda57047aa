package main

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"time"

	"github.com/firnid/firn/gapless"
)

const invoiceSchema = `
	CREATE TABLE by_upsert (number text PRIMARY KEY, amount integer);
	CREATE TABLE by_series (number text PRIMARY KEY, amount integer);
	CREATE TABLE counters (name text PRIMARY KEY, last bigint NOT NULL);
	SELECT firn.create_series('invoices', 'INV-{scope}-{YYYY}-{N:6}')`

// upsert is what a team would write by hand. It formats the number in the application.
func upsert(ctx context.Context, tx *sql.Tx, scope string) (string, error) {
	prefix := fmt.Sprintf("INV-%s-%d-", scope, time.Now().Year())
	var n int64
	err := tx.QueryRowContext(ctx, `INSERT INTO counters VALUES ($1, 1)
		ON CONFLICT (name) DO UPDATE SET last = counters.last + 1 RETURNING last`, prefix).Scan(&n)
	return fmt.Sprintf("%s%06d", prefix, n), err
}

// invoices draws a number and inserts its row in each transaction, so both sides make four round trips.
func (s settings) invoices(connections, scopes int) workload {
	return func(ctx context.Context, db *sql.DB, table string) (float64, error) {
		draw := gapless.Postgres("invoices").Next
		if table == "by_upsert" {
			draw = upsert
		}
		return s.repeat(connections, func(connection int) error {
			tx, err := db.BeginTx(ctx, nil)
			if err != nil {
				return err
			}
			defer tx.Rollback() //nolint:errcheck // It follows a commit, or an error that says more.
			number, err := draw(ctx, tx, "m"+strconv.Itoa(connection%scopes))
			if err != nil {
				return err
			}
			if _, err := tx.ExecContext(ctx, "INSERT INTO "+table+" VALUES ($1, 100)", number); err != nil {
				return err
			}
			return tx.Commit()
		})
	}
}
