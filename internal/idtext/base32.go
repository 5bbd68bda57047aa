package idtext

import "fmt"

// Base32Len is the width of the base32 form: 63 bits at five a character.
const Base32Len = 13

// alphabet is Crockford's. It is in ASCII order, so text sorts as the number does.
const alphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

const notInAlphabet = 0xff

var base32Values = func() (values [256]byte) {
	for i := range values {
		values[i] = notInAlphabet
	}
	for value, c := range []byte(alphabet) {
		values[c] = byte(value)
		if c >= 'A' {
			values[c-'A'+'a'] = byte(value)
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
	if len(text) != Base32Len {
		return 0, fmt.Errorf("invalid base32 ID %q: it has %d bytes, not %d", excerpt(text), len(text), Base32Len)
	}
	var n int64
	for i := range Base32Len {
		value := base32Values[text[i]]
		if value == notInAlphabet {
			return 0, fmt.Errorf("invalid base32 ID %q: character %d is not one of %s", text, i+1, alphabet)
		}
		n = n<<5 | int64(value)
	}
	if base32Values[text[0]] > 7 {
		return 0, fmt.Errorf("invalid base32 ID %q: the largest is 7ZZZZZZZZZZZZ", text)
	}
	return n, nil
}
