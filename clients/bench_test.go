//go:build unix

package clients_test

import (
	"strconv"
	"strings"
	"testing"
)

// BenchmarkClients runs each language's own program against one server on
// loopback. Run it with -benchtime 1x. The figures, in nanoseconds a call:
//
//	buffered    next: the median of 200 bursts of 1,000 calls, 10 ms apart
//	uuid4       the platform's UUIDv4 call, in bursts between those
//	sync        as buffered, for TypeScript's nextSync
//	sustained   next, a million times without a pause, so with the fetching
//	round-trip  the median of a batch of one, at 1,000 calls a second
//	steady-p99  the 99th percentile of next, at 1,000 calls a second
//
// The targets are buffered/uuid4 (in TypeScript, sync/uuid4) up to 1, and
// p99/round-trip under 0.1.
func BenchmarkClients(b *testing.B) {
	s := serve(b, newStore(b))
	for _, program := range []struct {
		language *language
		name     string
	}{{typescript, "build/test/bench.js"}, {python, "bench.py"}, {java, "Bench"}} {
		b.Run(program.language.name, func(b *testing.B) {
			figures := map[string]float64{}
			for b.Loop() {
				for line := range strings.Lines(output(b, program.language.command(b, program.name, s.url))) {
					name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
					value, err := strconv.ParseFloat(text, 64)
					check(b, err)
					figures[name] = value
				}
			}
			for name, value := range figures {
				b.ReportMetric(value, name+"-ns")
			}
			b.ReportMetric(figures["buffered"]/figures["uuid4"], "buffered/uuid4")
			if sync, ok := figures["sync"]; ok {
				b.ReportMetric(sync/figures["uuid4"], "sync/uuid4")
			}
			b.ReportMetric(figures["steady-p99"]/figures["round-trip"], "p99/round-trip")
			b.ReportMetric(0, "ns/op")
		})
	}
}
