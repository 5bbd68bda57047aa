package server

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/version"
	"github.com/firnid/firn/metrics"
)

type protocol uint8

const (
	overHTTP protocol = iota
	overGRPC
	protocolCount
)

var protocolNames = [protocolCount]string{"http", "grpc"}

// call is a kind of call whose latency is measured.
type call uint8

const (
	callIssue call = iota
	callLeaseBlock
	callDecode
	callCount
)

var callNames = [callCount]string{"issue", "lease_block", "decode"}

// serverMetrics looks up its labelled series once, not on every call. Every
// series exists from the start, so that increase() sees the first event.
type serverMetrics struct {
	registry           *prometheus.Registry
	ids                [kindCount]prometheus.Counter
	latency            [protocolCount][callCount]prometheus.Observer
	errors             *prometheus.CounterVec
	connections        [protocolCount]atomic.Int64
	refusedConnections [protocolCount]prometheus.Counter
}

func newServerMetrics(s *Server) *serverMetrics {
	m := &serverMetrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		metrics.NewCollector(s.statusForMetrics),
	)
	with := promauto.With(m.registry)
	gauge := func(name, help string, labels prometheus.Labels, value func() float64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, value)
	}
	counter := func(name, help, label string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}

	gauge("firn_server_info", "Always 1; the label gives the version.", prometheus.Labels{"version": version.String()}, func() float64 { return 1 })
	gauge("firn_server_reload_failing", "1 while a TLS or token file cannot be reloaded.", nil, func() float64 {
		if s.access.failing.Load() {
			return 1
		}
		return 0
	})
	ids := counter("firn_server_ids_total", "IDs handed out, those in blocks included.", "kind")
	for k, name := range kindNames {
		m.ids[k] = ids.WithLabelValues(name)
	}
	m.errors = counter("firn_server_errors_total", "Calls refused, by error code.", "code")
	for _, code := range errcode.All() {
		m.errors.WithLabelValues(string(code))
	}
	refused := counter("firn_server_refused_connections_total", "Connections closed because too many were open.", "protocol")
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

func (m *serverMetrics) observe(p protocol, c call, start time.Time) {
	m.latency[p][c].Observe(time.Since(start).Seconds())
}

func (m *serverMetrics) refused(refusal *errcode.Error) {
	m.errors.WithLabelValues(string(refusal.Code)).Inc()
}

// statusForMetrics adds what the server knows beyond its generator. A
// generator counts the held workers only when it claims, perhaps weeks ago.
func (s *Server) statusForMetrics() firn.Status {
	status := s.issuer.status()
	status.Counts.SetBacks += s.counters.setBacks.Load()
	if status.Identity == "" {
		return status
	}
	// A scrape matters most when the store is down, so it hardly waits.
	if ns := s.census.get(context.Background(), time.Minute, 100*time.Millisecond).namespace; ns != nil {
		first, last := allowedWorkers(status.WorkerRange, ns.Layout)
		status.WorkersHeld = 0
		for _, w := range ns.Workers {
			if w.Held && first <= w.Number && w.Number <= last {
				status.WorkersHeld++
			}
		}
	}
	return status
}
