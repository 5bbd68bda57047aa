package lease

import (
	"errors"
	"testing"

	"github.com/firnid/firn/internal/core/errs"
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
