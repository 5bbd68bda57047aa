package decode

import (
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"math/big"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/firnid/firn/ulid"
)

const (
	objectIDLen = 24
	// ksuidEpoch is the Unix second from which a KSUID counts.
	ksuidEpoch = 1_400_000_000
)

var (
	typeIDForm   = regexp.MustCompile(`^[a-z](?:[a-z_]{0,61}[a-z])?_([0-7][0-9a-z]{25})$`)
	objectIDForm = regexp.MustCompile(`^(?:([[:xdigit:]]{24})|ObjectId\(["']?([[:xdigit:]]{24})["']?\))$`)
	// The last character of an xid holds one bit.
	xidForm   = regexp.MustCompile(`^[0-9a-v]{19}[0g]$`)
	ksuidForm = regexp.MustCompile(`^[[:alnum:]]{27}$`)
)

// parseForeign recognises the IDs that Firn reads and does not make.
func parseForeign(text string) (ID, bool) {
	if m := typeIDForm.FindStringSubmatch(text); m != nil {
		suffix, err := ulid.Parse(m[1]) // the two share an encoding
		id := fromBytes(suffix, TypeID)
		id.text = text
		return id, err == nil
	}
	if m := objectIDForm.FindStringSubmatch(text); m != nil {
		raw, _ := hex.DecodeString(m[1] + m[2]) // the form admits only digits
		return fromSeconds(raw, 0, ObjectID, hex.EncodeToString(raw)), true
	}
	if xidForm.MatchString(text) {
		raw, _ := base32.HexEncoding.DecodeString(strings.ToUpper(text[:8])) // likewise
		return fromSeconds(raw, 0, XID, text), true
	}
	// In one letter case it is far likelier a ULID with a character too many.
	if ksuidForm.MatchString(text) && text != strings.ToLower(text) && text != strings.ToUpper(text) {
		var raw [20]byte
		// Package big puts the lower-case digits first, and a KSUID the upper-case.
		if n, ok := new(big.Int).SetString(strings.Map(swapCase, text), 62); ok && n.BitLen() <= 8*len(raw) {
			return fromSeconds(n.FillBytes(raw[:]), ksuidEpoch, KSUID, text), true
		}
	}
	return ID{}, false
}

func swapCase(r rune) rune {
	if unicode.IsUpper(r) {
		return unicode.ToLower(r)
	}
	return unicode.ToUpper(r)
}

// fromSeconds returns an ID whose first four bytes count seconds from epoch.
func fromSeconds(raw []byte, epoch uint64, form Form, text string) ID {
	return ID{Hi: epoch + uint64(binary.BigEndian.Uint32(raw)), Form: form, text: text}
}

func (id ID) foreignTime() time.Time {
	if id.Form == TypeID {
		return id.asUUID().Time()
	}
	return time.Unix(int64(id.Hi), 0).UTC()
}

func (id ID) asUUID() ID { return ID{Hi: id.Hi, Lo: id.Lo, Form: UUID} }
