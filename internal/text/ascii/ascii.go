// Package ascii classifies bytes. Unlike package unicode, it knows no digits or
// letters of other scripts, which no ID, time or number may have.
package ascii

import "strings"

// IsDigit reports whether c is one of 0 to 9.
func IsDigit(c byte) bool { return c-'0' < 10 }

// IsAlnum reports whether c is a digit, or a letter in either case.
func IsAlnum(c byte) bool { return IsDigit(c) || (c|0x20)-'a' < 26 }

// OnlyDigits reports whether text has nothing but digits, which is true of an empty one.
func OnlyDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}
