package idtext

import (
	"fmt"

	"github.com/firnid/firn/internal/core/errs"
)

var errBase32 = errs.KindOf(ErrInvalid, "invalid base32 ID")

// Base32Len is the width of the base32 form: 63 bits at five a character.
const Base32Len = 13

// alphabet is Crockford's. It is in ASCII order, so text sorts as the number does.
const alphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

const notInAlphabet = -1

var base32Values = func() (values [256]int8) {
	for i := range values {
		values[i] = notInAlphabet
	}
	for value, c := range []byte(alphabet) {
		values[c] = int8(value)
		if c >= 'A' {
			values[c-'A'+'a'] = int8(value)
		}
	}
	return values
}()

// Base32 writes id into buf.
func Base32(buf *[Base32Len]byte, id int64) {
	n := uint64(id)
	for i := Base32Len - 1; i >= 0; i-- {
		buf[i] = alphabet[n&31]
		n >>= 5
	}
}

// ParseBase32 reads the base32 form, in either letter case.
func ParseBase32(text string) (int64, error) {
	if len(text) == Base32Len {
		// A bad character's value is negative, and so makes its whole group negative.
		at := func(i int) int64 { return int64(base32Values[text[i]]) }
		first := at(0)
		high := at(1)<<15 | at(2)<<10 | at(3)<<5 | at(4)
		middle := at(5)<<15 | at(6)<<10 | at(7)<<5 | at(8)
		low := at(9)<<15 | at(10)<<10 | at(11)<<5 | at(12)
		if first|high|middle|low >= 0 && first <= 7 {
			return first<<60 | high<<40 | middle<<20 | low, nil
		}
	}
	return 0, base32Error(text)
}

func base32Error(text string) error {
	if len(text) != Base32Len {
		return fmt.Errorf("%w %q: it has %d bytes, not %d", errBase32, excerpt(text), len(text), Base32Len)
	}
	for i := range Base32Len {
		if base32Values[text[i]] == notInAlphabet {
			return fmt.Errorf("%w %q: character %d is not one of %s", errBase32, text, i+1, alphabet)
		}
	}
	return fmt.Errorf("%w %q: the largest is 7ZZZZZZZZZZZZ", errBase32, text)
}
