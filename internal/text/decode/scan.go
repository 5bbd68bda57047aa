package decode

import (
	"bytes"
	"regexp"
)

// The shortest numbers that [Scan] takes for IDs. Shorter ones are mostly
// times, amounts and addresses in memory.
const (
	minScanDecimal = 15
	minScanHex     = len("0x") + 13
)

var (
	// scanWord matches an escape, a number with a fraction, or a word. Only the
	// last can be an ID; the others must not lend it their digits.
	scanWord = regexp.MustCompile(`%[[:xdigit:]]{2}|\\[nrt]|\\u[[:xdigit:]]{4}|\x1b\[[\d;]*m|\d{1,14}\.\d+|[\w-]+`)
	scanPart = regexp.MustCompile(`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[a-z][a-z0-9_]*_[0-9a-z]{26,27}\b|[[:alnum:]]+`)
)

// Scan returns the IDs in a log line, a URL or a sentence, in order, as parts of
// text. It passes over spellings that are more often something else.
func Scan(text []byte) (found [][]byte) {
	for _, word := range scanWord.FindAll(text, -1) {
		if len(word) < base32Len || bytes.IndexByte(word, '.') >= 0 {
			continue
		}
		for _, part := range scanPart.FindAll(word, -1) {
			if !standsOut(part) {
				// It may be a ULID after a prefix that no TypeID has.
				if part = part[bytes.LastIndexByte(part, '_')+1:]; !standsOut(part) {
					continue
				}
			}
			found = append(found, part)
		}
	}
	return found
}

// standsOut reports whether word is an ID, and unlikely to be one by chance.
func standsOut(word []byte) bool {
	if len(word) < base32Len || !bytes.ContainsAny(word, "0123456789") {
		return false
	}
	id, err := parseClean(word)
	switch {
	case err != nil:
		_, isPublic := AsPublic(word)
		return isPublic
	case id.Form == UUID && len(word) == uuidHexLen:
		return id.uuidVersion() != 0 // else a hash or a trace
	case id.Form != Int64:
		return true
	case isDigits(word):
		return len(word) >= minScanDecimal
	case len(word) == base32Len:
		return string(word) == id.Int64().Base32()
	}
	return len(word) >= minScanHex
}
