package ulid

import (
	"testing"
	"time"
)

func TestForAGivenTime(t *testing.T) {
	at := time.UnixMilli(1469922850259)
	lowest, highest, err := Bounds(at, at.Add(time.Millisecond))
	if err != nil || lowest.String() != "01ARZ3NDEK0000000000000000" || highest.String() != "01ARZ3NDEKZZZZZZZZZZZZZZZZ" {
		t.Fatalf("bounds %v to %v, %v", lowest, highest, err)
	}
	seen := map[ULID]bool{}
	for range 1000 {
		u, err := NewAt(at)
		if err != nil || seen[u] || !u.Time().Equal(at) {
			t.Fatalf("made %v, %v", u, err)
		}
		seen[u] = true
	}
	if u, err := NewAt(time.Time{}); err == nil {
		t.Errorf("made %v for the zero time", u)
	}
	lowest, highest, err = Bounds(time.Time{}, time.Unix(1<<61, 0))
	if err != nil || !lowest.IsZero() || highest.String() != "7ZZZZZZZZZZZZZZZZZZZZZZZZZ" {
		t.Errorf("all of time: %v to %v, %v", lowest, highest, err)
	}
	if _, _, err := Bounds(time.Time{}, time.Unix(0, 0)); err == nil {
		t.Error("a range before 1970 has bounds")
	}
}
