package cli

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store/localstore"
)

func mustID(t *testing.T, text string) firn.ID {
	t.Helper()
	id, err := firn.ParseID(strings.TrimSpace(text))
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func TestLayoutShow(t *testing.T) {
	sandbox(t)
	run(t, "", "layout show wide").prints(`layout    wide
spec      time=41,worker=12,sequence=10,tick=1ms,epoch=2026-01-01T00:00:00Z
time      41 bits, in ticks of 1ms
worker    12 bits: 4,096 workers
sequence  10 bits: 1,024,000 IDs a second for each worker
epoch     2026-01-01T00:00:00.000Z
end       2095-09-07T15:47:35.552Z
`)
	run(t, "", "layout show --json --layout sonyflake").prints(`{"layout":"sonyflake","spec":"time=39,sequence=8,worker=16,tick=10ms,epoch=2014-09-01T00:00:00Z",` +
		`"time_bits":39,"worker_bits":16,"sequence_bits":8,"tick_ms":10,"workers":65536,"ids_per_second":25600,"epoch":"2014-09-01T00:00:00.000Z","end":"2188-11-16T03:28:58.880Z"}` + "\n")
}

func TestLayoutSet(t *testing.T) {
	sandbox(t)
	before := mustID(t, run(t, "", "gen").ok())
	run(t, "", "layout set wide").mentions("namespace  default", "layout     wide")
	if after := mustID(t, run(t, "", "gen").ok()); after <= before {
		t.Errorf("%v came after %v", after, before)
	}
	run(t, "", "gen --layout default").fails(1, "layout mismatch")
	run(t, "", "layout set --floor", tweet).fails(1, "twitter")
	run(t, "", "layout set --layout twitter --json --floor", tweet).mentions(`"layout":"twitter"`, `"floor":"`+tweet+`"`)

	t.Setenv("FIRN_LAYOUT", "discord")
	run(t, "", "layout set --floor 5").fails(2, "a variable does not change a layout")
	run(t, "", "layout show --json").mentions(`"layout":"twitter"`, `"namespace":"default","identity":"`)
	run(t, "", "namespace create new --floor 5").mentions("floor      5", "layout     discord")
}

func TestHeldWorker(t *testing.T) {
	sandbox(t)
	st, err := localstore.Open("shared")
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	gen, err := firn.Open(t.Context(), st, firn.Config{Node: "pod-7", WorkerRange: firn.Workers(3, 3), TTL: time.Hour, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer gen.Close()
	run(t, "", "workers --store local:shared").mentions("3       held   pod-7  ", "1 of 1,024 workers held")
	run(t, "", "layout set wide --store local:shared").fails(1, "held")
}

func TestPrintable(t *testing.T) {
	if got := printable("a\x1b[2J\n\t\"é\u202e\xff"); got != `a\x1b[2J\n\t"é\u202e\xff` {
		t.Errorf("got %s", got)
	}
}
