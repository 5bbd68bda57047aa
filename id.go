package firn

import (
	"bytes"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"strings"

	"github.com/firnid/firn/internal/text/idtext"
)

// ID is a 64-bit ID. A generator never issues zero or a negative one, so zero
// can stand for "not set".
//
// In text and JSON it is a decimal string, because JavaScript rounds numbers
// above 2^53. In SQL it is an integer; use sql.Null[ID] where NULL can occur.
//
// A type declared as "type PaymentID firn.ID" loses all of that, and is a
// number in JSON. See [Typed] for the form that keeps it.
type ID int64

// ErrInvalidID is matched by the error for a text or a value that is no [ID].
var ErrInvalidID = idtext.ErrInvalid

// ParseID reads an ID in decimal. Anything but digits is an error, and so are
// leading zeros, which belong to the base32 form. Errors match [ErrInvalidID].
func ParseID(text string) (ID, error) {
	n, err := idtext.ParseDecimal(text)
	return ID(n), err
}

// ParseBase32 reads what [ID.Base32] writes, in either letter case.
func ParseBase32(text string) (ID, error) {
	n, err := idtext.ParseBase32(text)
	return ID(n), err
}

// String returns the ID in decimal.
func (id ID) String() string { return strconv.FormatInt(int64(id), 10) }

// Base32 returns the ID as 13 characters of Crockford's alphabet, which sort
// as the IDs do.
func (id ID) Base32() string {
	var buf [idtext.Base32Len]byte
	idtext.Base32(&buf, int64(id))
	return string(buf[:])
}

// AppendBase32 appends [ID.Base32] to b.
func (id ID) AppendBase32(b []byte) []byte {
	b = append(b, make([]byte, idtext.Base32Len)...)
	idtext.Base32((*[idtext.Base32Len]byte)(b[len(b)-idtext.Base32Len:]), int64(id))
	return b
}

// AppendText appends the ID in decimal to b. It refuses a negative ID, which
// could not be read back.
func (id ID) AppendText(b []byte) ([]byte, error) {
	if id < 0 {
		return b, errNegative(id)
	}
	return strconv.AppendInt(b, int64(id), 10), nil
}

// MarshalText is [ID.AppendText] into a new slice.
func (id ID) MarshalText() ([]byte, error) { return id.AppendText(nil) }

// MarshalJSON writes the ID as a string.
func (id ID) MarshalJSON() ([]byte, error) {
	b, err := id.AppendText(append(make([]byte, 0, idtext.MaxDigits+len(`""`)), '"'))
	if err != nil {
		return nil, err
	}
	return append(b, '"'), nil
}

// UnmarshalText reads as [ParseID] does.
func (id *ID) UnmarshalText(text []byte) error { return id.assign(idtext.ParseDecimal(text)) }

// UnmarshalJSON reads a string or an exact integer. A fraction, an exponent or
// a negative number is an error. As usual in Go, null changes nothing.
func (id *ID) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if last := len(data) - 1; last > 0 && data[0] == '"' && data[last] == '"' {
		data = data[1:last]
	}
	return id.UnmarshalText(data)
}

// Set reads as [ParseID] does, so that an *ID is a [flag.Value].
func (id *ID) Set(text string) error { return id.assign(idtext.ParseDecimal(text)) }

// LogValue logs the ID as a string, which log pipelines do not round.
func (id ID) LogValue() slog.Value { return slog.StringValue(id.String()) }

// Value stores the ID as an integer. pgx takes no integer for a text column:
// pass [ID.String] there.
func (id ID) Value() (driver.Value, error) {
	if id < 0 {
		return nil, errNegative(id)
	}
	return int64(id), nil
}

// GormDataType makes GORM create a plain BIGINT. It would otherwise make a
// primary key AUTO_INCREMENT, and the database would take a generator's next ID
// for any row that came without one.
func (ID) GormDataType() string { return "bigint" }

// Scan reads an integer or text column, with any padding of a CHAR or BINARY.
// It refuses a floating-point one, which may have lost digits.
func (id *ID) Scan(src any) error {
	const padding = " \x00"
	switch src := src.(type) {
	case int64:
		if src < 0 {
			return errNegative(ID(src))
		}
		return id.assign(src, nil)
	case uint64:
		if src > math.MaxInt64 {
			return fmt.Errorf("%w %d: the largest ID is %d", ErrInvalidID, src, int64(math.MaxInt64))
		}
		return id.assign(int64(src), nil)
	case string:
		return id.Set(strings.TrimRight(src, padding))
	case []byte:
		return id.UnmarshalText(bytes.TrimRight(src, padding))
	case nil:
		return errors.New("cannot scan NULL into a firn.ID: use sql.Null[firn.ID] or *firn.ID")
	}
	return fmt.Errorf("cannot scan %T into a firn.ID: use an integer or text column", src)
}

// assign leaves the ID as it was after a failed parse.
func (id *ID) assign(n int64, err error) error {
	if err == nil {
		*id = ID(n)
	}
	return err
}

func errNegative(id ID) error {
	return fmt.Errorf("%w %d: an ID is never negative", ErrInvalidID, int64(id))
}
