package record

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"github.com/firnid/firn/internal/core/errs"
)

func TestTheFixtureIsReadAndWrittenUnchanged(t *testing.T) {
	fixture, err := os.ReadFile("testdata/counter.json")
	if err != nil {
		t.Fatal(err)
	}
	want := Counter{Ceiling: 1<<53 + 1, Stamp: "5f0c2a91d47be3086c1e9a7740b2d5f3"}
	if got, err := DecodeCounter("k", fixture); got != want || err != nil {
		t.Errorf("Decode = %v, %v", got, err)
	}
	if got := want.Encode(); !bytes.Equal(got, bytes.TrimSpace(fixture)) {
		t.Errorf("Encode = %s", got)
	}
}

var damaged = []string{
	``, `null`, `{}`, `7`,
	`{"format":1,"ceiling":"5","stamp":"a"`,
	`{"format":3,"ceiling":"5","stamp":"a"}`,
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
		if again, err := DecodeCounter("k", r.Encode()); again != r || err != nil || r.Ceiling < -1 {
			t.Fatalf("%q gave %v, and that %v, %v", value, r, again, err)
		}
	})
}
