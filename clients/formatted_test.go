//go:build unix

package clients_test

import (
	"strings"
	"testing"
)

func TestFormattedNumbers(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t), newStore(t)
	servers := []*server{serve(t, store), serve(t, store)}
	createCounter(t, store, "orders", "--strict", "--format", "ORD-{YYYY}-{scope}-{N:4}")
	createCounter(t, store, "tickets", "--format", "T{N}")
	createCounter(t, store, "plain")
	ds.each("takes them", func(d *driver) {
		d.open(4*patient, servers)
		scope := d.name + ` Müller & Söhne+50%/"EU"?`
		expect := func(count, date string, want ...string) {
			d.Helper()
			got := d.value("formatted", "orders", count, scope, date)
			if got != strings.ReplaceAll(strings.Join(want, "|"), "SCOPE", scope) {
				d.Errorf("got %s, want %q", got, want)
			}
		}
		expect("1", "2025-12-31", "ORD-2025-SCOPE-0001")
		expect("2", "2025-06-01", "ORD-2025-SCOPE-0002", "ORD-2025-SCOPE-0003")
		expect("1", "2026-01-01", "ORD-2026-SCOPE-0001")
		if got := d.value("formatted", "tickets", "1", "", ""); !strings.HasPrefix(got, "T") {
			d.Errorf("with no scope and no date: %s", got)
		}

		d.expect("bad_request", once, "formatted", "orders", "1", "", "")
		d.expect("bad_request", once, "formatted", "plain", "1", "", "")
		d.expect("bad_argument", once, "formatted", "orders", "1001", scope, "")
		d.expect("counter_formatted", once, "next", "orders")
	})
}
