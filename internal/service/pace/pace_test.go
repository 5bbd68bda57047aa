package pace

import (
	"testing"
	"time"
)

func TestLimiter(t *testing.T) {
	var l Limiter
	for i, step := range []struct{ now, cost, wait time.Duration }{
		{0, 6, 0}, {0, 4, 0}, {0, 1, 1}, // the burst is spent
		{1, 1, 0},
		{100, 10, 0}, {100, 1, 1}, // no more than the burst is saved up
		{105, 50, 5}, {110, 50, 0}, {110, 1, 41}, // a large cost needs the whole burst, and leaves a debt
	} {
		if got := l.take(step.now, step.cost, 10); got != step.wait {
			t.Errorf("step %d: wait %d, want %d", i, got, step.wait)
		}
	}
}
