package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/mariadb"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
)

func TestWrongCalls(t *testing.T) {
	for _, args := range []string{"-rows 0", "-rows 12345", "-pool 1", "extra"} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil {
			t.Errorf("%q was accepted", args)
		}
	}
}

func TestServersReportTheirWork(t *testing.T) {
	need.Long(t)
	s := settings{rows: stretches * batchRows, poolMB: 8}
	for _, c := range []struct {
		engine engine
		need   func(testing.TB)
	}{{innoDB, mariadb.Need}, {postgreSQL, postgres.Need}} {
		t.Run(c.engine.name, func(t *testing.T) {
			t.Parallel()
			c.need(t)
			r, err := s.measure(t.Context(), c.engine, keys[len(keys)-1])
			if err != nil {
				t.Fatal(err)
			}
			const rowBytes = 16 + 4 + 8 + noteLen
			if least := int64(r.rows * rowBytes); r.size.table < least || r.work.logBytes < least || r.size.secondary < int64(r.rows*4) || r.work.requests < int64(r.rows) {
				t.Errorf("too little for %d rows: %+v, %+v", r.rows, r.size, r.work)
			}
		})
	}
}

func TestRow(t *testing.T) {
	r := result{
		key:  keys[1],
		rows: 200_000,
		work: work{requests: 1000, misses: 25, logBytes: 3 << 20, pageBytes: 5 << 20, splits: 7},
		size: size{table: 40 << 20, secondary: 1 << 19},
	}
	for i := range stretches {
		r.took = append(r.took, time.Second*time.Duration(1+i/10*3))
	}
	_, cells := r.row(innoDB)
	if got, want := strings.Join(cells, " "), "Firn 4k 10k 2.5k 40.0 0.5 3.0 5.0 7 97.50%"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
