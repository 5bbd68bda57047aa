// Package human reads and writes text as people do.
package human

import (
	"strconv"
	"strings"
	"unicode"
)

// Trim removes what a pasted or saved setting picks up: byte order marks and
// white space at either end.
func Trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
}

// Grouped writes a count that is not negative with thousands separators. It is
// never used for an ID.
func Grouped[N int | int64 | uint64](n N) string {
	digits := strconv.FormatUint(uint64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
