// Command sql measures firn.next() beside bigserial and firn.number() beside a
// hand-written upsert, in a PostgreSQL server of its own, and then a large
// backfill. It prints Markdown. Run it from the repository's root, on a quiet machine:
//
//	go -C dev run ./bench/sql  # about three minutes
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store/storeurl"
)

// settings is the size of a run.
type settings struct {
	rounds             int
	round              time.Duration
	bulkRows, pastRows int
	only               string
}

var quiet = slog.New(slog.DiscardHandler)

func main() {
	var s settings
	flag.IntVar(&s.rounds, "rounds", 9, "how often each key takes its turn; the median counts")
	flag.DurationVar(&s.round, "round", 500*time.Millisecond, "the length of a turn of single-row inserts")
	flag.IntVar(&s.bulkRows, "bulk", 300_000, "the rows of a turn of INSERT ... SELECT")
	flag.StringVar(&s.only, "only", "", "run only the workloads with this in their name, and no backfill")
	flag.IntVar(&s.pastRows, "backfill", 10_000_000, "the rows of the backfill")
	flag.Parse()
	if flag.NArg() > 0 || min(s.rounds, s.bulkRows, s.pastRows) < 1 || s.round <= 0 {
		fmt.Fprintln(os.Stderr, "sql: there are no arguments, and each flag must be above zero")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := s.run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sql:", err)
		os.Exit(1)
	}
}

func (s settings) run(ctx context.Context, w io.Writer) error {
	dir, err := os.MkdirTemp("", "firn-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	url := "local:" + dir
	st, err := storeurl.Open(ctx, url)
	if err != nil {
		return err
	}
	defer st.Close()
	layout, err := firn.ParseLayout("tsid") // It is the default layout, from 2020.
	if err != nil {
		return err
	}
	if _, err := firn.SetLayout(ctx, st, firn.LayoutChange{Layout: layout, Logger: quiet}); err != nil {
		return err
	}
	if err := s.inserts(ctx, w, url); err != nil || s.only != "" {
		return err
	}
	return s.backfill(ctx, w, url, dir)
}
