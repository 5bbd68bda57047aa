package ulid

import (
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/firnid/firn/uuid"
)

// AppendBinary appends the 16 bytes to b. It never fails.
func (u ULID) AppendBinary(b []byte) ([]byte, error) { return append(b, u[:]...), nil }

// MarshalBinary returns the 16 bytes.
func (u ULID) MarshalBinary() ([]byte, error) { return u[:], nil }

// UnmarshalBinary reads exactly 16 bytes.
func (u *ULID) UnmarshalBinary(data []byte) error {
	if len(data) != len(u) {
		return fmt.Errorf("%w: the binary form has 16 bytes, not %d", ErrInvalid, len(data))
	}
	*u = ULID(data)
	return nil
}

// Value returns the 26 characters, which suit text columns.
func (u ULID) Value() (driver.Value, error) { return u.String(), nil }

// Scan reads a uuid, text or 16-byte column. NULL is an error, so that it is
// not mistaken for an ID: scan a nullable column into a *ULID or a sql.Null[ULID].
func (u *ULID) Scan(src any) error {
	switch src := src.(type) {
	case string:
		return u.scanText(src)
	case []byte:
		if len(src) == len(u) {
			return u.UnmarshalBinary(src)
		}
		return u.scanText(string(src))
	case nil:
		return fmt.Errorf("%w: the column is NULL; scan it into a sql.Null[ulid.ULID] or a pointer", ErrInvalid)
	}
	return fmt.Errorf("%w: cannot scan a column of type %T; use a uuid, text or 16-byte column", ErrInvalid, src)
}

// scanText also reads the form in which drivers return a uuid column.
func (u *ULID) scanText(s string) error {
	s = strings.TrimRight(s, " ") // A CHAR column pads its text.
	if len(s) != textLen && (*uuid.UUID)(u).Set(s) == nil {
		return nil
	}
	return u.Set(s)
}

// Binary is a ULID that SQL stores as 16 bytes, for BINARY(16) and bytea
// columns. Pass Binary(id) as a query's argument, or use it as a field's type.
type Binary ULID

// Value returns the 16 bytes.
func (b Binary) Value() (driver.Value, error) { return b[:], nil }

// Scan is [ULID.Scan].
func (b *Binary) Scan(src any) error { return (*ULID)(b).Scan(src) }

// String is [ULID.String].
func (b Binary) String() string { return ULID(b).String() }

// MarshalText is [ULID.MarshalText].
func (b Binary) MarshalText() ([]byte, error) { return ULID(b).MarshalText() }

// UnmarshalText is [ULID.UnmarshalText].
func (b *Binary) UnmarshalText(text []byte) error { return (*ULID)(b).UnmarshalText(text) }
