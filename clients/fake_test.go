//go:build unix

package clients_test

import (
	"strings"
	"testing"
)

func TestFake(t *testing.T) {
	t.Parallel()
	startDrivers(t, overHTTP...).each("gives the same IDs in every language", func(d *driver) {
		for range 2 {
			d.value("fake", "orders", "1000")
			for _, step := range []struct{ call, want string }{
				{"next", "100000000000000001"},
				{"batch 2", "100000000000000002 100000000000000003"},
				{"next orders", "1000"},
				{"buffered Orders", "1001"},
				{"batch 2 orders", "1002 1003"},
				{"next snowflake", "1"},
				{"uuid7", "019b76da-a800-7000-8000-000000000001"},
				{"ulid 2", "01KDVDNA000000000000000001 01KDVDNA000000000000000002"},
				{"time 100000000000000001", "1791067457910"},
			} {
				if got := d.value(strings.Fields(step.call)...); got != step.want {
					d.Errorf("%s: got %s, want %s", step.call, got, step.want)
				}
			}
		}
		numbers := d.value("formatted", "orders", "1", "", "") + "|" + d.value("formatted", "orders", "2", "acme", "")
		if numbers != "orders-1|orders-acme-1|orders-acme-2" {
			d.Errorf("formatted: %s", numbers)
		}
		d.expect("bad_argument", once, "next", "two words")
		d.value("fail", "fenced")
		d.expect("fenced", once, "next")
		d.expect("fenced", once, "buffered", "orders")
		d.value("fail")
		if got := d.value("next"); got != "100000000000000004" {
			d.Errorf("after the failures: %s", got)
		}
		d.value("close")
		d.expect("closed", once, "next")

		d.value("fake", "orders", "9223372036854775807")
		d.value("next", "orders")
		d.expect("counter_exhausted", once, "next", "orders")
	})
}
