package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/bwmarrin/snowflake"

	"github.com/firnid/firn"
	"github.com/firnid/firn/dev/bench/internal/chart"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

const (
	// batchSize is the length of every batch call.
	batchSize = 1000
	// uncappedSpec has more IDs in a tick than any caller can ask for.
	uncappedSpec = "time=41,worker=1,sequence=21,tick=1ms,epoch=2026-01-01T00:00:00Z"
)

var quiet = slog.New(slog.DiscardHandler)

// open returns a generator with every check on, and all the lanes it asked for.
func open(ctx context.Context, st store.Store, cfg firn.Config) (*firn.Generator, error) {
	cfg.Logger = quiet
	gen, err := firn.Open(ctx, st, cfg)
	if err != nil {
		return nil, err
	}
	for began := time.Now(); len(gen.Status().Lanes) < cfg.Lanes; time.Sleep(time.Millisecond) {
		if time.Since(began) > 10*time.Second {
			defer gen.Close()
			return nil, fmt.Errorf("the generator got only %d of %d lanes", len(gen.Status().Lanes), cfg.Lanes)
		}
	}
	return gen, nil
}

func nextOf(ctx context.Context, name string, gen *firn.Generator) contender {
	return contender{name: name, loop: func(n int) error {
		for range n {
			if _, err := gen.Next(ctx); err != nil {
				return err
			}
		}
		return nil
	}}
}

func fillOf(ctx context.Context, name string, gen *firn.Generator) contender {
	ids := make([]firn.ID, batchSize)
	return contender{name: name, batch: batchSize, loop: func(n int) error {
		for range n {
			if err := gen.Fill(ctx, ids); err != nil {
				return err
			}
		}
		return nil
	}}
}

// bwmarrin returns that library's generator on a layout, which it reads from
// package variables when a node is made.
func bwmarrin(l firn.Layout) (contender, error) {
	snowflake.NodeBits, snowflake.StepBits = uint8(l.WorkerBits()), uint8(l.SequenceBits())
	node, err := snowflake.NewNode(1)
	return contender{name: "bwmarrin", loop: func(n int) error {
		for range n {
			node.Generate()
		}
		return nil
	}}, err
}

func (b *bench) generator(ctx context.Context) (string, error) {
	targets, speeds, err := b.capped(ctx)
	if err != nil {
		return "", err
	}
	for _, part := range []func(context.Context) ([]target, error){b.uncapped, b.stalled, b.idle} {
		more, err := part(ctx)
		if err != nil {
			return "", err
		}
		targets = append(targets, more...)
	}
	bars := chart.Bars{Title: "One goroutine on the default layout", Unit: "IDs a second", Log: true}
	for i, s := range speeds {
		bars.Bars = append(bars.Bars, chart.Bar{Label: s.name, Value: s.perSecond, Text: s.withCores(), Highlight: i > 0})
	}
	image, err := b.draw("generator", bars)
	return b.judge(targets) + image, err
}

// capped measures the default layout, where the sequence binds. It also returns
// the speeds of one goroutine, the peer's first.
func (b *bench) capped(ctx context.Context) ([]target, []speed, error) {
	gens := map[int]*firn.Generator{}
	for _, lanes := range []int{1, 8, 16, 64} {
		gen, err := open(ctx, memstore.New(), firn.Config{Lanes: lanes})
		if err != nil {
			return nil, nil, err
		}
		defer gen.Close()
		gens[lanes] = gen
	}
	var standard firn.Layout
	peer, err := bwmarrin(standard)
	if err != nil {
		return nil, nil, err
	}
	one := nextOf(ctx, "Firn Next, 1 lane", gens[1])
	// Long turns, because the part-used ticks at their ends blur a target of 99%.
	s, err := b.race(ctx, 5*b.round, peer, one, peer.withCallers(64), one.withCallers(64),
		nextOf(ctx, "Firn Next, 8 lanes", gens[8]),
		fillOf(ctx, "Firn Fill, 16 lanes", gens[16]),
		fillOf(ctx, "Firn Fill, 64 lanes", gens[64]))
	if err != nil {
		return nil, nil, err
	}
	atCap := func(work string, firn, peer speed, cpuGoal float64) target {
		ofCap, ofCPU := firn.perSecond/standard.IDsPerSecond(), firn.cores/peer.cores
		return target{
			work, firn.withCores(), peer.name + ": " + peer.withCores(),
			fmt.Sprintf("%.1f%% of the cap, %s of the CPU", 100*ofCap, percent(ofCPU)),
			fmt.Sprintf("≥ 99%%, ≤ %g%%", 100*cpuGoal), ofCap >= 0.99 && ofCPU <= cpuGoal,
		}
	}
	return []target{
		atCap("`Next`, 1 lane, saturated", s[1], s[0], 0.4),
		atCap("The same, 64 goroutines", s[3], s[2], 0.5),
		faster("`Next`, 8 lanes", s[4], s[0], 4),
		faster("`Fill`, 16 lanes", s[5], s[0], 15),
		faster("`Fill`, 64 lanes", s[6], s[0], 60),
	}, []speed{s[0], s[1], s[4], s[5], s[6]}, nil
}

// uncapped measures the cost of a call, on a layout whose sequence never binds.
func (b *bench) uncapped(ctx context.Context) ([]target, error) {
	layout, err := firn.ParseLayout(uncappedSpec)
	if err != nil {
		return nil, err
	}
	peer, err := bwmarrin(layout)
	if err != nil {
		return nil, err
	}
	gen, err := open(ctx, memstore.New(), firn.Config{Layout: layout})
	if err != nil {
		return nil, err
	}
	defer gen.Close()

	ids := make([]firn.ID, batchSize)
	plain := contender{name: "a plain loop", batch: batchSize, loop: func(n int) error {
		for first := range n {
			countFrom(ids, firn.ID(first))
		}
		return nil
	}}
	next := nextOf(ctx, "Firn Next", gen)
	// These differ by less than the machine's speed does from one turn to the
	// next, so they take many short turns.
	const finer = 50
	fine := *b
	fine.rounds *= finer
	alone, err := fine.race(ctx, b.round/finer, next, peer, clockRead)
	if err != nil {
		return nil, err
	}
	s, err := b.race(ctx, b.round, next.withCallers(64), peer.withCallers(64), fillOf(ctx, "Firn Fill", gen), plain)
	if err != nil {
		return nil, err
	}
	return []target{
		faster("`Next`, uncapped", alone[0], alone[1], 1),
		within("The same", alone[0], alone[2], 1.25),
		faster("The same, 64 goroutines", s[0], s[1], 2),
		within("`Fill`, uncapped", s[2], s[3], 2),
	}, nil
}

//go:noinline
func countFrom(ids []firn.ID, first firn.ID) {
	for i := range ids {
		ids[i] = first + firn.ID(i)
	}
}
