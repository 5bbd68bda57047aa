package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firnid/firn/internal/cli/sqlcmd"
	"github.com/firnid/firn/internal/testkit/postgres"
)

// maxConnections is the most that any workload uses.
const maxConnections = 64

// workload returns the rows a second that it inserts into a table.
type workload func(ctx context.Context, db *sql.DB, table string) (float64, error)

// contest is one workload, on the peer's table and on Firn's.
type contest struct {
	name   string
	load   workload
	tables [2]string
}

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
		`CREATE TABLE by_firn (id bigint DEFAULT firn.next() PRIMARY KEY, amount integer, note text)`,
		invoiceSchema); err != nil {
		return err
	}
	db, err := server.Open("postgres")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxIdleConns(maxConnections)

	keys, invoices := [2]string{"by_serial", "by_firn"}, [2]string{"by_upsert", "by_series"}
	fmt.Fprintln(w, "| Rows a second | Peer | Firn | Share |\n| --- | ---: | ---: | ---: |")
	for _, c := range []contest{
		{"Single rows, 1 connection", s.single(1), keys},
		{"Single rows, 8 connections", s.single(8), keys},
		{"Single rows, 64 connections", s.single(64), keys},
		{"`INSERT ... SELECT`, 1 connection", s.bulk(1), keys},
		{"`INSERT ... SELECT`, 8 connections", s.bulk(8), keys},
		{"`INSERT ... SELECT`, 64 connections", s.bulk(64), keys},
		{"Gapless, 1 connection", s.invoices(1, 1), invoices},
		{"Gapless, 32 connections on one scope", s.invoices(32, 1), invoices},
		{"Gapless, 32 connections on 32 scopes", s.invoices(32, 32), invoices},
	} {
		if !strings.Contains(c.name, s.only) {
			continue
		}
		if err := s.hold(ctx, w, db, c); err != nil {
			return err
		}
	}
	return nil
}

// hold lets the two tables take turns, and prints the medians.
func (s settings) hold(ctx context.Context, w io.Writer, db *sql.DB, c contest) error {
	var rates [2][]float64
	var shares []float64
	for round := range s.rounds {
		for turn := range 2 {
			i := (round + turn) % 2
			if _, err := db.ExecContext(ctx, "TRUNCATE "+c.tables[i]); err != nil {
				return err
			}
			rate, err := c.load(ctx, db, c.tables[i])
			if err != nil {
				return err
			}
			rates[i] = append(rates[i], rate)
		}
		shares = append(shares, rates[1][round]/rates[0][round])
	}
	_, err := fmt.Fprintf(w, "| %s | %.0f | %.0f | %.0f%% |\n", c.name, median(rates[0]), median(rates[1]),
		100*median(shares))
	return err
}

// repeat has each connection insert one row after another for a round, and returns the rows a second.
func (s settings) repeat(connections int, insert func(connection int) error) (float64, error) {
	var rows atomic.Int64
	var group errgroup.Group
	start := time.Now()
	for connection := range connections {
		group.Go(func() error {
			for more := true; more; more = time.Since(start) < s.round {
				if err := insert(connection); err != nil {
					return err
				}
				rows.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(rows.Load()) / time.Since(start).Seconds(), err
}

func (s settings) single(connections int) workload {
	return func(ctx context.Context, db *sql.DB, table string) (float64, error) {
		return s.repeat(connections, func(amount int) error {
			_, err := db.ExecContext(ctx, "INSERT INTO "+table+" (amount, note) VALUES ($1, 'a payment')", amount)
			return err
		})
	}
}

// bulk shares the rows among the connections, which run one statement each.
func (s settings) bulk(connections int) workload {
	return func(ctx context.Context, db *sql.DB, table string) (float64, error) {
		query := "INSERT INTO " + table + ` (amount, note)
			SELECT n, 'a payment' FROM generate_series(1, $1::integer) AS n`
		each := max(s.bulkRows/connections, 1)
		var group errgroup.Group
		start := time.Now()
		for range connections {
			group.Go(func() error {
				_, err := db.ExecContext(ctx, query, each)
				return err
			})
		}
		err := group.Wait()
		return float64(each*connections) / time.Since(start).Seconds(), err
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
