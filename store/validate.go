package store

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Limits that every store accepts.
const (
	// MaxKeyLen bounds a key, in bytes. A key is one or more segments of
	// a-z, 0-9, '_' and '-', joined by slashes.
	MaxKeyLen = 190
	// MaxValueLen bounds a value, in bytes.
	MaxValueLen = 16 << 10
	// MaxLineageLen bounds the Lineage of a result, in bytes.
	MaxLineageLen = 128
)

// Validate reports a request that no store may accept, as [ErrUnusable].
func (r GetRequest) Validate() error { return validateKey(r.Key) }

// Validate reports a request that no store may accept, as [ErrUnusable].
func (r ListRequest) Validate() error {
	key, ok := strings.CutSuffix(r.Prefix, "/")
	if !ok {
		return fmt.Errorf("%w: prefix %.64q does not end in a slash", ErrUnusable, r.Prefix)
	}
	return validateKey(key)
}

// Validate reports a request that no store may accept, as [ErrUnusable].
func (r SwapRequest) Validate() error {
	switch {
	case len(r.Value) == 0 || len(r.Value) > MaxValueLen:
		return fmt.Errorf("%w: a value has 1 to %d bytes, not %d", ErrUnusable, MaxValueLen, len(r.Value))
	case !utf8.Valid(r.Value) || bytes.IndexByte(r.Value, 0) >= 0:
		return fmt.Errorf("%w: a value must be UTF-8 text without NUL", ErrUnusable)
	case r.TTL < 0:
		return fmt.Errorf("%w: TTL %v is negative", ErrUnusable, r.TTL)
	}
	return validateKey(r.Key)
}

func validateKey(key string) error {
	if len(key) > MaxKeyLen {
		return fmt.Errorf("%w: a key has at most %d bytes, not %d", ErrUnusable, MaxKeyLen, len(key))
	}
	for segment := range strings.SplitSeq(key, "/") {
		if segment == "" || strings.ContainsFunc(segment, outsideAlphabet) {
			return fmt.Errorf("%w: key %q is not segments of a-z, 0-9, '_' and '-' joined by slashes", ErrUnusable, key)
		}
	}
	return nil
}

func outsideAlphabet(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' && r != '-'
}
