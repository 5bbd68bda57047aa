package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/health"
	"github.com/firnid/firn/internal/sqlfunc"
)

// maxWatched bounds the counters that have metrics, beyond those kept warm.
const maxWatched = 100

// watch gives a counter metrics while there is room. A name with a colon may
// be a family's key, of which there are too many. It needs the lock.
func (cs *counters) watch(name string) {
	if len(cs.watched) < maxWatched && !strings.Contains(name, ":") && !slices.Contains(cs.watched, name) {
		cs.watched = append(cs.watched, name)
	}
}

// watchedNames are the counters that the metrics and the account of health cover.
func (cs *counters) watchedNames() []string {
	cs.mu.Lock()
	names := slices.Concat(cs.ns.warm, cs.watched)
	cs.mu.Unlock()
	slices.Sort(names)
	return slices.Compact(names)
}

// statuses passes over the counters that are not open.
func (cs *counters) statuses(names []string) (statuses []counter.Status) {
	for _, name := range names {
		if c := cs.peek(name); c != nil {
			statuses = append(statuses, c.currentStatus())
		}
	}
	return statuses
}

// counterStatuses is for the metrics, which cover the server's own namespace.
func (s *Service) counterStatuses() (statuses []counter.Status) {
	cs := s.own.counters
	for _, name := range cs.watchedNames() {
		if c := cs.peek(name); c != nil {
			statuses = append(statuses, c.currentStatus())
		} else if slices.Contains(s.own.warm, name) {
			statuses = append(statuses, counter.Status{Name: name, Err: counter.ErrUnavailable})
		}
	}
	return statuses
}

// listingForMetrics hardly waits, since a scrape matters most when the store is down.
func (s *Service) listingForMetrics(patience time.Duration) *firn.Namespace {
	if s.own.gen.Load() == nil {
		return nil
	}
	return s.own.listing.get(context.Background(), time.Minute, patience).Found
}

var (
	readyDesc     = namespaceDesc("firn_server_namespace_ready", "1 if an open namespace can issue.")
	coastingDesc  = namespaceDesc("firn_server_namespace_coasting", "1 while an open namespace coasts.")
	remainingDesc = namespaceDesc("firn_server_namespace_coast_remaining_seconds",
		"How long it can go on coasting at the present rate.")

	timeLeftDesc = namespaceDesc("firn_server_namespace_time_left_seconds",
		"How long until its Snowflake IDs or a counter would stop, if the store never answered again.")
	findingDesc = prometheus.NewDesc("firn_server_namespace_finding",
		"1 for each finding that the status page shows.", []string{"firn_namespace", "finding", "level"}, nil)

	breakDesc = prometheus.NewDesc("firn_server_last_break_timestamp_seconds",
		"When the store was last found restored, failed over or set back; 0 if never.", nil, nil)
	reservedDesc = prometheus.NewDesc("firn_server_workers_reserved",
		"Workers that are kept for other generators.", nil, nil)
	databaseStopDesc = prometheus.NewDesc("firn_server_database_stop_timestamp_seconds",
		"The earliest stop time of a database's firn.next(); 0 if none has one.", nil, nil)
	databaseSparesDesc = prometheus.NewDesc("firn_server_database_spare_reservations",
		"Reservations of databases beyond the first with each label.", nil, nil)
	requiredDesc = prometheus.NewDesc("firn_server_witness_required",
		"1 if the namespace refuses a process without its witness.", nil, nil)
)

func namespaceDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"firn_namespace"}, nil)
}

// stateCollector reports on the open namespaces, and on what the store records of the server's own.
type stateCollector struct{ s *Service }

func (stateCollector) Describe(ch chan<- *prometheus.Desc) {
	all := []*prometheus.Desc{
		readyDesc, coastingDesc, remainingDesc, timeLeftDesc, findingDesc, breakDesc, reservedDesc, requiredDesc,
		databaseStopDesc, databaseSparesDesc,
	}
	for _, desc := range all {
		ch <- desc
	}
}

func (c stateCollector) Collect(ch chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for _, ns := range c.s.namespaces() {
		if !ns.wanted.Load() {
			continue // it has only been looked at
		}
		status := ns.status()
		if ns.loss() != "" {
			ns.listing.refresh(listingTimeout) // so that a later scrape sees the recovery
		}
		account := ns.account(status, func(string) bool { return true })
		for labels, value := range findingSeries(account) {
			gauge(findingDesc, value, ns.name, labels.code, labels.level.String())
		}
		gauge(timeLeftDesc, account.TimeLeft.Seconds(), ns.name)
		gauge(readyDesc, flag(account.Unready == nil), ns.name)
		gauge(coastingDesc, flag(status.Coasting), ns.name)
		gauge(remainingDesc, status.Lasts.Seconds(), ns.name)
	}
	var listed firn.Namespace
	if found := c.s.listingForMetrics(0); found != nil { // statusForMetrics has just waited
		listed = *found
	}
	reserved := 0
	for _, r := range listed.Reservations {
		first, last, _ := r.Workers.Limits()
		reserved += last - first + 1
	}
	gauge(breakDesc, float64(max(listed.LastBreak.Unix(), 0)))
	gauge(reservedDesc, float64(reserved))
	gauge(requiredDesc, flag(listed.WitnessRequired))
	stop, spares := databaseStates(listed.Reservations)
	gauge(databaseStopDesc, float64(max(stop.Unix(), 0)))
	gauge(databaseSparesDesc, float64(spares))
}

// databaseStates returns the earliest stop time, and how many reservations may
// be left from a restore or an upgrade of a database.
func databaseStates(reservations []firn.Reservation) (stop time.Time, spares int) {
	labels := map[string]bool{}
	for _, r := range reservations {
		if !r.Database {
			continue
		}
		if !r.Stop.IsZero() && (stop.IsZero() || r.Stop.Before(stop)) {
			stop = r.Stop
		}
		label := sqlfunc.Label(r.Grantee)
		if labels[label] {
			spares++
		}
		labels[label] = true
	}
	return stop, spares
}

type findingLabels struct {
	code  string
	level health.Level
}

// findingSeries has a zero for each finding that an alert rule looks for, so
// that a dashboard shows when it ended.
func findingSeries(account health.Account) map[findingLabels]float64 {
	series := map[findingLabels]float64{
		{health.AwaitsRecovery, health.Bad}:    0,
		{health.WitnessUnused, health.Warning}: 0,
	}
	for _, finding := range account.Findings {
		series[findingLabels{finding.Code, finding.Level}] = 1
	}
	return series
}

func flag(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
