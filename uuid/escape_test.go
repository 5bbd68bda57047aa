package uuid_test

import (
	"testing"

	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// Escape analysis can differ across packages, so this test stands outside.
func TestACallersValuesStayOnItsStack(t *testing.T) {
	for name, call := range map[string]func() error{
		"UUID.UnmarshalText": func() error {
			var u uuid.UUID
			return u.UnmarshalText([]byte("017f22e2-79b0-7cc3-98c4-dc0c0c07398f"))
		},
		"UUID.Set": func() error {
			var u uuid.UUID
			return u.Set("017f22e2-79b0-7cc3-98c4-dc0c0c07398f")
		},
		"Binary.UnmarshalText": func() error {
			var u uuid.Binary
			return u.UnmarshalText([]byte("017f22e2-79b0-7cc3-98c4-dc0c0c07398f"))
		},
		"ULID.UnmarshalText": func() error {
			var u ulid.ULID
			return u.UnmarshalText([]byte("01FWHE4YDGFK1SHH6W1G60EECF"))
		},
		"ULID.Scan": func() error {
			var u ulid.ULID
			return u.Scan("017f22e2-79b0-7cc3-98c4-dc0c0c07398f")
		},
	} {
		var err error
		if allocs := testing.AllocsPerRun(10, func() { err = call() }); allocs != 0 || err != nil {
			t.Errorf("%s: %v allocations, %v", name, allocs, err)
		}
	}
}
