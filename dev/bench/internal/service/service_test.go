package service

import (
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
)

func TestMain(m *testing.M) {
	Child()
	os.Exit(m.Run())
}

func TestMeasureYieldsEveryFigure(t *testing.T) {
	need.Long(t)
	r, err := Measure(t.Context(), Options{Rounds: 1, Round: 5 * time.Millisecond, Connections: 3})
	if err != nil {
		t.Fatal(err)
	}
	callers := []Caller{r.Unbatched, r.Batched, r.Buffered}
	for _, c := range r.Calls {
		callers = append(callers, c.Alone, c.BareAlone)
		if c.PerSecond <= 0 || c.Ratio != c.PerSecond/c.BarePerSecond {
			t.Errorf("%+v", c)
		}
	}
	for _, c := range callers {
		if c.IDsPerSecond <= 0 || c.P99 < c.P50 {
			t.Errorf("%+v", c)
		}
	}
	if len(r.Calls) != 4 || runtime.GOOS == "linux" && (len(r.Memory) != 2 || r.Memory[1].Bytes < 1<<20) {
		t.Errorf("%+v", r)
	}
}

func TestMeasureRedisYieldsEveryFigure(t *testing.T) {
	need.Long(t)
	need.Program(t, "redis-server", "install the package redis-server")
	postgres.Need(t)
	r, err := MeasureRedis(t.Context(), Options{Rounds: 1, Round: 5 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range []Pair{r.Single, r.Pipelined, r.Strict, r.GuardedRESP, r.GuardedHTTP} {
		if p.PerSecond <= 0 || p.Ratio != p.PerSecond/p.PeerPerSecond {
			t.Errorf("%+v", r)
		}
	}
}

// BenchmarkMeasure takes the service's figures alone. Run it with -benchtime 1x -v.
func BenchmarkMeasure(b *testing.B) {
	for b.Loop() {
		r, err := Measure(b.Context(), Options{})
		if err != nil {
			b.Fatal(err)
		}
		for _, c := range r.Calls {
			b.Logf("%+v", c)
		}
		b.Logf("unbatched %+v, batched %+v, buffered %+v, memory %+v", r.Unbatched, r.Batched, r.Buffered, r.Memory)
	}
}
