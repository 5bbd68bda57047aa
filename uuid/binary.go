package uuid

import (
	"bytes"
	"database/sql/driver"
	"fmt"
	"strings"
)

// AppendBinary appends the 16 bytes to b. It never fails.
func (u UUID) AppendBinary(b []byte) ([]byte, error) { return append(b, u[:]...), nil }

// MarshalBinary returns the 16 bytes.
func (u UUID) MarshalBinary() ([]byte, error) { return u[:], nil }

// UnmarshalBinary reads exactly 16 bytes.
func (u *UUID) UnmarshalBinary(data []byte) error {
	if len(data) != len(u) {
		return fmt.Errorf("%w: the binary form has 16 bytes, not %d", ErrInvalid, len(data))
	}
	*u = UUID(data)
	return nil
}

// Value returns the standard form, which suits uuid and text columns.
func (u UUID) Value() (driver.Value, error) { return u.String(), nil }

// Scan reads a uuid, text or 16-byte column. NULL is an error, so that it is
// not mistaken for an ID: scan a nullable column into a *UUID or a sql.Null[UUID].
func (u *UUID) Scan(src any) error {
	switch src := src.(type) {
	case string:
		return u.Set(strings.TrimRight(src, " ")) // A CHAR column pads its text.
	case []byte:
		if len(src) == len(u) {
			return u.UnmarshalBinary(src)
		}
		return u.UnmarshalText(bytes.TrimRight(src, " "))
	case nil:
		return fmt.Errorf("%w: the column is NULL; scan it into a sql.Null[uuid.UUID] or a pointer", ErrInvalid)
	}
	return fmt.Errorf("%w: cannot scan a column of type %T; use a uuid, text or 16-byte column", ErrInvalid, src)
}

// Binary is a UUID that SQL stores as 16 bytes, for BINARY(16) and bytea
// columns. Pass Binary(id) as a query's argument, or use it as a field's type.
type Binary UUID

// Value returns the 16 bytes.
func (b Binary) Value() (driver.Value, error) { return b[:], nil }

// Scan is [UUID.Scan].
func (b *Binary) Scan(src any) error { return (*UUID)(b).Scan(src) }

// String is [UUID.String].
func (b Binary) String() string { return UUID(b).String() }

// MarshalText is [UUID.MarshalText].
func (b Binary) MarshalText() ([]byte, error) { return UUID(b).MarshalText() }

// UnmarshalText is [UUID.UnmarshalText].
func (b *Binary) UnmarshalText(text []byte) error { return (*UUID)(b).UnmarshalText(text) }
