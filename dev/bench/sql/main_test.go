package main

import (
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
)

func TestASmallRun(t *testing.T) {
	need.Long(t)
	postgres.Need(t)
	var out strings.Builder
	err := settings{rounds: 1, round: time.Millisecond, bulkRows: 100, pastRows: 1000}.run(t.Context(), &out)
	if err != nil || strings.Count(out.String(), "% |") != 9 || !strings.Contains(out.String(), "1,000 rows") {
		t.Errorf("got %v and:\n%s", err, &out)
	}
}
