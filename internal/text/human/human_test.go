package human

import "testing"

func TestTrim(t *testing.T) {
	if got := Trim("\ufeff a b\r\n"); got != "a b" {
		t.Errorf("got %q", got)
	}
}

func TestGrouped(t *testing.T) {
	for n, want := range map[uint64]string{0: "0", 999: "999", 1000: "1,000", 100_000: "100,000", 1<<64 - 1: "18,446,744,073,709,551,615"} {
		if got := Grouped(n); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
