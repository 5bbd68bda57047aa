package uuid

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrInvalid is matched by every error for a value that is not a UUID.
var ErrInvalid = errors.New("invalid UUID")

const (
	textLen   = 36
	hexDigits = "0123456789abcdef"
)

// places maps a byte to its value in each place of a group of four digits, the
// least significant first, or to -1. Shifted and or-ed into a number, a -1 leaves
// that number negative.
var places = func() (places [4][256]int32) {
	otherCase := strings.ToUpper(hexDigits)
	for place := range places {
		for c := range places[place] {
			digit := max(strings.IndexByte(hexDigits, byte(c)), strings.IndexByte(otherCase, byte(c)))
			places[place][c] = int32(max(digit<<(4*place), -1))
		}
	}
	return places
}()

// Parse reads the standard form, 8-4-4-4-12 hexadecimal digits in either case,
// of any version. It accepts nothing else: no braces, prefix or spaces.
//
//go:noinline
func Parse(s string) (u UUID, err error) {
	err = decode(&u, s)
	return u, err
}

// decode leaves u alone unless s is valid. Its callers must not be inlined: seen
// from another package, a generic function's arguments escape to the heap.
func decode[T string | []byte](u *UUID, s T) error {
	if len(s) != textLen || s[8] != '-' || s[13] != '-' || s[18] != '-' || s[23] != '-' {
		return explain(string(s))
	}
	a, b := group(s[0], s[1], s[2], s[3]), group(s[4], s[5], s[6], s[7])
	c, d := group(s[9], s[10], s[11], s[12]), group(s[14], s[15], s[16], s[17])
	e, f := group(s[19], s[20], s[21], s[22]), group(s[24], s[25], s[26], s[27])
	g, h := group(s[28], s[29], s[30], s[31]), group(s[32], s[33], s[34], s[35])
	if a|b|c|d|e|f|g|h < 0 {
		return explain(string(s))
	}
	u.setHalves(uint64(a<<48|b<<32|c<<16|d), uint64(e<<48|f<<32|g<<16|h))
	return nil
}

func group(a, b, c, d byte) int64 {
	return int64(places[3][a] | places[2][b] | places[1][c] | places[0][d])
}

// explain says why decode refused s.
func explain(s string) error {
	if len(s) == textLen {
		for i, r := range s {
			switch hyphen := i == 8 || i == 13 || i == 18 || i == 23; {
			case hyphen && r != '-':
				return fmt.Errorf("%w %q: character %d is %q, not a hyphen", ErrInvalid, s, i+1, r)
			case !hyphen && places[0][s[i]] < 0:
				return fmt.Errorf("%w %q: character %d is %q, not a hexadecimal digit", ErrInvalid, s, i+1, r)
			}
		}
	}
	return fmt.Errorf("%w %.48q: it has %d bytes, not the 36 of 8-4-4-4-12 hexadecimal digits", ErrInvalid, s, len(s))
}

// hex8 returns the eight digits of v, the first in the highest byte.
func hex8(v uint32) uint64 {
	const ones = 0x0101010101010101
	x := uint64(v)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & (0x0f * ones)
	letters := (x + 6*ones) >> 4 & ones
	return x + '0'*ones + letters*('a'-'0'-10)
}

func (u *UUID) encode(text *[textLen]byte) {
	be := binary.BigEndian
	second, third := hex8(be.Uint32(u[4:])), hex8(be.Uint32(u[8:]))
	be.PutUint64(text[0:], hex8(be.Uint32(u[0:])))
	be.PutUint32(text[9:], uint32(second>>32))
	be.PutUint32(text[14:], uint32(second))
	be.PutUint32(text[19:], uint32(third>>32))
	be.PutUint32(text[24:], uint32(third))
	be.PutUint64(text[28:], hex8(be.Uint32(u[12:])))
	text[8], text[13], text[18], text[23] = '-', '-', '-', '-'
}

// String returns the standard form, in lower case.
func (u UUID) String() string {
	var text [textLen]byte
	u.encode(&text)
	return string(text[:])
}

// AppendText appends the standard form to b. It never fails.
func (u UUID) AppendText(b []byte) ([]byte, error) {
	b = slices.Grow(b, textLen)[:len(b)+textLen]
	u.encode((*[textLen]byte)(b[len(b)-textLen:]))
	return b, nil
}

// MarshalText returns the standard form. It also serves JSON values and map keys.
func (u UUID) MarshalText() ([]byte, error) { return u.AppendText(make([]byte, 0, textLen)) }

// UnmarshalText reads what [Parse] does. After an error u is unchanged.
//
//go:noinline
func (u *UUID) UnmarshalText(text []byte) error { return decode(u, text) }

// Set reads what [Parse] does, and makes *UUID a [flag.Value].
//
//go:noinline
func (u *UUID) Set(s string) error { return decode(u, s) }
