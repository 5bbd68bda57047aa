// Package service measures `firn serve` beside bare grpc-go and net/http
// servers that return constants, and beside Redis. Each server is a process of its own.
package service

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
)

const (
	// Callers is how many callers share the work when throughput is measured.
	Callers = 32
	// Lanes is the server's when it is compared with a bare one. At 100 IDs a
	// call, one lane's sequence would allow only 40,960 calls a second.
	Lanes = 4
)

// Options set the length of a run.
type Options struct {
	// Rounds is how often each figure is measured; the default is 9.
	Rounds int
	// Round is the length of one measurement; the default is 300 ms.
	Round time.Duration
	// Connections is how many are open when memory is measured; the default is 1,000.
	Connections int
}

// Results are medians over the rounds.
type Results struct {
	Calls []Calls
	// These are one caller of the Go client, against a server with one lane:
	// Fill of 1 ID, Fill of 100, and Next.
	Unbatched, Batched, Buffered Caller
	// Memory is empty except on Linux.
	Memory []Memory
}

// Calls compares Firn with a bare server, for one protocol and size of call.
type Calls struct {
	Protocol string // "grpc" or "http"
	Count    int
	// PerSecond counts the calls of all the Callers. Ratio is the median of
	// each round's PerSecond over its BarePerSecond.
	PerSecond, BarePerSecond, Ratio float64
	// Alone is a single caller.
	Alone, BareAlone Caller
}

// Caller is what one caller gets when it calls without a pause.
type Caller struct {
	IDsPerSecond float64
	P50, P99     time.Duration // of one call
}

// Memory is a fresh server's peak resident memory with connections open, each
// of which has made a call for 100 IDs.
type Memory struct {
	Protocol    string
	Connections int
	Bytes       int64
}

var protocols = []string{"grpc", "http"}

// Measure takes every figure. The program's main must begin with [Child].
func Measure(ctx context.Context, opts Options) (r Results, err error) {
	opts = Options{cmp.Or(opts.Rounds, 9), cmp.Or(opts.Round, 300*time.Millisecond), cmp.Or(opts.Connections, 1000)}
	if r.Calls, err = measureCalls(ctx, opts); err != nil {
		return r, fmt.Errorf("calls: %w", err)
	}
	if err = measureClient(ctx, opts, &r); err != nil {
		return r, fmt.Errorf("client: %w", err)
	}
	if runtime.GOOS != "linux" {
		return r, nil
	}
	for _, protocol := range protocols {
		memory, err := measureMemory(ctx, protocol, opts.Connections)
		if err != nil {
			return r, fmt.Errorf("memory: %w", err)
		}
		r.Memory = append(r.Memory, memory)
	}
	return r, nil
}

func measureCalls(ctx context.Context, opts Options) (all []Calls, err error) {
	ours, err := startFirn(Lanes)
	if err != nil {
		return nil, err
	}
	defer ours.stop()
	bare, err := startBare()
	if err != nil {
		return nil, err
	}
	defer bare.stop()
	for _, protocol := range protocols {
		for _, count := range []int{1, 100} {
			calls, err := compare(ctx, opts, [2]*child{ours, bare}, protocol, count)
			if err != nil {
				return nil, err
			}
			all = append(all, calls)
		}
	}
	return all, nil
}

// compare takes turns between two servers, so that a change in the machine's
// load touches both.
func compare(ctx context.Context, opts Options, servers [2]*child, protocol string, count int) (Calls, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var callers [2][]call
	for i, server := range servers {
		var err error
		if callers[i], err = connect(ctx, server, protocol, count); err != nil {
			return Calls{}, err
		}
		if _, err := throughput(callers[i], opts.Round/2); err != nil { // to warm up
			return Calls{}, err
		}
	}
	var rates [2][]float64
	var alone [2][]Caller
	var ratios []float64
	for round := range opts.Rounds {
		turns := []int{round % 2, 1 - round%2}
		for _, i := range turns {
			rate, err := throughput(callers[i], opts.Round)
			if err != nil {
				return Calls{}, err
			}
			rates[i] = append(rates[i], rate)
		}
		for _, i := range turns {
			caller, err := latency(callers[i][0], count, 1, opts.Round)
			if err != nil {
				return Calls{}, err
			}
			alone[i] = append(alone[i], caller)
		}
		ratios = append(ratios, rates[0][round]/rates[1][round])
	}
	return Calls{protocol, count, median(rates[0]), median(rates[1]), median(ratios), medianCaller(alone[0]), medianCaller(alone[1])}, nil
}

func measureClient(ctx context.Context, opts Options, r *Results) error {
	server, err := startFirn(1)
	if err != nil {
		return err
	}
	defer server.stop()
	c, err := client.New([]string{server.grpc}, client.Config{Timeout: time.Minute})
	if err != nil {
		return err
	}
	defer c.Close()
	ids := make([]firn.ID, 100)
	for _, way := range []struct {
		result           *Caller
		count, timeEvery int
		call             call
	}{
		{&r.Unbatched, 1, 1, func() error { return c.Fill(ctx, ids[:1]) }},
		{&r.Batched, 100, 1, func() error { return c.Fill(ctx, ids) }},
		// Timing every call would cost more than the call. A prime step does
		// not fall in with the size of a batch.
		{&r.Buffered, 1, 101, func() error { _, err := c.Next(ctx); return err }},
	} {
		rounds := make([]Caller, 1+opts.Rounds)
		for i := range rounds {
			if rounds[i], err = latency(way.call, way.count, way.timeEvery, opts.Round); err != nil {
				return err
			}
		}
		*way.result = medianCaller(rounds[1:]) // the first warms up
	}
	return nil
}

func measureMemory(ctx context.Context, protocol string, connections int) (Memory, error) {
	server, err := startFirn(1)
	if err != nil {
		return Memory{}, err
	}
	defer server.stop()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	for range connections {
		call, err := dialLikeAUser(ctx, server, protocol)
		if err == nil {
			err = call()
		}
		if err != nil {
			return Memory{}, err
		}
	}
	peak, err := server.peakMemory()
	return Memory{protocol, connections, peak}, err
}
