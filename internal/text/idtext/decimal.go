// Package idtext writes and reads the text forms of a 64-bit ID.
package idtext

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
)

// ErrInvalid is matched by every error of the parsers.
var ErrInvalid = errors.New("invalid ID")

// Text is what the parsers read, without copying it.
type Text interface{ ~string | ~[]byte }

const (
	maxDigits = 19
	zeros     = 0x3030303030303030
)

// Buffer has room for any ID in decimal.
type Buffer [24]byte

// Decimal writes id into buf and returns the part that holds it.
func Decimal(buf *Buffer, id int64) []byte {
	if id <= 0 {
		return strconv.AppendInt(buf[:0], id, 10)
	}
	n := uint64(id)
	high, middle, low := eightDigits(n/1e16), eightDigits(n/1e8%1e8), eightDigits(n%1e8)
	binary.LittleEndian.PutUint64(buf[0:], high|zeros)
	binary.LittleEndian.PutUint64(buf[8:], middle|zeros)
	binary.LittleEndian.PutUint64(buf[16:], low|zeros)
	switch {
	case high != 0:
		return buf[bits.TrailingZeros64(high)/8:]
	case middle != 0:
		return buf[8+bits.TrailingZeros64(middle)/8:]
	}
	return buf[16+bits.TrailingZeros64(low)/8:]
}

// eightDigits spreads n, which is below 1e8, over eight bytes with its first
// digit in the lowest. Each step halves all groups of digits at once, dividing
// by a multiplication and a shift.
func eightDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x0000007f0000007f
	twos := hundreds | (fours-hundreds*100)<<16
	tens := twos * 103 >> 10 & 0x000f000f000f000f
	return tens | (twos-tens*10)<<8
}

// ParseDecimal reads digits and nothing else.
func ParseDecimal[T Text](text T) (int64, error) {
	if len(text) == 0 || len(text) > maxDigits || text[0] == '0' && len(text) > 1 {
		return 0, decimalError(text)
	}
	var n uint64
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, decimalError(text)
		}
		n = n*10 + uint64(digit)
	}
	if n > math.MaxInt64 {
		return 0, decimalError(text)
	}
	return int64(n), nil
}

func decimalError[T Text](text T) error {
	shown := excerpt(text)
	return fmt.Errorf("%w %q: %w", ErrInvalid, shown, whyNotDecimal(shown))
}

func whyNotDecimal(text string) error {
	if text == "" {
		return errors.New("it is empty")
	}
	for i, r := range text {
		switch {
		case r >= '0' && r <= '9':
		case r == '-' && i == 0:
			return errors.New("an ID is never negative")
		case r == '.' || i > 0 && (r == 'e' || r == 'E'):
			return errors.New("an ID is a whole number, and a fraction or an exponent may have lost digits")
		default:
			return fmt.Errorf("%q is not a digit", r)
		}
	}
	if text[0] == '0' {
		// The base32 form is zero-padded and can be all digits.
		return errors.New("a decimal ID has no leading zeros")
	}
	return fmt.Errorf("the largest ID is %d", int64(math.MaxInt64))
}

// excerpt bounds what an error quotes.
func excerpt[T Text](text T) string { return string(text[:min(len(text), 40)]) }
