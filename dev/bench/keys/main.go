// Command keys measures what each kind of primary key costs a database. It
// inserts the same rows under each key into servers of its own, MariaDB and
// PostgreSQL, and prints Markdown. Run it from the repository's root, on a
// quiet machine:
//
//	go -C dev run ./bench/keys                  # about five minutes
//	go -C dev run ./bench/keys -chart keys.svg  # also draw the insert rates
//	go -C dev run ./bench/keys -write ../docs      # also rewrite docs/performance.md and its chart
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/firnid/firn/dev/bench/internal/page"
)

// settings is the size of a run, and where its results go.
type settings struct {
	rows   int
	poolMB int
	dir    string
	chart  string
	docs   string
}

func main() {
	s, err := parse(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = s.run(ctx, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "keys:", err)
		os.Exit(1)
	}
}

// parse reports its own errors to stderr, as package flag does.
func parse(args []string, stderr io.Writer) (settings, error) {
	var s settings
	flags := flag.NewFlagSet("keys", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.IntVar(&s.rows, "rows", 500_000, "how many rows each MariaDB table gets; PostgreSQL's get four times as many")
	flags.IntVar(&s.poolMB, "pool", 16, "the size of the buffer pool, in `MiB`")
	flags.StringVar(&s.dir, "dir", "", "keep the servers' data below this `directory`, which should be on a disk (default: the temporary one)")
	flags.StringVar(&s.chart, "chart", "", "draw the insert rates in this SVG `file`")
	flags.StringVar(&s.docs, "write", "", "rewrite the tables of performance.md, and the chart, in this `directory`")
	err := flags.Parse(args)
	const step = stretches * batchRows
	switch {
	case err != nil:
		return s, err
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case s.rows < step || s.rows > 1e8 || s.rows%step != 0:
		err = fmt.Errorf("-rows is a multiple of %d up to 100000000, not %d", step, s.rows)
	case s.poolMB < 6 || s.poolMB > 1<<16:
		err = fmt.Errorf("-pool is from 6 to 65536, not %d", s.poolMB)
	default:
		return s, nil
	}
	fmt.Fprintln(stderr, err)
	return s, err
}

func (s settings) run(ctx context.Context, stdout, stderr io.Writer) error {
	performance := filepath.Join(s.docs, "performance.md")
	if s.docs != "" {
		if err := page.Check(performance, "keys"); err != nil {
			return err
		}
	}
	var tables []table
	for _, e := range []engine{innoDB, postgreSQL} {
		t := table{engine: e}
		for _, k := range keys {
			fmt.Fprintf(stderr, "measuring %s with %s...\n", e.name, k.name)
			r, err := s.measure(ctx, e, k)
			if err != nil {
				return fmt.Errorf("%s with %s: %w", e.name, k.name, err)
			}
			t.results = append(t.results, r)
		}
		tables = append(tables, t)
	}

	markdown := s.report(tables)
	_, err := fmt.Fprint(stdout, "## Keys in a real database\n\n", markdown)
	if s.chart != "" {
		err = errors.Join(err, os.WriteFile(s.chart, s.draw(tables), 0o644))
	}
	if s.docs != "" {
		err = errors.Join(err,
			os.MkdirAll(filepath.Join(s.docs, "charts"), 0o755),
			os.WriteFile(filepath.Join(s.docs, "charts", "keys.svg"), s.draw(tables), 0o644),
			page.Replace(performance, "keys", "![Insert rate as the table grows](charts/keys.svg)\n\n"+markdown))
	}
	return err
}
