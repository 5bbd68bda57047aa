// Package metrics exports the state of generators and counters to Prometheus, under the names
// that the alert rules and the dashboard in deploy/monitoring use.
package metrics

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/firnid/firn"
)

// NewCollector returns a collector that calls status once for each scrape.
// Pass it a generator's Status method. To register several generators, give
// each a label with [prometheus.WrapRegistererWith].
func NewCollector(status func() firn.Status) prometheus.Collector {
	c := collector{describe: func(m sink) { activity(m, firn.Status{}); claim(m, firn.Status{}) }}
	if status != nil {
		c.collect = func(m sink) {
			s := status()
			activity(m, s)
			// Before the first claim these have no value, and zeros would set off alerts.
			if s.Identity != "" {
				claim(m, s)
			}
		}
	}
	return c
}

type collector struct{ describe, collect func(sink) }

func (c collector) Describe(ch chan<- *prometheus.Desc) {
	c.describe(func(desc *prometheus.Desc, _ prometheus.ValueType, _ float64, _ []string) { ch <- desc })
}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	if c.collect == nil {
		ch <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(errNoStatus), errNoStatus)
		return
	}
	c.collect(func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels []string) {
		metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		ch <- metric
	})
}

var errNoStatus = errors.New("the Firn collector was given a nil status function")

// activity yields what is known even of a generator that never held a worker.
func activity(m sink, s firn.Status) {
	m.gauge("firn_ready", "1 if the generator can issue IDs now.", flag(s.Err == nil))
	n, stoppedBy := s.Counts, causeOf(s.Err)
	for _, cause := range causes() {
		m.gauge("firn_stopped", "1 for the cause that keeps the generator from issuing.",
			flag(cause.name == stoppedBy), label{"cause", cause.name})
	}
	m.counter("firn_ids_total", "Snowflake IDs issued.", float64(n.Issued))
	for cause, count := range map[string]uint64{
		"fenced":       n.RefusedFenced,
		"clock_behind": n.RefusedClockBehind,
		"clock_ahead":  n.RefusedClockAhead,
		"layout_ended": n.RefusedLayoutEnded,
	} {
		m.counter("firn_refusals_total", "Calls that the generator refused.", float64(count), label{"cause", cause})
	}
	m.counter("firn_sequence_exhaustions_total", "Times that a tick's sequence ran out.", float64(n.Exhaustions))
	m.counter("firn_waits_total", "Times that a caller had to wait.", float64(n.Waits))
	m.counter("firn_wait_seconds_total", "Time that callers spent waiting.", n.Waited.Seconds())
	m.counter("firn_claims_total", "Workers claimed.", float64(n.Claims))
	m.counter("firn_renewals_total", "Renewals that the store acknowledged.", float64(n.Renewals))
	m.counter("firn_renewal_failures_total", "Renewals that failed.", float64(n.RenewalFailures))
	m.counter("firn_fences_total", "Times that a lane reached its fence.", float64(n.Fences))
	m.counter("firn_store_set_backs_total", "Times that the store had lost an acknowledged write.", float64(n.SetBacks))
	m.counter("firn_breaks_total", "Times that a store was found restored, failed over or set back, by any process.", float64(n.Breaks))
	m.counter("firn_coasts_total", "Times that the generator began to coast.", float64(n.Coasts))
	for direction, count := range map[string]uint64{"back": n.StepsBack, "forward": n.StepsForward} {
		m.counter("firn_clock_steps_total", "Steps of the wall clock.", float64(count), label{"direction", direction})
	}
	m.gauge("firn_lanes", "Workers that this generator holds.", float64(len(s.Lanes)))
}

// claim yields what depends on the namespace and the lease.
func claim(m sink, s firn.Status) {
	// Kubernetes scrape jobs set labels called namespace and node themselves.
	m.gauge("firn_info", "Always 1; the labels describe the generator.", 1,
		label{"firn_namespace", s.Namespace}, label{"firn_node", s.Node},
		label{"identity", s.Identity}, label{"layout", s.Layout.String()})
	m.gauge("firn_fence_remaining_seconds", "Time until the generator stops unless it renews.", max(s.FenceIn, 0).Seconds())
	m.gauge("firn_ttl_seconds", "Length of the lease that the store granted.", s.TTL.Seconds())
	m.gauge("firn_capacity_ids_per_second", "The most IDs a second that the lanes can make.", float64(len(s.Lanes))*s.Layout.IDsPerSecond())
	m.gauge("firn_clock_behind_seconds", "How far the clock is behind the last ID.", s.ClockBehind.Seconds())
	m.gauge("firn_clock_offset_seconds", "How far the clock is ahead of its reference, such as the store's clock.", s.ClockOffset.Seconds())
	m.gauge("firn_clock_borrowing", "1 while IDs run ahead of a clock that stepped back.", flag(s.Borrowing))
	m.gauge("firn_eras", "Layouts that the namespace has had, with any that is about to begin.", float64(len(s.Eras)))
	m.gauge("firn_witness_in_use", "1 if windows are won in a witness too.", flag(s.Witness))
	m.gauge("firn_coasting", "1 while the time in IDs has stopped following the clock, because the store is out of reach.", flag(s.Coasting))
	m.gauge("firn_coast_lag_seconds", "How far the time in IDs is behind the clock while coasting.", s.CoastLag.Seconds())
	m.gauge("firn_coast_reserve_ids", "IDs left while coasting.", float64(s.InHand))
	m.gauge("firn_coast_remaining_seconds", "How long coasting can go on at the present rate.", s.Lasts.Seconds())
	m.gauge("firn_workers_held", "Allowed workers that any generator held at the last listing. Outside the service, an estimate in a large fleet.", float64(s.WorkersHeld))
	allowed := s.Layout.Workers()
	if first, last, ok := s.WorkerRange.Limits(); ok {
		allowed = last - first + 1
	}
	m.gauge("firn_workers_allowed", "Workers that this generator may claim.", float64(allowed))
	// Not a Duration, which ends after 292 years.
	m.gauge("firn_layout_remaining_seconds", "Time until the layout's last tick.", float64(s.Layout.End().Unix()-time.Now().Unix()))
}

type cause struct {
	name string
	err  error
}

// causes lists the most telling first, since one error may match several.
func causes() []cause {
	return []cause{
		{"layout_ended", firn.ErrLayoutEnded},
		{"clock_behind", firn.ErrClockBehind},
		{"clock_ahead", firn.ErrClockAhead},
		{"set_back", firn.ErrSetBack},
		{"retired", firn.ErrRetired},
		{"wrong_stores", firn.ErrWrongStores},
		{"no_worker", firn.ErrNoWorker},
		{"fenced", firn.ErrFenced},
		{"closed", firn.ErrClosed},
		{"other", nil},
	}
}

func causeOf(err error) string {
	for _, cause := range causes() {
		if err != nil && (cause.err == nil || errors.Is(err, cause.err)) {
			return cause.name
		}
	}
	return ""
}

// sink receives samples. It lets one list serve both Describe and Collect.
type sink func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labelValues []string)

type label struct{ name, value string }

func (m sink) gauge(name, help string, value float64, labels ...label) {
	m.sample(prometheus.GaugeValue, name, help, value, labels)
}

func (m sink) counter(name, help string, value float64, labels ...label) {
	m.sample(prometheus.CounterValue, name, help, value, labels)
}

func (m sink) sample(kind prometheus.ValueType, name, help string, value float64, labels []label) {
	var names, values []string
	for _, l := range labels {
		names, values = append(names, l.name), append(values, l.value)
	}
	m(prometheus.NewDesc(name, help, names, nil), kind, value, values)
}

func flag(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
