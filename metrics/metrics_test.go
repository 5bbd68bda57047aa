package metrics_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/firnid/firn"
	"github.com/firnid/firn/metrics"
)

// gather returns each value by its name and label values.
func gather(t *testing.T, status firn.Status) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.NewCollector(func() firn.Status { return status }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			key := family.GetName()
			for _, label := range m.GetLabel() {
				key += " " + label.GetValue()
			}
			values[key] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	return values
}

func TestEveryFieldReachesItsMetric(t *testing.T) {
	layout := firn.Layout{}
	got := gather(t, firn.Status{
		Namespace: "pay", Identity: "abc", Node: "web-1", Lanes: make([]firn.Lane, 2), Borrowing: true,
		TTL: 30 * time.Second, FenceIn: 21 * time.Second, ClockBehind: 22 * time.Second, ClockOffset: -23 * time.Second,
		WorkerRange: firn.Workers(10, 109), WorkersHeld: 24,
		Counts: firn.Counts{
			Issued: 1, Exhaustions: 2, Waits: 3, Claims: 4, Renewals: 5, RenewalFailures: 6, Fences: 7, SetBacks: 8, StepsBack: 9, StepsForward: 10,
			RefusedFenced: 11, RefusedClockBehind: 12, RefusedClockAhead: 13, RefusedLayoutEnded: 14, Waited: 1500 * time.Millisecond,
		},
	})
	for name, want := range map[string]float64{
		"firn_info pay web-1 abc " + layout.String(): 1,

		"firn_ready": 1, "firn_lanes": 2, "firn_clock_borrowing": 1, "firn_capacity_ids_per_second": 8_192_000,
		"firn_ttl_seconds": 30, "firn_fence_remaining_seconds": 21, "firn_clock_behind_seconds": 22, "firn_clock_offset_seconds": -23,
		"firn_workers_allowed": 100, "firn_workers_held": 24,
		"firn_ids_total": 1, "firn_sequence_exhaustions_total": 2, "firn_waits_total": 3, "firn_claims_total": 4,
		"firn_renewals_total": 5, "firn_renewal_failures_total": 6, "firn_fences_total": 7, "firn_store_set_backs_total": 8,
		"firn_clock_steps_total back": 9, "firn_clock_steps_total forward": 10,
		"firn_refusals_total fenced": 11, "firn_refusals_total clock_behind": 12, "firn_refusals_total clock_ahead": 13,
		"firn_refusals_total layout_ended": 14, "firn_wait_seconds_total": 1.5,
	} {
		if got[name] != want {
			t.Errorf("%s is %v, want %v", name, got[name], want)
		}
	}
	if left := got["firn_layout_remaining_seconds"]; math.Abs(left-time.Until(layout.End()).Seconds()) > 3600 {
		t.Errorf("%v s are left of a layout that ends at %v", left, layout.End())
	}
}

func TestExactlyOneCauseStopsAGenerator(t *testing.T) {
	for want, err := range map[string]error{
		"":             nil,
		"fenced":       fmt.Errorf("wrapped: %w", firn.ErrFenced),
		"no_worker":    fmt.Errorf("%w: %w", firn.ErrFenced, firn.ErrNoWorker),
		"clock_behind": firn.ErrClockBehind,
		"clock_ahead":  firn.ErrClockAhead,
		"layout_ended": firn.ErrLayoutEnded,
		"closed":       firn.ErrClosed,
		"other":        firn.ErrBadRecord,
	} {
		values, got := gather(t, firn.Status{Err: err}), ""
		for key, value := range values {
			if cause, ok := strings.CutPrefix(key, "firn_stopped "); ok && value == 1 {
				got += cause
			}
		}
		if _, has := values["firn_fence_remaining_seconds"]; got != want || has || (values["firn_ready"] == 1) != (err == nil) {
			t.Errorf("%v before any claim gave %v", err, values)
		}
	}
}

func TestNilStatusIsAnErrorOfTheScrape(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(nil))
	if _, err := registry.Gather(); err == nil || !strings.Contains(err.Error(), "nil status") {
		t.Errorf("got %v", err)
	}
}
