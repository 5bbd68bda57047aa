package decode

import (
	"encoding/binary"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// Form is the family that an ID's spelling belongs to.
type Form uint8

// The forms of ID. Those after ULID are foreign: Firn reads them and makes none.
const (
	Int64 Form = iota
	UUID
	ULID
	TypeID
	KSUID
	ObjectID
	XID
)

// The kinds of ID, apart from "uuid1" to "uuid8".
const (
	KindSnowflake = "snowflake"
	KindULID      = "ulid"
	KindTypeID    = "typeid"
	KindKSUID     = "ksuid"
	KindObjectID  = "objectid"
	KindXID       = "xid"
	// KindUUID is a UUID with no version of RFC 9562, such as the nil UUID.
	KindUUID = "uuid"
)

// ID is an ID of any form. A 64-bit ID lies in Hi, as does the Unix second of
// a KSUID, an ObjectId or an xid.
type ID struct {
	Hi, Lo uint64
	Form   Form
	text   string // of a foreign ID, or of the public ID that a 64-bit ID came from
}

// FromInt64 returns id as an ID.
func FromInt64(id firn.ID) ID { return ID{Hi: uint64(id)} }

func fromBytes(b [16]byte, form Form) ID {
	return ID{Hi: binary.BigEndian.Uint64(b[:8]), Lo: binary.BigEndian.Uint64(b[8:]), Form: form}
}

func (id ID) bytes() (b [16]byte) {
	binary.BigEndian.PutUint64(b[:8], id.Hi)
	binary.BigEndian.PutUint64(b[8:], id.Lo)
	return b
}

// IsForeign reports whether id is of a kind that Firn does not make. Hi and Lo may then hold only a part of it.
func (id ID) IsForeign() bool { return id.Form > ULID }

// Int64 returns an ID of the form Int64 as a number.
func (id ID) Int64() firn.ID { return firn.ID(id.Hi) }

// String returns the usual spelling of id's form.
func (id ID) String() string {
	switch id.Form {
	case UUID:
		return uuid.UUID(id.bytes()).String()
	case ULID:
		return ulid.ULID(id.bytes()).String()
	case TypeID, KSUID, ObjectID, XID:
		return id.text
	}
	return id.Int64().String()
}

var formKinds = [...]string{
	Int64: KindSnowflake, ULID: KindULID, TypeID: KindTypeID, KSUID: KindKSUID, ObjectID: KindObjectID, XID: KindXID,
}

var uuidKinds = [...]string{KindUUID, "uuid1", "uuid2", "uuid3", "uuid4", "uuid5", "uuid6", "uuid7", "uuid8"}

// Kind returns one of the Kind constants, or "uuid" and the version.
func (id ID) Kind() string {
	if id.Form == UUID {
		return uuidKinds[id.uuidVersion()]
	}
	return formKinds[id.Form]
}

// uuidVersion returns 0 unless the variant and the version are RFC 9562's.
func (id ID) uuidVersion() int {
	if version := int(id.Hi >> 12 & 0xf); id.Lo>>62 == 0b10 && version < len(uuidKinds) {
		return version
	}
	return 0
}

// Time returns the time in id, or the zero time for a UUID of a version other
// than 1, 6 and 7. A 64-bit ID has none without a layout.
func (id ID) Time() time.Time {
	switch {
	case id.Form == Int64:
	case id.IsForeign():
		return id.foreignTime()
	case id.Form == ULID, id.uuidVersion() == 7:
		return time.UnixMilli(int64(id.Hi >> 16)).UTC()
	case id.uuidVersion() == 6:
		return gregorian(id.Hi>>16<<12 | id.Hi&0xfff)
	case id.uuidVersion() == 1:
		return gregorian(id.Hi&0xfff<<48 | id.Hi>>16&0xffff<<32 | id.Hi>>32)
	}
	return time.Time{}
}

// gregorian converts a count of 100 ns since 15 October 1582.
func gregorian(count uint64) time.Time {
	const secondsBeforeUnix = 12219292800
	return time.Unix(int64(count/1e7)-secondsBeforeUnix, int64(count%1e7)*100).UTC()
}
