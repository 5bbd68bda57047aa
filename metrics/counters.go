package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/firnid/firn/counter"
)

// NewCounterCollector returns a collector that calls statuses once for each
// scrape. Each counter's name becomes a label, so the names must differ and be few.
func NewCounterCollector(statuses func() []counter.Status) prometheus.Collector {
	c := collector{describe: func(m sink) { blocks(m, counter.Status{}) }}
	if statuses != nil {
		c.collect = func(m sink) {
			for _, s := range statuses() {
				blocks(m, s)
			}
		}
	}
	return c
}

func blocks(m sink, s counter.Status) {
	name := label{"counter", s.Name}
	m.gauge("firn_counters_ready", "1 unless the counter has no ID in hand and cannot lease a block.", flag(s.Err == nil), name)
	m.gauge("firn_counters_strict", "1 if each call goes to the store, so that it has no reserve.", flag(s.Strict), name)
	m.gauge("firn_counters_reserve_ids", "IDs that the counter could hand out with no store.", float64(s.InHand), name)
	m.gauge("firn_counters_remaining_seconds", "How long those IDs would last at the present rate.", s.Lasts.Seconds(), name)
	m.counter("firn_counters_ids_total", "IDs that the counter has handed out.", float64(s.Issued), name)
	m.counter("firn_counters_leases_total", "Blocks that the counter has leased.", float64(s.Leases), name)
	m.counter("firn_counters_lease_failures_total", "Attempts to lease a block that failed.", float64(s.LeaseFailures), name)
}
