package uuid

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/milli"
)

// chunk is how many IDs of a batch share one read of the clock and of crypto/rand.
const chunk = 128

// NewV4 returns a UUID of version 4: 122 random bits.
func NewV4() UUID {
	var u UUID
	rand.Read(u[:])
	u.stamp(4)
	return u
}

// FillV4 fills ids as [NewV4] would, at less cost for each.
func FillV4(ids []UUID) {
	var random [chunk * 16]byte
	for part := range slices.Chunk(ids, chunk) {
		rand.Read(random[:len(part)*16])
		for i := range part {
			part[i] = UUID(random[i*16:])
			part[i].stamp(4)
		}
	}
}

// NewV7Unordered returns a UUID of version 7 made from the clock and 74 fresh
// random bits, with no state in the process. IDs of one millisecond are in no
// order, and they follow the clock when it steps back.
func NewV7Unordered() UUID {
	var random [10]byte
	rand.Read(random[:])
	return unorderedV7(milli.Unix(time.Now()), random[:])
}

// FillV7Unordered fills ids as [NewV7Unordered] would, at less cost for each.
func FillV7Unordered(ids []UUID) {
	var random [chunk * 10]byte
	for part := range slices.Chunk(ids, chunk) {
		rand.Read(random[:len(part)*10])
		now := milli.Unix(time.Now())
		for i := range part {
			part[i] = unorderedV7(now, random[i*10:])
		}
	}
}

func unorderedV7(unixMilli uint64, random []byte) UUID {
	var u UUID
	binary.BigEndian.PutUint64(u[:], unixMilli<<16)
	copy(u[6:], random[:10])
	u.stamp(7)
	return u
}

// stamp overwrites the version and variant fields.
func (u *UUID) stamp(version byte) {
	u[6] = u[6]&0x0f | version<<4
	u[8] = u[8]&0x3f | variant>>56
}
