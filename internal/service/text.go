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

// appendNumbers is appendEach for 64-bit IDs, which are not negative. Most
// differ from the one before only in the last digit, so it copies that one's
// text. strconv alone takes twice as long: see BenchmarkHundredNumbers.
func appendNumbers[T ~int64](dst []byte, ids []T, sep string) []byte {
	previous := 0 // where the previous ID starts in dst
	for i, id := range ids {
		start := len(dst)
		if i > 0 && id-1 == ids[i-1] && id%10 != 0 {
			dst = append(dst, dst[previous:]...)
			dst[len(dst)-len(sep)-1]++
		} else {
			dst = strconv.AppendInt(dst, int64(id), 10)
			dst = append(dst, sep...)
		}
		previous = start
	}
	return dst
}
