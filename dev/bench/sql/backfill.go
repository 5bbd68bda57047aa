package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/firnid/firn/internal/cli/backfill"
	"github.com/firnid/firn/internal/text/human"
)

// lineCounter counts the lines that are written to it.
type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

func (s settings) backfill(ctx context.Context, w io.Writer, storeURL, dir string) error {
	path := filepath.Join(dir, "rows.csv")
	if err := s.writeRows(path); err != nil {
		return err
	}
	var lines lineCounter
	cmd := backfill.Command(func() *bufio.Writer { return bufio.NewWriter(&lines) })
	cmd.SetArgs([]string{"--store", storeURL, "--column", "created_at", "--add", "id", path})
	cmd.SetErr(io.Discard)
	start := time.Now()
	if err := cmd.ExecuteContext(ctx); err != nil {
		return err
	}
	took := time.Since(start)
	if int(lines) != s.pastRows+1 {
		return fmt.Errorf("the backfill wrote %d lines for %d rows and a header", lines, s.pastRows)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	_, err := fmt.Fprintf(w, "\nA backfill of %s rows of CSV took %.1f s, and the process at most %d MiB.\n",
		human.Grouped(s.pastRows), took.Seconds(), memory.Sys>>20)
	return err
}

// writeRows writes times of five years in no order, a tenth of them on one midnight.
func (s settings) writeRows(path string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w, random := bufio.NewWriter(f), rand.New(rand.NewPCG(1, 2))
	midnight := time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)
	fmt.Fprintln(w, "old_id,created_at")
	for i := range s.pastRows {
		at := midnight
		if i%10 > 0 {
			at = at.Add(time.Duration(random.Int64N(int64(5 * 365 * 24 * time.Hour))))
		}
		fmt.Fprintf(w, "%d,%s\n", i, at.Format("2006-01-02 15:04:05.999999-07"))
	}
	return errors.Join(w.Flush(), f.Close())
}
