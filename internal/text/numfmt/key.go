package numfmt

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// maxKeyLen leaves room, within a counter's name, for a family's name of 63 characters and a colon.
const maxKeyLen = 136

// Key names a series within its family of counters, as in "2026:acme". It uses only the characters of counters'
// names, which ignore case. So a capital letter of the scope is written after an '@', and any other byte that is
// not a letter, a digit, '_' or '-' as a dot and two hexadecimal digits. A key that would be too long is a hash.
func (s Series) Key() string {
	if s == (Series{}) {
		return "all"
	}
	var key strings.Builder
	key.WriteString(s.Date)
	if s.Date != "" && s.Scope != "" {
		key.WriteByte(':')
	}
	for _, c := range []byte(s.Scope) {
		switch {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c == '_', c == '-':
			key.WriteByte(c)
		case 'A' <= c && c <= 'Z':
			fmt.Fprintf(&key, "@%c", c-'A'+'a')
		default:
			fmt.Fprintf(&key, ".%02x", c)
		}
	}
	if key.Len() > maxKeyLen {
		// No escape begins with two dots.
		return fmt.Sprintf("..%x", sha256.Sum256([]byte(key.String())))
	}
	return key.String()
}
