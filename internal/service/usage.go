package service

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/firnid/firn/internal/service/callers"
)

const (
	// maxUsageRows bounds the pairs of caller and namespace that are counted
	// apart, and so the metrics' series.
	maxUsageRows = 2000
	otherCallers = "(other)"
)

// usage is the IDs that one caller has taken in one namespace, by kind.
type usage [kindCount]atomic.Int64

func (ns *namespace) count(c *callers.Caller, k Kind, ids int64) {
	ns.s.metrics.ids[k].Add(float64(ids))
	row, ok := ns.usage.Load(c.Name)
	if !ok {
		row = ns.newUsage(c.Name)
	}
	row.(*usage)[k].Add(ids)
}

func (ns *namespace) newUsage(caller string) *usage {
	if ns.s.usageRows.Load() >= maxUsageRows {
		caller = otherCallers
	}
	row, loaded := ns.usage.LoadOrStore(caller, new(usage))
	if !loaded {
		ns.s.usageRows.Add(1)
	}
	return row.(*usage)
}

// Usage is how many IDs of a kind a caller has taken from this server.
type Usage struct {
	Caller, Kind string
	IDs          uint64
}

func (ns *namespace) usages() (rows []Usage) {
	for caller, row := range ns.usage.Range {
		for k, kind := range kindNames {
			if ids := row.(*usage)[k].Load(); ids != 0 {
				rows = append(rows, Usage{caller.(string), kind, uint64(ids)})
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b Usage) int { return strings.Compare(a.Caller, b.Caller) })
	return rows
}

// usageShownTo hides other callers from one that could not read them in the metrics.
func (s *Service) usageShownTo(c *callers.Caller, ns *namespace) []Usage {
	rows := ns.usages()
	if s.MayReadMetrics(c) == nil {
		return rows
	}
	return slices.DeleteFunc(rows, func(u Usage) bool { return u.Caller != c.Name })
}

var usageDesc = prometheus.NewDesc("firn_server_caller_ids_total",
	"IDs handed out, by caller, namespace and kind.", []string{"caller", "firn_namespace", "kind"}, nil)

// usageCollector reports on the namespaces that are open.
type usageCollector struct{ s *Service }

func (usageCollector) Describe(ch chan<- *prometheus.Desc) { ch <- usageDesc }

func (c usageCollector) Collect(ch chan<- prometheus.Metric) {
	for _, ns := range c.s.namespaces() {
		for _, u := range ns.usages() {
			ch <- prometheus.MustNewConstMetric(usageDesc, prometheus.CounterValue, float64(u.IDs),
				u.Caller, ns.name, u.Kind)
		}
	}
}
