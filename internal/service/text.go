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

// appendNumbers is appendEach for IDs that are not negative. Most follow the
// one before, and counting on in its digits is far cheaper than dividing.
func appendNumbers[T ~int64](dst []byte, ids []T, sep string) []byte {
	previous := 0 // where the previous ID starts in dst
	for i, id := range ids {
		start := len(dst)
		if i == 0 || id-1 != ids[i-1] || id%100 == 0 || id == 10 {
			dst = append(strconv.AppendInt(dst, int64(id), 10), sep...)
		} else {
			dst = append(dst, dst[previous:]...)
			if last := len(dst) - len(sep) - 1; dst[last] == '9' {
				dst[last] = '0'
				dst[last-1]++
			} else {
				dst[last]++
			}
		}
		previous = start
	}
	return dst
}
