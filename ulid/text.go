package ulid

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrInvalid is matched by every error for a value that is not a ULID.
var ErrInvalid = errors.New("invalid ULID")

const (
	textLen  = 26
	alphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
)

// places maps a byte to its value in each place of a group of four digits, the
// least significant first, or to -1. Shifted and or-ed into a number, a -1 leaves
// that number negative.
var places = func() (places [4][256]int64) {
	otherCase := strings.ToLower(alphabet)
	for place := range places {
		for c := range places[place] {
			digit := max(strings.IndexByte(alphabet, byte(c)), strings.IndexByte(otherCase, byte(c)))
			places[place][c] = int64(max(digit<<(5*place), -1))
		}
	}
	return places
}()

// digitPairs maps ten bits to their two digits, the first in the low byte.
var digitPairs = func() (pairs [1024]uint16) {
	for i := range pairs {
		pairs[i] = uint16(alphabet[i>>5]) | uint16(alphabet[i&31])<<8
	}
	return pairs
}()

// Parse reads 26 characters of the ULID alphabet, in either case. It accepts
// nothing else: no I, L, O or U, no spaces, and no value above 128 bits.
func Parse(s string) (u ULID, err error) {
	if len(s) != textLen {
		return u, explain(s)
	}
	// Checking after every eight digits keeps the compiler from loading more
	// bytes than it has registers for.
	top := places[1][s[0]] | places[0][s[1]]
	a := group(s[2], s[3], s[4], s[5])<<20 | group(s[6], s[7], s[8], s[9])
	if top|a < 0 || top > 0xff {
		return u, explain(s)
	}
	b := group(s[10], s[11], s[12], s[13])<<20 | group(s[14], s[15], s[16], s[17])
	if b < 0 {
		return u, explain(s)
	}
	c := group(s[18], s[19], s[20], s[21])<<20 | group(s[22], s[23], s[24], s[25])
	if c < 0 {
		return u, explain(s)
	}
	u.setHalves(uint64(top<<56|a<<16|b>>24), uint64(b<<40|c))
	return u, nil
}

func group(a, b, c, d byte) int64 {
	return (places[3][a] | places[2][b]) | (places[1][c] | places[0][d])
}

// explain says why Parse refused text. It quotes a copy, so that text does not
// escape and UnmarshalText need not allocate.
func explain(text string) error {
	s := strings.Clone(text[:min(len(text), 48)])
	if len(s) != textLen {
		return fmt.Errorf("%w %q: it has %d bytes, not 26", ErrInvalid, s, len(text))
	}
	for i, r := range s {
		if places[0][s[i]] < 0 {
			return fmt.Errorf("%w %q: character %d is %q, not one of %s", ErrInvalid, s, i+1, r, alphabet)
		}
	}
	return fmt.Errorf("%w %q: it overflows 128 bits; the first character is at most 7", ErrInvalid, s)
}

// digits8 returns the digits of v's low 40 bits, the first in the lowest byte.
func digits8(v uint64) uint64 {
	return uint64(digitPairs[v>>30&1023]) | uint64(digitPairs[v>>20&1023])<<16 |
		uint64(digitPairs[v>>10&1023])<<32 | uint64(digitPairs[v&1023])<<48
}

func (u *ULID) encode(text *[textLen]byte) {
	hi, lo := u.halves()
	le := binary.LittleEndian
	le.PutUint16(text[0:], digitPairs[hi>>56])
	le.PutUint64(text[2:], digits8(hi>>16))
	le.PutUint64(text[10:], digits8(hi<<24|lo>>40))
	le.PutUint64(text[18:], digits8(lo))
}

// String returns the 26 characters, in upper case.
func (u ULID) String() string {
	var text [textLen]byte
	u.encode(&text)
	return string(text[:])
}

// AppendText appends the 26 characters to b. It never fails.
func (u ULID) AppendText(b []byte) ([]byte, error) {
	b = slices.Grow(b, textLen)[:len(b)+textLen]
	u.encode((*[textLen]byte)(b[len(b)-textLen:]))
	return b, nil
}

// MarshalText returns the 26 characters. It also serves JSON values and map keys.
func (u ULID) MarshalText() ([]byte, error) { return u.AppendText(make([]byte, 0, textLen)) }

// UnmarshalText reads what [Parse] does. After an error u is unchanged.
func (u *ULID) UnmarshalText(text []byte) error { return u.Set(string(text)) }

// Set reads what [Parse] does, and makes *ULID a [flag.Value].
func (u *ULID) Set(s string) error {
	parsed, err := Parse(s)
	if err == nil {
		*u = parsed
	}
	return err
}
