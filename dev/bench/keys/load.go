package main

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/firnid/firn"
)

const (
	batchRows = 500 // in one statement, and so one commit
	stretches = 20  // in which the insert rate is sampled
	customers = 100
	noteLen   = 144
)

// result is what one kind of key cost one server.
type result struct {
	key     key
	version string
	rows    int
	// took is the time that the server spent on each stretch of rows.
	took []time.Duration
	work work
	size size
}

// measure loads a table on a new server, so that no key inherits another's cache or log.
func (s settings) measure(ctx context.Context, e engine, k key) (result, error) {
	db, stop, err := e.start(s.dir, s.poolMB)
	if err != nil {
		return result{}, err
	}
	defer stop()
	defer db.Close()
	db.SetMaxOpenConns(1)

	r := result{key: k, rows: s.rows * e.scale}
	if err := db.QueryRowContext(ctx, e.version).Scan(&r.version); err != nil {
		return r, err
	}
	for _, statement := range []string{
		`CREATE TABLE orders (id ` + e.columns[k.shape] + ` PRIMARY KEY, customer INT NOT NULL, cents BIGINT NOT NULL, note VARCHAR(200) NOT NULL)`,
		`CREATE INDEX by_customer ON orders (customer)`,
	} {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return r, err
		}
	}
	before, err := e.work(ctx, db)
	if err != nil {
		return r, err
	}
	if r.took, err = load(ctx, db, e, k, r.rows); err != nil {
		return r, err
	}
	after, err := e.work(ctx, db)
	if err != nil {
		return r, err
	}
	r.work = after.since(before)
	if r.size, err = e.size(ctx, db); err != nil {
		return r, err
	}
	var rows int
	if err = db.QueryRowContext(ctx, `SELECT count(customer) FROM orders`).Scan(&rows); err == nil && rows != r.rows {
		err = fmt.Errorf("the table has %d rows, not %d", rows, r.rows)
	}
	return r, err
}

func load(ctx context.Context, db *sql.DB, e engine, k key, rows int) ([]time.Duration, error) {
	gen, err := openGenerator(ctx)
	if err != nil {
		return nil, err
	}
	defer gen.Close()
	insert, err := db.PrepareContext(ctx, insertStatement(e, k))
	if err != nil {
		return nil, err
	}
	defer insert.Close()

	random := rand.New(rand.NewPCG(1, 2)) // the same rows under every key
	took := make([]time.Duration, stretches)
	batches := rows / batchRows
	for i := range batches {
		args, err := batch(ctx, k, gen, random)
		if err != nil {
			return nil, err
		}
		start := time.Now()
		if _, err := insert.ExecContext(ctx, args...); err != nil {
			return nil, err
		}
		took[i/(batches/stretches)] += time.Since(start)
	}
	return took, nil
}

func insertStatement(e engine, k key) string {
	columns := []string{"id", "customer", "cents", "note"}
	if k.shape == serial {
		columns = columns[1:]
	}
	rows := make([]string, batchRows)
	for i := range rows {
		params := make([]string, len(columns))
		for j := range params {
			params[j] = e.placeholder(i*len(columns) + j + 1)
		}
		rows[i] = "(" + strings.Join(params, ",") + ")"
	}
	return "INSERT INTO orders (" + strings.Join(columns, ",") + ") VALUES " + strings.Join(rows, ",")
}

// batch returns the arguments of one insertStatement.
func batch(ctx context.Context, k key, gen *firn.Generator, random *rand.Rand) ([]any, error) {
	args := make([]any, 0, 4*batchRows)
	for range batchRows {
		switch k.shape {
		case integer:
			id, err := gen.Next(ctx)
			if err != nil {
				return nil, err
			}
			args = append(args, int64(id))
		case wide:
			id := k.wide()
			args = append(args, id[:])
		}
		note := strings.Repeat(fmt.Sprintf("%016x", random.Uint64()), noteLen/16)
		args = append(args, random.Int64N(customers), random.Int64N(100_000), note)
	}
	return args, nil
}
