package firn_test

import (
	"slices"
	"testing"
	"time"

	"github.com/firnid/firn"
)

// Users store rows by these values.
func TestShardsNeverChange(t *testing.T) {
	for _, c := range []struct {
		id      firn.ID
		n, want int
	}{
		// SplitMix64's first outputs for two seeds.
		{0, 1_000_000_007, 0xe220a8397b1dcdaf % 1_000_000_007},
		{1234567, 1_000_000_007, 6457827717110365317 % 1_000_000_007},
		{1, 16, 1},
		{1541815603606036480, 1, 0},
		{1541815603606036480, 16, 8},
		{1541815603606036480, 1000, 464},
		{1541815603606036481, 1024, 124},
		{9223372036854775807, 2147483647, 47402322},
	} {
		if got := must(c.id.Shard(c.n)); got != c.want {
			t.Errorf("ID %d is in shard %d of %d, want %d", c.id, got, c.n, c.want)
		}
	}
	for _, n := range []int{0, -1} {
		_, err := firn.ID(1).Shard(n)
		wantError(t, err, nil, "at least 1")
	}
}

// One ID a tick from one worker is the worst case: only the time differs.
func TestShardsAreEvenInEveryLayout(t *testing.T) {
	for _, name := range firn.Presets() {
		layout := must(firn.ParseLayout(name))
		for _, n := range []int{16, 100, 1024} {
			counts := make([]int, n)
			for i := range 100 * n {
				id := must(layout.Compose(firn.Fields{Time: layout.Epoch().Add(time.Duration(i+1) * layout.Tick())}))
				counts[must(id.Shard(n))]++
			}
			if least, most := slices.Min(counts), slices.Max(counts); least < 50 || most > 150 {
				t.Errorf("%s: %d shards have %d to %d IDs, want about 100", name, n, least, most)
			}
		}
	}
}
