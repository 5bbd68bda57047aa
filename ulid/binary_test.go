package ulid_test

import (
	"testing"

	"github.com/firnid/firn/ulid"
)

func TestAPaddedColumnScans(t *testing.T) {
	want := ulid.New()
	for _, src := range []any{want.String() + "    ", []byte(want.String() + "    ")} {
		var got ulid.ULID
		if err := got.Scan(src); err != nil || got != want {
			t.Errorf("%q gave %v, %v", src, got, err)
		}
	}
}
