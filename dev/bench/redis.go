package main

import (
	"context"
	"fmt"

	"github.com/firnid/firn/dev/bench/internal/service"
)

func (b *bench) redis(ctx context.Context) (string, error) {
	r, err := service.MeasureRedis(ctx, service.Options{Rounds: b.rounds, Round: 4 * b.round})
	if err != nil {
		return "", err
	}
	row := func(work string, p service.Pair, peer string, goal float64) target {
		return target{work, rate(p.PerSecond), peer + ": " + rate(p.PeerPerSecond), times(p.Ratio) + " the rate", fmt.Sprintf("≥ %g×", goal), p.Ratio >= goal}
	}
	return b.judge([]target{
		row("`INCR`, one at a time", r.Single, "Redis in memory", 0.85),
		row(fmt.Sprintf("`INCR`, pipelines of %d", service.Pipeline), r.Pipelined, "Redis in memory", 0.9),
		row("`INCR` of a strict counter on PostgreSQL", r.Strict, "Redis with `appendfsync always`", 0.45),
		row("`INCR` with rights and a quota", r.GuardedRESP, "without", 0.95),
		row("HTTP, 1 a call, with rights and a quota", r.GuardedHTTP, "without", 0.95),
	}), nil
}
