package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// contender is one side of a comparison.
type contender struct {
	name string
	// loop makes n calls. Each contender has a loop of its own, so that the
	// call under test is direct and can be inlined, as it would be for a user.
	loop func(n int) error
	// batch is the IDs in a call and callers the goroutines. Zero means one.
	batch, callers int
}

func (c contender) named(name string) contender {
	c.name = name
	return c
}

func (c contender) withCallers(n int) contender {
	c.callers = n
	return c
}

// speed is a contender's medians.
type speed struct {
	name      string
	perSecond float64
	// cores is the process's CPU time over the time that passed.
	cores float64
}

func (s speed) nanos() float64 { return 1e9 / s.perSecond }

// race gives the contenders turns, round after round, so that a slow spell of
// the machine falls on all alike. Who goes first rotates.
func (b *bench) race(ctx context.Context, turn time.Duration, contenders ...contender) ([]speed, error) {
	rates, cores := make([][]float64, len(contenders)), make([][]float64, len(contenders))
	for round := -1; round < b.rounds; round++ {
		for i := range contenders {
			i = (i + round + 1) % len(contenders)
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			length := turn
			if round < 0 {
				length /= 5
			}
			s, err := contenders[i].run(length)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", contenders[i].name, err)
			}
			if round >= 0 { // The first round only warms up.
				rates[i], cores[i] = append(rates[i], s.perSecond), append(cores[i], s.cores)
			}
		}
	}
	speeds := make([]speed, len(contenders))
	for i, c := range contenders {
		speeds[i] = speed{c.name, median(rates[i]), median(cores[i])}
	}
	return speeds, nil
}

func (c contender) run(length time.Duration) (speed, error) {
	var (
		calls atomic.Int64
		wg    sync.WaitGroup
		errs  = make([]error, max(c.callers, 1))
	)
	runtime.GC() // so that nobody pays for another's garbage
	cpu, began := cpuTime(), time.Now()
	for i := range errs {
		wg.Go(func() {
			// Stretches grow to a hundredth of the turn, to keep this loop's
			// reads of the clock out of the result.
			for n, last := 1, time.Since(began); ; {
				errs[i] = c.loop(n)
				calls.Add(int64(n))
				now := time.Since(began)
				if errs[i] != nil || now >= length {
					return
				}
				if now-last < length/200/time.Duration(len(errs)) {
					n *= 2
				}
				last = now
			}
		})
	}
	wg.Wait()
	took := time.Since(began).Seconds()
	return speed{c.name, float64(calls.Load()) * float64(max(c.batch, 1)) / took, (cpuTime() - cpu).Seconds() / took}, errors.Join(errs...)
}

// latency is quantiles of the time that one call takes, in nanoseconds. They
// include one read of the clock.
type latency struct{ p50, p99, p999 float64 }

// timeCalls times single calls for about length, and 200,000 at most.
func timeCalls(c contender, length time.Duration) (latency, error) {
	samples := make([]float64, 0, 200_000)
	runtime.GC()
	for began := time.Now(); len(samples) < cap(samples); {
		before := time.Since(began)
		err := c.loop(1)
		after := time.Since(began)
		if err != nil {
			return latency{}, fmt.Errorf("%s: %w", c.name, err)
		}
		if samples = append(samples, float64(after-before)); after >= length {
			break
		}
	}
	slices.Sort(samples)
	n := len(samples)
	return latency{samples[n/2], samples[n*99/100], samples[n*999/1000]}, nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
