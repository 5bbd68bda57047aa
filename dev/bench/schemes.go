package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/firnid/firn"
	"github.com/firnid/firn/dev/bench/internal/chart"
	"github.com/firnid/firn/dev/bench/internal/service"
	"github.com/firnid/firn/internal/testkit/mariadb"
	"github.com/firnid/firn/store/localstore"
	"github.com/firnid/firn/ticket"
	"github.com/firnid/firn/ticket/ticketurl"
)

// scheme is what one caller gets from one way of making IDs.
type scheme struct {
	name      string
	batch     int
	perSecond float64
	latency
}

func (b *bench) schemes(ctx context.Context) (string, error) {
	all, err := b.directSchemes(ctx)
	if err != nil {
		return "", err
	}
	r, err := b.measureService(ctx)
	if err != nil {
		return "", err
	}
	served := func(name string, batch int, c service.Caller) scheme {
		return scheme{name, batch, c.IDsPerSecond, latency{p50: float64(c.P50), p99: float64(c.P99)}}
	}
	all = append(all, served("Service, unbatched", 1, r.Unbatched), served("Service, batched", 100, r.Batched), served("Service, buffered", 1, r.Buffered))
	slices.SortFunc(all, func(x, y scheme) int { return cmp.Compare(y.perSecond, x.perSecond) })

	rows := [][]string{{"Scheme", "IDs a call", "IDs", "Time for an ID", "p50 of a call", "p99 of a call"}}
	bars := chart.Bars{Title: "Every scheme, with one caller", Unit: "IDs a second", Log: true}
	for _, s := range all {
		rows = append(rows, []string{s.name, fmt.Sprint(s.batch), rate(s.perSecond), duration(1e9 / s.perSecond), duration(s.p50), duration(s.p99)})
		bars.Bars = append(bars.Bars, chart.Bar{Label: s.name, Value: s.perSecond, Highlight: true})
	}
	image, err := b.draw("schemes", bars)
	return table(rows) + image, err
}

// directSchemes measures those that need no service. All have durable stores.
func (b *bench) directSchemes(ctx context.Context) ([]scheme, error) {
	st, err := localstore.Open(filepath.Join(b.scratch, "schemes"))
	if err != nil {
		return nil, err
	}
	defer st.Close()
	one, err := open(ctx, st, firn.Config{})
	if err != nil {
		return nil, err
	}
	defer one.Close()
	eight, err := open(ctx, st, firn.Config{Lanes: 8})
	if err != nil {
		return nil, err
	}
	defer eight.Close()
	c, counterNext, err := openCounter(ctx, st)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	db, err := mariadb.Start(b.scratch, "innodb_flush_log_at_trx_commit=1")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	tickets, err := ticketurl.Open(ctx, db.URL(), ticket.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	defer tickets.Close()

	contenders := []contender{
		nextOf(ctx, "Library, 1 lane", one),
		nextOf(ctx, "Library, 8 lanes", eight),
		counterNext.named("Leased ranges"),
		newV7.named("UUIDv7"), newV4.named("UUIDv4"), newULID.named("ULID"),
		{name: "A ticket per round trip", loop: func(n int) error {
			for range n {
				if _, err := tickets.Next(ctx); err != nil {
					return err
				}
			}
			return nil
		}},
	}
	speeds, err := b.race(ctx, b.round, contenders...)
	if err != nil {
		return nil, err
	}
	all := make([]scheme, len(contenders))
	for i, c := range contenders {
		all[i] = scheme{name: c.name, batch: 1, perSecond: speeds[i].perSecond}
		if all[i].latency, err = timeCalls(c, 10*b.round); err != nil {
			return nil, err
		}
	}
	return all, nil
}
