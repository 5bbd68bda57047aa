package uuid_test

import (
	"testing"

	"github.com/firnid/firn/uuid"
)

func TestAPaddedColumnScans(t *testing.T) {
	want := uuid.NewV7()
	for _, src := range []any{want.String() + "    ", []byte(want.String() + "    ")} {
		var got uuid.UUID
		if err := got.Scan(src); err != nil || got != want {
			t.Errorf("%q gave %v, %v", src, got, err)
		}
	}
}
