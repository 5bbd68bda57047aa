package main

import (
	"context"
	"fmt"
	"testing"
	"time"

	gofrs "github.com/gofrs/uuid/v5"
	google "github.com/google/uuid"
	oklog "github.com/oklog/ulid/v2"
	"github.com/rs/xid"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

var (
	uuids = make([]uuid.UUID, batchSize)
	ulids = make([]ulid.ULID, batchSize)

	newV7 = contender{name: "`uuid.NewV7`", loop: func(n int) error {
		for range n {
			uuid.NewV7()
		}
		return nil
	}}
	fillV7 = contender{name: "`uuid.FillV7`", batch: batchSize, loop: func(n int) error {
		for range n {
			uuid.FillV7(uuids)
		}
		return nil
	}}
	newV4 = contender{name: "`uuid.NewV4`", loop: func(n int) error {
		for range n {
			uuid.NewV4()
		}
		return nil
	}}
	newULID = contender{name: "`ulid.New`", loop: func(n int) error {
		for range n {
			ulid.New()
		}
		return nil
	}}
	fillULID = contender{name: "`ulid.Fill`", batch: batchSize, loop: func(n int) error {
		for range n {
			ulid.Fill(ulids)
		}
		return nil
	}}
	googleV7 = contender{name: "google/uuid", loop: func(n int) error {
		for range n {
			if _, err := google.NewV7(); err != nil {
				return err
			}
		}
		return nil
	}}
	googleV4 = contender{name: "google/uuid", loop: func(n int) error {
		for range n {
			if _, err := google.NewRandom(); err != nil {
				return err
			}
		}
		return nil
	}}
	gofrsV7 = contender{name: "gofrs/uuid", loop: func(n int) error {
		for range n {
			if _, err := gofrs.NewV7(); err != nil {
				return err
			}
		}
		return nil
	}}
	oklogULID = contender{name: "oklog/ulid", loop: func(n int) error {
		for range n {
			oklog.Make()
		}
		return nil
	}}
	newXID = contender{name: "rs/xid", loop: func(n int) error {
		for range n {
			xid.New()
		}
		return nil
	}}
	// A counter reads the clock before each number, to see whether the process was resumed from a snapshot.
	clockRead = contender{name: "`time.Since`", loop: func(n int) error {
		origin := time.Now()
		for range n {
			_ = time.Since(origin)
		}
		return nil
	}}
)

// openCounter returns a new counter with the default settings, and its contender.
func openCounter(ctx context.Context, st store.Store) (*counter.Counter, contender, error) {
	if _, err := counter.Create(ctx, st, "", "bench", 1); err != nil {
		return nil, contender{}, err
	}
	c, err := counter.Open(ctx, st, "bench", counter.Config{Logger: quiet})
	return c, contender{name: "A counter's `Next`", loop: func(n int) error {
		for range n {
			if _, err := c.Next(ctx); err != nil {
				return err
			}
		}
		return nil
	}}, err
}

func (b *bench) kinds(ctx context.Context) (string, error) {
	c, counterNext, err := openCounter(ctx, memstore.New())
	if err != nil {
		return "", err
	}
	defer c.Close()
	s, err := b.race(ctx, b.round, newV7, fillV7, googleV7, gofrsV7, newULID, fillULID, oklogULID,
		newV4, googleV4, counterNext, clockRead, newXID)
	if err != nil {
		return "", err
	}
	targets := []target{
		faster(s[0].name, s[0], s[2], 2),
		faster(s[1].name, s[1], s[2], 5),
		faster(s[4].name, s[4], s[6], 1.5),
		within(s[9].name, s[9], s[10], 1.25),
		allocatesNothing("Making UUIDs and ULIDs", newV7, fillV7, newV4, newULID, fillULID),
	}
	others := [][]string{{"More comparisons", "Firn", "Beside", "Measured"}}
	for _, pair := range [][2]speed{{s[0], s[3]}, {s[7], s[8]}, {s[5], s[6]}, {s[4], s[11]}} {
		t := faster(pair[0].name, pair[0], pair[1], 0)
		others = append(others, []string{t.work, t.firn, t.peer, t.measured})
	}
	return b.judge(targets) + "\n" + table(others), nil
}

// allocatesNothing takes contenders that have run without error.
func allocatesNothing(work string, contenders ...contender) target {
	var most float64
	for _, c := range contenders {
		most = max(most, testing.AllocsPerRun(100, func() { _ = c.loop(1) }))
	}
	return target{work: work, firn: fmt.Sprintf("%g allocations", most), goal: "none", met: most == 0}
}
