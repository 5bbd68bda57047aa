package store

import "testing"

func TestSameLineage(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"", "etcd:1", true},
		{"one", "one", true},
		{"one", "two", false},
		{"etcd:1", "etcd:2", false},
		{"etcd:1", "local:1", false},
		{"table:1", "trigger:7 table:1", true},
		{"table:1", "trigger:7 table:2", false},
		{"trigger:7 table:1", "trigger:7 table:2", true},
		{"trigger:7 table:1", "trigger:8 table:1", false},
	} {
		if SameLineage(c.a, c.b) != c.same || SameLineage(c.b, c.a) != c.same {
			t.Errorf("%q and %q: want %t both ways", c.a, c.b, c.same)
		}
	}
}
