// Package uuid makes and reads the UUIDs of RFC 9562. It needs no set-up and
// no store, and all of it is safe for concurrent use.
//
// Use [NewV7] for database keys, and [NewV4] when an ID must not tell when it
// was made. Randomness comes from crypto/rand. No UUID is an access token.
package uuid

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"time"
)

// UUID is a 128-bit ID in network byte order. It converts directly to and from
// any other [16]byte type. The zero value is the Nil UUID.
//
// In text, JSON and SQL it is 36 characters in lower case. See [Binary] for
// BINARY(16) columns.
type UUID [16]byte

const (
	// variant is the RFC's variant field, in place in the low half.
	variant = 1 << 63
	// gregorianSeconds is the time from 1582-10-15, where versions 1 and 6
	// start counting, to the Unix epoch.
	gregorianSeconds = 12_219_292_800
)

func (u *UUID) setHalves(hi, lo uint64) {
	binary.BigEndian.PutUint64(u[:8], hi)
	binary.BigEndian.PutUint64(u[8:], lo)
}

// Version returns the version, or 0 if u is not of RFC 9562's variant, as the
// Nil and Max UUIDs are not.
func (u UUID) Version() int {
	if u[8]>>6 != variant>>62 {
		return 0
	}
	return int(u[6] >> 4)
}

// Time returns the time in a UUID of version 1, 6 or 7, in UTC. For any other
// it reports false.
func (u UUID) Time() (time.Time, bool) {
	hi := binary.BigEndian.Uint64(u[:8])
	var count uint64 // of 100 ns
	switch u.Version() {
	case 1:
		count = (hi&0xfff)<<48 | (hi>>16&0xffff)<<32 | hi>>32
	case 6:
		count = hi>>16<<12 | hi&0xfff
	case 7:
		return time.UnixMilli(int64(hi >> 16)).UTC(), true
	default:
		return time.Time{}, false
	}
	return time.Unix(int64(count/1e7)-gregorianSeconds, int64(count%1e7)*100).UTC(), true
}

// Compare returns -1, 0 or +1 as u sorts before, with or after v. Bytes and
// text sort alike.
func (u UUID) Compare(v UUID) int { return bytes.Compare(u[:], v[:]) }

// IsZero reports whether u is the Nil UUID.
func (u UUID) IsZero() bool { return u == UUID{} }

// LogValue implements [slog.LogValuer].
func (u UUID) LogValue() slog.Value { return slog.StringValue(u.String()) }
