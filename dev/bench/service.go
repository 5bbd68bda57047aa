package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/dev/bench/internal/service"
)

var protocolNames = map[string]string{"grpc": "gRPC", "http": "HTTP"}

// measureService runs once, for the two sections that need it.
func (b *bench) measureService(ctx context.Context) (*service.Results, error) {
	if b.served == nil {
		results, err := service.Measure(ctx, service.Options{Rounds: b.rounds, Round: 2 * b.round})
		if err != nil {
			return nil, err
		}
		b.served = &results
	}
	return b.served, nil
}

func (b *bench) service(ctx context.Context) (string, error) {
	r, err := b.measureService(ctx)
	if err != nil {
		return "", err
	}
	var rates, tails []target
	for _, c := range r.Calls {
		work := fmt.Sprintf("%s, %d a call", protocolNames[c.Protocol], c.Count)
		rates = append(rates, target{
			fmt.Sprintf("%s: calls of %d callers", work, service.Callers), rate(c.PerSecond), "bare: " + rate(c.BarePerSecond),
			percent(c.Ratio) + " of the rate", "≥ 90%", c.Ratio >= 0.9,
		})
		tails = append(tails, target{
			work: work + ": p99 of one caller", firn: duration(float64(c.Alone.P99)), peer: "bare: " + duration(float64(c.BareAlone.P99)),
			goal: "< 1 ms", met: c.Alone.P99 < time.Millisecond,
		})
	}
	targets := slices.Concat(rates, tails, []target{{
		work: "The buffered Go client, from a server with 1 lane", firn: rate(r.Buffered.IDsPerSecond),
		goal: "≥ 3M/s", met: r.Buffered.IDsPerSecond >= 3e6,
	}})
	for _, m := range r.Memory {
		targets = append(targets, target{
			work: fmt.Sprintf("%s: peak memory with %d connections", protocolNames[m.Protocol], m.Connections), firn: size(float64(m.Bytes)),
			goal: "< 100 MB", met: m.Bytes < 100e6,
		})
	}
	return b.judge(targets), nil
}
