package uuid

import (
	"testing"
	"time"
)

func TestV7ForAGivenTime(t *testing.T) {
	at := time.Date(2022, 2, 22, 19, 22, 22, 0, time.UTC) // RFC 9562, appendix A.6
	lowest, highest, err := BoundsV7(at, at.Add(time.Millisecond))
	if err != nil || lowest.String() != "017f22e2-79b0-7000-8000-000000000000" || highest.String() != "017f22e2-79b0-7fff-bfff-ffffffffffff" {
		t.Fatalf("bounds %v to %v, %v", lowest, highest, err)
	}
	seen := map[UUID]bool{}
	for range 1000 {
		u, err := NewV7At(at.Add(999 * time.Microsecond))
		if err != nil || seen[u] || u.Version() != 7 || u.Compare(lowest) < 0 || u.Compare(highest) > 0 {
			t.Fatalf("made %v, %v", u, err)
		}
		seen[u] = true
	}
	for _, outside := range []time.Time{{}, time.Unix(0, -1), time.UnixMilli(1 << 48), time.Unix(1<<61, 0)} {
		if u, err := NewV7At(outside); err == nil {
			t.Errorf("made %v for %v", u, outside)
		}
	}
	if _, _, err := BoundsV7(at, at); err == nil {
		t.Error("an empty range has bounds")
	}
}
