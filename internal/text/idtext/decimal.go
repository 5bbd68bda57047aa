// Package idtext writes and reads the text forms of a 64-bit ID.
package idtext

import (
	"errors"
	"fmt"
	"math"
)

// ErrInvalid is matched by every error of the parsers.
var ErrInvalid = errors.New("invalid ID")

// Text is what the parsers read, without copying it.
type Text interface{ ~string | ~[]byte }

// MaxDigits is the length of the largest ID in decimal.
const MaxDigits = 19

// ParseDecimal reads digits and nothing else. Package strconv would take a sign and leading zeros, and needs
// 2.7 times as long, which counts in an audit of a hundred million lines.
func ParseDecimal[T Text](text T) (int64, error) {
	if len(text) == 0 || len(text) > MaxDigits || text[0] == '0' && len(text) > 1 {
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
