package decode

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/text/ascii"
	"github.com/firnid/firn/internal/text/idtext"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// The lengths that tell the spellings apart.
const (
	base32Len  = 13
	ulidLen    = 26
	uuidHexLen = 32
	uuidLen    = 36
)

// maxTextLen is above any spelling of an ID, with its braces or prefix.
const maxTextLen = 128

// Parse recognises a 64-bit ID in decimal, base32 or 0x hexadecimal, a UUID, a
// ULID, a TypeID, a KSUID, an ObjectId or an xid, after [Clean]. A UUID may have
// braces, "urn:uuid:", or no hyphens.
func Parse(text []byte) (ID, error) {
	// Nearly every line of a long list is a plain decimal number.
	if len(text) > 0 && text[0]-'1' < 9 && len(text) < ulidLen {
		if n, err := idtext.ParseDecimal(text); err == nil {
			return FromInt64(firn.ID(n)), nil
		}
	}
	text = Clean(text)
	id, err := recognise(text)
	if errors.Is(err, ErrUnknownForm) {
		err = explain(text)
	}
	if err != nil {
		return ID{}, fmt.Errorf("%s %w", Quote(text), err)
	}
	return id, nil
}

// ParseInt64 is [Parse] for a place where only a 64-bit ID will do.
func ParseInt64(text []byte) (firn.ID, error) {
	id, err := Parse(text)
	if err == nil && id.Form != Int64 {
		return 0, fmt.Errorf("%s is of the kind %s, not a 64-bit ID", id, id.Kind())
	}
	return id.Int64(), err
}

func isDigits(text []byte) bool {
	for _, c := range text {
		if !ascii.IsDigit(c) {
			return false
		}
	}
	return len(text) > 0
}

const largestID = "9223372036854775807"

var (
	errTooLarge = errors.New("is above the largest 64-bit ID, " + largestID)
	// ErrUnknownForm is matched by the error for text that is not even a damaged ID.
	ErrUnknownForm = errors.New("is not a 64-bit ID, a UUID or a ULID")
)

// recognise parses text that has nothing round it.
func recognise(text []byte) (ID, error) {
	if len(text) > maxTextLen {
		return ID{}, fmt.Errorf("is too long for an ID: %d bytes", len(text))
	}
	if isDigits(text) {
		return parseDigits(text)
	}
	switch len(text) {
	case base32Len:
		if n, err := firn.ParseBase32(string(text)); err == nil {
			return FromInt64(n), nil
		}
	case ulidLen:
		var u ulid.ULID
		if u.UnmarshalText(text) == nil {
			return fromBytes(u, ULID), nil
		}
	default:
		if id, ok := parseUUID(text); ok {
			return id, nil
		}
	}
	if len(text) > 2 && text[1]|0x20 == 'x' && hexadecimal.Match(text) {
		n, err := strconv.ParseInt(string(text[2:]), 16, 64)
		if err != nil {
			return ID{}, errTooLarge
		}
		return FromInt64(firn.ID(n)), nil
	}
	if id, ok := parseForeign(string(text)); ok {
		return id, nil
	}
	return ID{}, ErrUnknownForm
}

// parseDigits reads text without a letter. That is a decimal number, however it is padded. Only if it is too large
// for one may it be an ID of another form that has no letter by chance.
func parseDigits(text []byte) (ID, error) {
	significant := bytes.TrimLeft(text, "0")
	if len(significant) == 0 {
		return FromInt64(0), nil
	}
	if n, err := idtext.ParseDecimal(significant); err == nil {
		return FromInt64(firn.ID(n)), nil
	}
	switch {
	case len(text) == ulidLen && text[0] == '0':
		var u ulid.ULID
		if u.UnmarshalText(text) == nil {
			return fromBytes(u, ULID), nil
		}
	case len(text) == objectIDLen && text[0] != '0':
		id, _ := parseForeign(string(text)) // any 24 digits are one
		return id, nil
	case len(text) == uuidHexLen:
		if id, ok := parseUUID(text); ok && id.uuidVersion() != 0 {
			return id, nil
		}
	}
	return ID{}, errTooLarge
}

func parseUUID(text []byte) (ID, bool) {
	const urn = "urn:uuid:"
	switch n := len(text); {
	case n < uuidHexLen:
		return ID{}, false
	case text[0] == '{' && text[n-1] == '}':
		text = text[1 : n-1]
	case bytes.EqualFold(text[:len(urn)], []byte(urn)):
		text = text[len(urn):]
	case n == uuidHexLen+2 && (text[0] == '0' || text[0] == '\\') && text[1]|0x20 == 'x':
		text = text[2:] // a binary column, as MySQL and PostgreSQL print it
	}
	if len(text) == uuidHexLen {
		text = bytes.Join([][]byte{text[:8], text[8:12], text[12:16], text[16:20], text[20:]}, []byte("-"))
	}
	if len(text) != uuidLen {
		return ID{}, false
	}
	var u uuid.UUID
	err := u.UnmarshalText(text)
	return fromBytes(u, UUID), err == nil
}

// ErrReformatted marks a number that a spreadsheet or the like has rewritten.
var ErrReformatted = errors.New("export the IDs again with the column as text")

var (
	hexadecimal = regexp.MustCompile(`^0[xX][[:xdigit:]]{1,16}$`)
	scientific  = regexp.MustCompile(`^\d([.,]\d+[eE][+-]?|[eE][+-])\d+$|^\d[eE]\d\d?$`)
	grouped     = regexp.MustCompile(`^\d{1,3}([,.' ’\x{a0}\x{202f}]\d{2,3})*[,.' ’\x{a0}\x{202f}]\d{3}([.,]0+)?$`)
	fraction    = regexp.MustCompile(`^\d+(\.\d+|,0+)$`)
	negative    = regexp.MustCompile(`^[-−]\d+$`)
)

// explain says why text is no ID, in words that follow the quoted text.
func explain(text []byte) error {
	switch {
	case len(text) == 0:
		return errors.New("is empty, not an ID")
	case looksPublic(text):
		return ErrNeedsKeys
	case scientific.Match(text):
		return fmt.Errorf("is in scientific notation, so its last digits are already lost; %w", ErrReformatted)
	case grouped.Match(text):
		return fmt.Errorf("has thousands separators, so it was treated as a quantity and may have been rounded; %w",
			ErrReformatted)
	case fraction.Match(text):
		return fmt.Errorf("has a fraction, so it was held as a float and may have been rounded; %w", ErrReformatted)
	case negative.Match(text):
		return errors.New("is negative, and no ID is")
	case len(text) >= uuidHexLen && bytes.Count(text, []byte("-")) == 4:
		return errors.New("is not a UUID: want hexadecimal digits in groups of 8-4-4-4-12")
	case len(text) == ulidLen && alnumLen(text) == ulidLen:
		return errors.New("is not a ULID: want 26 digits and letters other than I, L, O and U, starting with 0 to 7")
	}
	return ErrUnknownForm
}

// Quote returns the start of text in quotes, safe to print on a terminal.
func Quote(text []byte) string {
	const limit = 60
	if len(text) > limit {
		return strconv.Quote(string(text[:limit])) + "..."
	}
	return strconv.Quote(string(text))
}
