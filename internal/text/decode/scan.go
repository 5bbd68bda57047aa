package decode

import (
	"bytes"
	"regexp"

	"github.com/firnid/firn/internal/text/ascii"
	"github.com/firnid/firn/internal/text/idtext"
)

// The shortest numbers that [Scan] takes for IDs. Shorter ones are mostly
// times, amounts and addresses in memory.
const (
	minScanDecimal = 15
	minScanHex     = len("0x") + 13
)

// Scan returns the IDs in a log line, a URL or a sentence, in order, as parts of
// text. It passes over spellings that are more often something else.
func Scan(text []byte) [][]byte { return AppendScan(nil, text) }

// AppendScan appends what [Scan] returns to found.
//
// Regular expressions would say this in fewer lines, and take ten times as long on a log.
func AppendScan(found [][]byte, text []byte) [][]byte {
	for start := 0; start < len(text); {
		if c := text[start]; !inWord[c] {
			length := 1
			if c == '%' || c == '\\' || c == '\x1b' { // An escape must not lend its digits to the word after it.
				length = max(1, len(escape.Find(text[start:])))
			}
			start += length
			continue
		}
		end := start + 1
		for end < len(text) && inWord[text[end]] {
			end++
		}
		if word := text[start:end]; len(word) >= base32Len {
			if isFraction(text, start) {
				word = word[alnumLen(word):]
			}
			found = scanWord(found, word)
		}
		start = end
	}
	return found
}

// inWord marks the letters, the digits, and the '_' and '-' that join them.
var inWord = func() (marks [256]bool) {
	for c := range marks {
		marks[c] = ascii.IsAlnum(byte(c)) || c == '_' || c == '-'
	}
	return marks
}()

// escape matches what stands for another character in a URL, in JSON or on a terminal.
var escape = regexp.MustCompile(`^(%[[:xdigit:]]{2}|\\[nrt]|\\u[[:xdigit:]]{4}|\x1b\[[\d;]*m)`)

// isFraction reports whether the word at start is what follows the point in a number such as 0.123456789012345678.
func isFraction(text []byte, start int) bool {
	if start == 0 || text[start-1] != '.' || !ascii.IsDigit(text[start]) {
		return false
	}
	before := bytes.TrimRight(text[:start-1], "0123456789")
	digits := start - 1 - len(before)
	endsAName := len(before) > 0 && inWord[before[len(before)-1]] && before[len(before)-1] != '-'
	return digits > 0 && digits < minScanDecimal && !endsAName
}

// scanWord appends the IDs in a word such as order-123 or req_01H455VB4PEX5VSKNK084SN02Q.
func scanWord(found [][]byte, word []byte) [][]byte {
	for len(word) >= base32Len {
		n := leadingID(word)
		if n > 0 {
			found = append(found, word[:n])
		} else {
			n = alnumLen(word)
		}
		word = word[min(n+1, len(word)):] // One more for the '_' or '-'.
	}
	return found
}

// leadingID returns the length of the ID with which a word starts, or 0.
func leadingID(word []byte) int {
	n := alnumLen(word)
	switch {
	case n == len(word):
	case startsWithUUID(word):
		return uuidLen
	case word[n] == '_':
		// A TypeID and a public ID have a prefix, which may have several parts.
		prefixed, _, _ := bytes.Cut(word[:min(len(word), maxTextLen)], []byte("-"))
		if isPrefixedID(prefixed) {
			return len(prefixed)
		}
	}
	if standsOut(word[:n]) {
		return n
	}
	return 0
}

func alnumLen(word []byte) int {
	n := 0
	for n < len(word) && ascii.IsAlnum(word[n]) {
		n++
	}
	return n
}

func startsWithUUID(word []byte) bool {
	if len(word) < uuidLen || word[8] != '-' {
		return false
	}
	_, ok := parseUUID(word[:uuidLen])
	return ok
}

func isPrefixedID(text []byte) bool {
	body := text[bytes.LastIndexByte(text, '_')+1:]
	switch len(body) {
	case ulidLen:
		return typeIDForm.Match(text) && standsOut(body)
	case ulidLen + 1:
		_, isPublic := AsPublic(text)
		// In mixed case it is likelier a KSUID after a prefix.
		_, err := recognise(body)
		return isPublic && err != nil
	}
	return false
}

// standsOut reports whether letters and digits are an ID, and unlikely to be one by chance.
func standsOut(word []byte) bool {
	if len(word) < base32Len {
		return false
	}
	if len(word) <= idtext.MaxDigits && isDigits(word) {
		// Any shorter number is below the largest ID.
		return len(word) >= minScanDecimal && (len(word) < idtext.MaxDigits || string(word) <= largestID)
	}
	if !bytes.ContainsAny(word, "0123456789") {
		return false
	}
	id, err := recognise(word)
	switch {
	case err != nil:
		return false
	case id.Form == UUID:
		return id.uuidVersion() != 0 // else a hash or a trace
	case id.Form != Int64, isDigits(word):
		return true
	case len(word) == base32Len:
		return string(word) == id.Int64().Base32()
	}
	return len(word) >= minScanHex
}
