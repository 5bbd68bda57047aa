package callers

import (
	"testing"
	"time"
)

func TestQuota(t *testing.T) {
	q, start := newQuota(10, 10*time.Second), time.Now()
	for i, step := range []struct{ second, spend, wait int }{
		{0, 6, 0}, {0, 4, 0}, {0, 1, 1}, // all is spent
		{1, 1, 0},
		{100, 10, 0}, {100, 1, 1}, // no more than a period's worth is saved up
		{105, 50, 5}, {110, 50, 0}, {110, 1, 41}, // a large charge needs a full quota, and leaves a debt
		{111, -50, 0}, {111, 10, 0}, {111, 1, 1}, // a refund clears the debt, and fills the quota at most
	} {
		now := start.Add(time.Duration(step.second) * time.Second)
		if step.spend < 0 {
			q.refund(now, -step.spend)
		} else if got := q.spend(now, step.spend); got != time.Duration(step.wait)*time.Second {
			t.Errorf("step %d: wait %v, want %d s", i, got, step.wait)
		}
	}
}
