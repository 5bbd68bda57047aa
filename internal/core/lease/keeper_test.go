package lease

import (
	"errors"
	"testing"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
)

func TestCallsWaitOnlyWhileAWindowIsLikely(t *testing.T) {
	silent := errors.New("no reply")
	for _, c := range []struct {
		name     string
		last     error
		failures int
		want     bool
	}{
		{"no trouble", nil, 0, true},
		{"one lost request", silent, 1, true},
		{"an outage", silent, 2, false},
		{"a wrong clock", errs.ErrClockAhead, 1, false},
		{"a claim that a restore ended", claimOver{errs.ErrSetBack}, 0, true},
	} {
		if got := expectsWindow(c.last, c.failures); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestARunningProcessPassesOverItsOwnWorkerThatIsAhead(t *testing.T) {
	const now = 1000
	own := replica.Worker{Worker: record.Worker{Node: "a", Ceiling: now + 1}}
	pool := newCandidates([]replica.Worker{own}, layout.Ranges{{First: 0, Last: 1}}, "a", now, time.Second)
	pool.deferOwnAhead(now)
	for _, want := range []int{1, 0} {
		if got, ok := pool.chooseWorker(0, 0); !ok || got.Number != want {
			t.Errorf("got worker %d (%t), want %d", got.Number, ok, want)
		}
	}
}
