package record

import (
	"errors"
	"testing"

	"github.com/firnid/firn/internal/core/errs"
)

func TestMergeKeepsALeaseOnlyWhereNobodyElseHasItsNumbers(t *testing.T) {
	leased := Counter{Ceiling: 20, Lease: Lease{"mine", 10}}
	for _, c := range []struct {
		name       string
		own, other Counter
		want       Counter
	}{
		{"the other store has the same write", leased, leased, leased},
		{"the write has not reached it", leased, Counter{Ceiling: 10}, leased},
		{"it gave some of the numbers away", leased, Counter{Ceiling: 11}, Counter{Ceiling: 20}},
		{"it gave the same numbers away", leased, Counter{Ceiling: 20, Lease: Lease{"rival", 10}}, Counter{Ceiling: 20}},
		{"a lease is never copied", Counter{Ceiling: 10}, leased, Counter{Ceiling: 20}},
		{"either may have made up for a break", Counter{Ceiling: 5, After: 7}, Counter{Ceiling: 9}, Counter{Ceiling: 9, After: 7}},
		{"a revival outlasts a retirement", Counter{Retired: RetiredCounter, Retirements: 1}, Counter{Retirements: 2}, Counter{Retirements: 2}},
	} {
		if got := c.own.Merge(c.other); got != c.want {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

var damaged = []string{
	``, `null`, `{}`, `7`,
	`{"format":1,"ceiling":"5","stamp":"a"`,
	`{"format":4,"ceiling":"5","stamp":"a"}`,
	`{"ceiling":"5","stamp":"a"}`,
	`{"format":1,"stamp":"a"}`,
	`{"format":1,"ceiling":"5"}`,
	`{"format":1,"ceiling":5,"stamp":"a"}`,
	`{"format":1,"ceiling":"-2","stamp":"a"}`,
	`{"format":1,"ceiling":"1e3","stamp":"a"}`,
	`{"format":1,"ceiling":"9223372036854775808","stamp":"a"}`,
}

func TestADamagedRecordIsRefused(t *testing.T) {
	for _, value := range damaged {
		if got, err := DecodeCounter("k", []byte(value)); !errors.Is(err, errs.ErrBadRecord) {
			t.Errorf("%s gave %v, %v", value, got, err)
		}
	}
}

func FuzzDecodeCounter(f *testing.F) {
	f.Add(Counter{Ceiling: -1, Stamp: "a"}.Encode())
	for _, value := range damaged {
		f.Add([]byte(value))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		r, err := DecodeCounter("k", value)
		if errors.Is(err, errs.ErrBadRecord) {
			return
		}
		r.Legacy = false
		if again, err := DecodeCounter("k", r.Encode()); again != r || err != nil || r.Ceiling < -1 {
			t.Fatalf("%q gave %v, and that %v, %v", value, r, again, err)
		}
	})
}
