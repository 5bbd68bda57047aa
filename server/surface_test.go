package server_test

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

var update = flag.Bool("update", false, "record new metrics and error codes")

func TestSurfaceKeepsEveryMetricAndErrorCode(t *testing.T) {
	const recorded = "testdata/surface.txt"
	var present []string
	st := memstore.New()
	createCounter(t, st, "orders", 1)
	s := idserver.StartReady(t, st, server.Config{Counters: []string{"orders"}, CallersFile: newFile(t, company), OpenMetrics: true})
	// A caller's series begin with its first IDs and its first refusal.
	s.Get(t, "/v1/ids", as("ops"))
	s.Get(t, "/v1/ids", as("auditor"))
	scrape := s.Get(t, "/metrics").Body
	for _, m := range regexp.MustCompile(`(?m)^# TYPE (firn_\w+) (\w+)\n\w+(\{.*\})?`).FindAllStringSubmatch(scrape, -1) {
		labels := regexp.MustCompile(`="[^"]*"`).ReplaceAllString(m[3], "")
		present = append(present, m[2]+" "+m[1]+labels)
	}
	for _, code := range errcode.All() {
		present = append(present, "error "+string(code))
	}

	data, err := os.ReadFile(recorded)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(present, line) {
			t.Errorf("%s is gone, which breaks whoever relies on it", line)
		}
	}
	switch {
	case t.Failed() || len(present) == len(promised):
	case !*update:
		t.Errorf("the surface has grown; if that is to be supported for good, run: go test ./server -run Surface -update")
	default:
		if err := os.WriteFile(recorded, []byte(strings.Join(present, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
