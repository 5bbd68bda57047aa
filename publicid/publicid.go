// Package publicid gives a 64-bit ID a reversible public form, such as
// ord_146bazsg62s6y7hngyw502s2yp1, that tells neither when the ID was made nor
// how many there are. Keep the ID in the database and convert at the edge.
//
// A public ID is one AES block over the ID and 64 check bits, under a key
// derived from a secret and the prefix. docs/public-ids.md has the format.
//
// No ID, public or not, is an access token: check who is asking.
package publicid

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"github.com/firnid/firn"
	"github.com/firnid/firn/ulid"
)

var (
	// ErrInvalid is matched by every error for a string that does not decode.
	// Answer all of them alike, as for an ID that does not exist.
	ErrInvalid = errors.New("invalid public ID")
	// ErrPrefix reports the prefix of another type. It also matches [ErrInvalid].
	ErrPrefix = fmt.Errorf("%w: wrong prefix", ErrInvalid)
	// ErrUnknownKey reports a key number that is not loaded. It also matches [ErrInvalid].
	ErrUnknownKey = fmt.Errorf("%w: unknown key", ErrInvalid)

	errNoCodec = errors.New("this publicid.Codec did not come from publicid.New")
)

const (
	alphabet     = "0123456789abcdefghjkmnpqrstvwxyz"
	bodyLen      = 27 // the key number, then the block
	maxPrefixLen = 32
	maxLen       = maxPrefixLen + 1 + bodyLen
)

// block is written as a ULID is, but in lower case.
type block = ulid.ULID

// blocks spares each call an allocation: whatever a cipher.Block is given escapes.
var blocks = sync.Pool{New: func() any { return new(block) }}

// Codec converts the IDs of one type of thing. It is safe for concurrent use.
type Codec struct {
	prefix  string
	current int
	ciphers *[maxKeys]cipher.Block
}

// New returns the codec for a prefix such as "ord": up to 32 of a-z, 0-9 and
// '_', starting with a letter. A final '_' is taken for the separator.
func New(prefix string, keys Keys) (*Codec, error) {
	prefix = strings.TrimSuffix(prefix, "_")
	if !validPrefix(prefix) {
		return nil, fmt.Errorf("prefix %.40q must be 1 to %d of lower-case a-z, 0-9 and inner '_', starting with a letter",
			prefix, maxPrefixLen)
	}
	if len(keys.list) == 0 {
		return nil, fmt.Errorf("%w: there is no key; get them from LoadKeys, KeysFromEnv or ParseKeys", ErrBadKey)
	}
	c := &Codec{prefix: prefix, current: keys.list[0].number, ciphers: new([maxKeys]cipher.Block)}
	for _, key := range keys.list {
		secret := key.secret()
		info := fmt.Sprintf("firn/publicid/v1/%d/%s", key.number, prefix)
		derived, err := hkdf.Key(sha256.New, secret[:], nil, info, 32)
		if err == nil {
			c.ciphers[key.number], err = aes.NewCipher(derived)
		}
		if err != nil {
			return nil, fmt.Errorf("deriving public ID key %d: %w", key.number, err)
		}
	}
	return c, nil
}

func validPrefix(p string) bool {
	return p != "" && len(p) <= maxPrefixLen && p[0] >= 'a' && p[len(p)-1] != '_' &&
		!strings.ContainsFunc(p, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' })
}

// Encode returns the public form of id under the first key. Any ID that is not
// negative will do, such as a counter's or an auto-increment column's.
func (c *Codec) Encode(id firn.ID) (string, error) {
	var buf [maxLen]byte
	text, err := c.Append(buf[:0], id)
	return string(text), err
}

// Append appends what [Codec.Encode] returns to b.
func (c *Codec) Append(b []byte, id firn.ID) ([]byte, error) {
	switch {
	case c == nil || c.ciphers == nil:
		return b, errNoCodec
	case id < 0:
		return b, fmt.Errorf("ID %d is negative, so it has no public form", int64(id))
	}
	scratch := blocks.Get().(*block)
	*scratch = block{}
	binary.BigEndian.PutUint64(scratch[:], uint64(id))
	c.ciphers[c.current].Encrypt(scratch[:], scratch[:])
	sealed := *scratch
	blocks.Put(scratch)

	b = append(append(b, c.prefix...), '_', alphabet[c.current])
	start := len(b)
	b, err := sealed.AppendText(b)
	for i := start; i < len(b); i++ {
		b[i] |= 'a' - 'A' // digits have this bit already
	}
	return b, err
}

// Decode returns the ID behind a public ID made with this prefix and any of the
// keys. Each ID has one spelling for each key, so even a change of case is refused.
func (c *Codec) Decode(s string) (firn.ID, error) {
	if c == nil || c.ciphers == nil {
		return 0, errNoCodec
	}
	prefix, number, sealed, err := split(s)
	switch {
	case err != nil:
		return 0, err
	case prefix != c.prefix:
		return 0, fmt.Errorf("%w: %q does not have the prefix %q", ErrPrefix, s, c.prefix)
	case c.ciphers[number] == nil:
		return 0, fmt.Errorf("%w: %q names key %d, which is not loaded", ErrUnknownKey, s, number)
	}
	scratch := blocks.Get().(*block)
	*scratch = sealed
	c.ciphers[number].Decrypt(scratch[:], scratch[:])
	id, check := binary.BigEndian.Uint64(scratch[:8]), binary.BigEndian.Uint64(scratch[8:])
	blocks.Put(scratch)
	if check != 0 || id > math.MaxInt64 {
		return 0, fmt.Errorf("%w %q: it was changed, or made with another secret", ErrInvalid, s)
	}
	return firn.ID(id), nil
}

// Prefix returns the prefix of a string that has the form of a public ID, to
// choose a codec by. Only [Codec.Decode] tells whether the ID is genuine.
func Prefix(s string) (string, error) {
	prefix, _, _, err := split(s)
	return prefix, err
}

func split(s string) (prefix string, number int, sealed block, err error) {
	cut := len(s) - bodyLen - 1
	if cut < 0 || s[cut] != '_' || !validPrefix(s[:cut]) {
		return "", 0, sealed, fmt.Errorf("%w %.64q: it is not a lower-case prefix, '_' and %d characters",
			ErrInvalid, s, bodyLen)
	}
	body := s[cut+1:]
	// Of the characters in a ULID, only upper-case letters lack this bit.
	lower := byte('a' - 'A')
	for i := range len(body) {
		lower &= body[i]
	}
	number = strings.IndexByte(alphabet, body[0])
	if lower == 0 || number < 0 || sealed.Set(body[1:]) != nil {
		return "", 0, sealed, explain(s, cut+1)
	}
	return s[:cut], number, sealed, nil
}

// explain says what is wrong with the body that starts at s[from].
func explain(s string, from int) error {
	for i, r := range s[from:] {
		if !strings.ContainsRune(alphabet, r) {
			return fmt.Errorf("%w %q: character %d is %q, not one of the lower-case %s",
				ErrInvalid, s, from+i+1, r, alphabet)
		}
	}
	return fmt.Errorf("%w %q: character %d is at most 7 in a public ID", ErrInvalid, s, from+2)
}
