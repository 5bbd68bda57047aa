package service

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/version"
	"github.com/firnid/firn/metrics"
)

// Protocol is the transport that a call came by.
type Protocol uint8

// The protocols.
const (
	HTTP Protocol = iota
	GRPC
	RESP
	protocolCount
)

var protocolNames = [protocolCount]string{"http", "grpc", "resp"}

func (p Protocol) String() string { return protocolNames[p] }

// operation is a kind of call whose latency is measured.
type operation uint8

const (
	callIssue operation = iota
	callLeaseBlock
	callDecode
	callPublic
	callCount
)

var callNames = [callCount]string{"issue", "lease_block", "decode", "public"}

// serverMetrics looks up its labelled series once, not on every call. Every
// series exists from the start, so that increase() sees the first event.
type serverMetrics struct {
	all                []prometheus.Collector
	callerRefusals     *prometheus.CounterVec
	ids                [kindCount]prometheus.Counter
	latency            [protocolCount][callCount]prometheus.Observer
	errors             *prometheus.CounterVec
	connections        [protocolCount]atomic.Int64
	refusedConnections [protocolCount]prometheus.Counter
}

// Register collects what promauto makes.
func (m *serverMetrics) Register(c prometheus.Collector) error {
	m.MustRegister(c)
	return nil
}

func (m *serverMetrics) MustRegister(cs ...prometheus.Collector) { m.all = append(m.all, cs...) }
func (m *serverMetrics) Unregister(prometheus.Collector) bool    { return false }

func (m *serverMetrics) Describe(ch chan<- *prometheus.Desc) {
	for _, c := range m.all {
		c.Describe(ch)
	}
}

func (m *serverMetrics) Collect(ch chan<- prometheus.Metric) {
	for _, c := range m.all {
		c.Collect(ch)
	}
}

// Collector returns all of the service's metrics.
func (s *Service) Collector() prometheus.Collector { return s.metrics }

// Connections returns a protocol's count of open connections, and the function
// that counts a refused one.
func (s *Service) Connections(p Protocol) (open *atomic.Int64, refused func()) {
	return &s.metrics.connections[p], s.metrics.refusedConnections[p].Inc
}

func newServerMetrics(s *Service) *serverMetrics {
	m := new(serverMetrics)
	m.MustRegister(metrics.NewCollector(s.statusForMetrics), metrics.NewCounterCollector(s.counterStatuses))
	m.MustRegister(usageCollector{s}, stateCollector{s})
	with := promauto.With(m)
	gauge := func(name, help string, labels prometheus.Labels, value func() float64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, value)
	}
	counter := func(name, help, label string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}

	gauge("firn_server_info", "Always 1; the label gives the version.",
		prometheus.Labels{"version": version.String()}, func() float64 { return 1 })
	gauge("firn_server_reload_failing", "1 while a TLS, token, callers or key file has a fault.", nil,
		func() float64 { return flag(s.access.failing.Load()) })
	gauge("firn_server_open_counters", "Counters that are open, in all namespaces.", nil,
		func() float64 { return float64(s.cache.open.Load()) })
	with.NewCounterFunc(
		prometheus.CounterOpts{Name: "firn_server_clones_total", Help: "Times that a copy of this process was found."},
		func() float64 { return float64(s.clones.Load()) })
	ids := counter("firn_server_ids_total", "IDs handed out, those in blocks included.", "kind")
	for k, name := range kindNames {
		m.ids[k] = ids.WithLabelValues(name)
	}
	m.errors = counter("firn_server_errors_total", "Calls refused, by error code.", "code")
	for _, code := range errcode.All() {
		m.errors.WithLabelValues(string(code))
	}
	m.callerRefusals = with.NewCounterVec(prometheus.CounterOpts{
		Name: "firn_server_caller_refusals_total", Help: "Calls refused for a caller's rights or rate.",
	}, []string{"caller", "code"})
	refused := counter("firn_server_refused_connections_total",
		"Connections closed because too many were open.", "protocol")
	latency := with.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "firn_server_call_duration_seconds",
		Help:    "Time to make a reply, or one batch of a stream.",
		Buckets: []float64{1e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.1, 0.5, 2.5},
	}, []string{"protocol", "call"})
	for p, name := range protocolNames {
		gauge("firn_server_connections", "Open connections.", prometheus.Labels{"protocol": name},
			func() float64 { return float64(m.connections[p].Load()) })
		m.refusedConnections[p] = refused.WithLabelValues(name)
		for c, callName := range callNames {
			m.latency[p][c] = latency.WithLabelValues(name, callName)
		}
	}
	return m
}

func (m *serverMetrics) observe(p Protocol, c operation, start time.Time) {
	m.latency[p][c].Observe(time.Since(start).Seconds())
}

// statusForMetrics adds what the server knows beyond its generator. A
// generator counts the held workers only when it claims, perhaps weeks ago.
func (s *Service) statusForMetrics() firn.Status {
	status := s.own.status()
	status.Counts.SetBacks += s.setBacks.Load()
	if ns := s.listingForMetrics(100 * time.Millisecond); ns != nil {
		first, last := AllowedWorkers(status.WorkerRange, ns.Layout)
		status.WorkersHeld = 0
		for _, w := range ns.Workers {
			if w.Held && first <= w.Number && w.Number <= last {
				status.WorkersHeld++
			}
		}
	}
	return status
}

// AllowedWorkers returns the workers that a range leaves of a layout.
func AllowedWorkers(r firn.WorkerRange, layout firn.Layout) (first, last int) {
	if first, last, ok := r.Limits(); ok {
		return first, last
	}
	return 0, layout.Workers() - 1
}
