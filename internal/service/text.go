package service

import (
	"encoding"
	"strconv"
)

// AppendText appends the IDs with sep between them.
func (b *Batch) AppendText(dst []byte, sep string) []byte {
	switch b.Kind {
	case Snowflake:
		dst = appendNumbers(dst, b.snowflakes, sep)
	case Counter:
		dst = appendNumbers(dst, b.numbers, sep)
	case ULID:
		dst = appendEach(dst, b.ulids, sep)
	default:
		dst = appendEach(dst, b.uuids, sep)
	}
	return dst[:len(dst)-len(sep)]
}

// appendEach appends each ID and then sep.
func appendEach[T encoding.TextAppender](dst []byte, ids []T, sep string) []byte {
	for _, id := range ids {
		dst, _ = id.AppendText(dst) // UUIDs and ULIDs never fail
		dst = append(dst, sep...)
	}
	return dst
}

// appendNumbers is appendEach for 64-bit IDs.
func appendNumbers[T ~int64](dst []byte, ids []T, sep string) []byte {
	for _, id := range ids {
		dst = strconv.AppendInt(dst, int64(id), 10)
		dst = append(dst, sep...)
	}
	return dst
}
