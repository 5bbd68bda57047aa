// Package ulid makes and reads ULIDs: a 48-bit Unix millisecond and 80 random
// bits, written as 26 characters that sort by time. It needs no set-up and no
// store, and all of it is safe for concurrent use.
//
// Randomness comes from crypto/rand. As the specification asks, IDs of one
// millisecond count up by one, so each gives its neighbours away. No ULID is an
// access token.
package ulid

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"time"
)

// ULID is a 128-bit ID in network byte order. It converts directly to and from
// any other [16]byte type.
//
// In text, JSON and SQL it is 26 characters in upper case. See [Binary] for
// BINARY(16) columns; for a uuid column, convert it to a uuid.UUID.
type ULID [16]byte

func (u *ULID) halves() (hi, lo uint64) {
	return binary.BigEndian.Uint64(u[:8]), binary.BigEndian.Uint64(u[8:])
}

func (u *ULID) setHalves(hi, lo uint64) {
	binary.BigEndian.PutUint64(u[:8], hi)
	binary.BigEndian.PutUint64(u[8:], lo)
}

// Time returns the millisecond in u, in UTC.
func (u ULID) Time() time.Time {
	hi, _ := u.halves()
	return time.UnixMilli(int64(hi >> 16)).UTC()
}

// Compare returns -1, 0 or +1 as u sorts before, with or after v. Bytes and
// text sort alike.
func (u ULID) Compare(v ULID) int { return bytes.Compare(u[:], v[:]) }

// IsZero reports whether every bit of u is zero.
func (u ULID) IsZero() bool { return u == ULID{} }

// LogValue implements [slog.LogValuer].
func (u ULID) LogValue() slog.Value { return slog.StringValue(u.String()) }
