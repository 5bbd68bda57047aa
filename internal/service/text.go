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

// appendNumbers is appendEach for 64-bit IDs, which are not negative. Most share all but their last
// two digits with the one before, so it copies that text. BenchmarkHundredNumbers compares it with strconv.
func appendNumbers[T ~int64](dst []byte, ids []T, sep string) []byte {
	var model []byte // the last ID that strconv wrote, with sep
	var modelHundreds uint64
	for _, id := range ids {
		hundreds, rest := uint64(id)/100, byte(uint64(id)%100)
		if hundreds == modelHundreds && hundreds > 0 {
			dst = append(dst, model...)
			end := len(dst) - len(sep)
			dst[end-2], dst[end-1] = '0'+rest/10, '0'+rest%10
			continue
		}
		start := len(dst)
		dst = strconv.AppendInt(dst, int64(id), 10)
		dst = append(dst, sep...)
		model, modelHundreds = dst[start:], hundreds
	}
	return dst
}
