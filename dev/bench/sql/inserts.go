package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firnid/firn/internal/cli/sqlcmd"
	"github.com/firnid/firn/internal/testkit/postgres"
)

// workload returns the rows a second that it inserts into a table.
type workload func(ctx context.Context, db *sql.DB, table string) (float64, error)

func (s settings) inserts(ctx context.Context, w io.Writer, storeURL string) error {
	server, err := postgres.Start("", "shared_buffers=256MB", "autovacuum=off")
	if err != nil {
		return err
	}
	defer server.Close()
	install := sqlcmd.Command()
	install.SetArgs([]string{"install", "--store", storeURL, "--database", server.URL()})
	install.SetOut(io.Discard)
	if err := install.ExecuteContext(ctx); err != nil {
		return err
	}
	if err := server.Exec(`CREATE TABLE by_serial (id bigserial PRIMARY KEY, amount integer, note text)`,
		`CREATE TABLE by_firn (id bigint DEFAULT firn.next() PRIMARY KEY, amount integer, note text)`); err != nil {
		return err
	}
	db, err := server.Open("postgres")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxIdleConns(8)

	fmt.Fprintln(w, "| Rows a second | `bigserial` | `firn.next()` | Share |\n| --- | ---: | ---: | ---: |")
	for _, c := range []struct {
		name string
		load workload
	}{{"Single rows, 1 connection", s.single(1)}, {"Single rows, 8 connections", s.single(8)}, {"`INSERT ... SELECT`", s.bulk}} {
		var rates [2][]float64
		var shares []float64
		for round := range s.rounds {
			for turn := range 2 {
				i := (round + turn) % 2
				table := []string{"by_serial", "by_firn"}[i]
				if _, err := db.ExecContext(ctx, "TRUNCATE "+table); err != nil {
					return err
				}
				rate, err := c.load(ctx, db, table)
				if err != nil {
					return err
				}
				rates[i] = append(rates[i], rate)
			}
			shares = append(shares, rates[1][round]/rates[0][round])
		}
		fmt.Fprintf(w, "| %s | %.0f | %.0f | %.0f%% |\n", c.name, median(rates[0]), median(rates[1]), 100*median(shares))
	}
	return nil
}

func (s settings) single(connections int) workload {
	return func(ctx context.Context, db *sql.DB, table string) (float64, error) {
		var rows atomic.Int64
		var group errgroup.Group
		start := time.Now()
		for range connections {
			group.Go(func() error {
				for more := true; more; more = time.Since(start) < s.round {
					if _, err := db.ExecContext(ctx, "INSERT INTO "+table+" (amount, note) VALUES ($1, 'a payment')", rows.Add(1)); err != nil {
						return err
					}
				}
				return nil
			})
		}
		err := group.Wait()
		return float64(rows.Load()) / time.Since(start).Seconds(), err
	}
}

func (s settings) bulk(ctx context.Context, db *sql.DB, table string) (float64, error) {
	start := time.Now()
	_, err := db.ExecContext(ctx, "INSERT INTO "+table+" (amount, note) SELECT n, 'a payment' FROM generate_series(1, $1::integer) AS n", s.bulkRows)
	return float64(s.bulkRows) / time.Since(start).Seconds(), err
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
