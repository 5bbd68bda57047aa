package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
)

func TestAssess(t *testing.T) {
	running := firn.Status{Namespace: "pay", Identity: "a", FenceIn: 20 * time.Second}
	coasting := firn.Status{Namespace: "pay", Identity: "a", Coasting: true, Lasts: 14 * time.Minute}
	fenced := firn.Status{Namespace: "pay", Identity: "a", Err: firn.ErrFenced}
	busy := []counter.Status{{Name: "strict", Strict: true}, {Name: "orders", InHand: 9, Lasts: 57 * time.Second}}
	dry := []counter.Status{{Name: "orders", Err: counter.ErrUnavailable}}
	for _, c := range []struct {
		facts        Facts
		want, advice string
	}{
		{Facts{Status: running, Counters: busy}, "ready good ok; Snowflake IDs 20s", ""},
		{Facts{Status: running, RenewalFailing: true}, "ready warning renewal_failing; Snowflake IDs 20s", "restart nothing"},
		{Facts{Status: coasting}, "ready warning coasting; Snowflake IDs 14m0s", "restart nothing"},
		{Facts{Status: coasting, Counters: busy}, "ready warning coasting; counter orders 57s", "restart nothing"},
		{Facts{Status: coasting, Counters: dry}, "ready bad counter_stopped; Snowflake IDs 14m0s", "restart nothing"},
		{Facts{Status: running, Loss: "restored"}, "ready bad awaits_recovery; Snowflake IDs 20s", "--namespace pay"},
		{Facts{Status: running, TwoStores: true}, "ready warning witness_unused; Snowflake IDs 20s", "witness require"},
		{Facts{Status: firn.Status{Identity: "a", Witness: true, Err: firn.ErrFenced}}, "unready bad fenced;  0s", "the witness"},
		{Facts{Status: fenced}, "unready bad fenced;  0s", "restart nothing"},
		{Facts{Status: fenced, Counters: busy, Warm: busy}, "ready warning only_counters; counter orders 57s", "restart nothing"},
		{Facts{Status: fenced, Counters: dry, Warm: dry}, "unready bad fenced;  0s", "restart nothing"},
		{Facts{Status: firn.Status{Err: firn.ErrNoWorker}, Warm: busy}, "unready bad starting;  0s", "firn doctor"},
		{Facts{Status: firn.Status{Err: firn.ErrNoWorker}, Idle: true}, "ready good idle;  0s", ""},
		{Facts{Status: running, Draining: true}, "unready bad draining; Snowflake IDs 20s", ""},
	} {
		a := Assess(c.facts)
		worst, ready := a.Findings[0], "ready"
		if a.Unready != nil {
			ready = "unready"
		}
		got := fmt.Sprintf("%s %v %s; %s %v", ready, worst.Level, worst.Code, a.FirstToEnd, a.TimeLeft)
		if got != c.want || !strings.Contains(worst.Advice, c.advice) {
			t.Errorf("got %q with %q, want %q with %q", got, worst.Advice, c.want, c.advice)
		}
	}
}
