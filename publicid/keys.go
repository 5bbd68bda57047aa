package publicid

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/firnid/firn/internal/backend/secretfile"
)

// ErrBadKey is matched by the error for a key that is malformed, weak or
// repeated. No error quotes a secret.
var ErrBadKey = errors.New("bad public ID key")

// maxKeys is how many key numbers one character can carry.
const maxKeys = len(alphabet)

const keygenAdvice = "make one with `firn public keygen`"

type secret [32]byte

type key struct {
	number int
	// secret is a function so that no fmt verb or logger can reach the bytes.
	secret func() secret
}

// Keys is a set of numbered secrets. The first encodes, and all of them decode.
// Printing it shows only the numbers.
type Keys struct{ list []key }

// String lists the key numbers, the encoding one first.
func (k Keys) String() string {
	numbers := make([]int, len(k.list))
	for i, key := range k.list {
		numbers[i] = key.number
	}
	return fmt.Sprint("keys ", numbers)
}

// published holds the secrets of the test vectors in docs/public-ids.md.
var published = []string{
	"e6f55eabe686fae8aef15f2f0599188b6b6f1004daceb4aa65bb9b50e4677ea2",
	"e62593f9a7ddd5a5bb102a2fe7d0c9e742f799d40e49b5a4b8e6677ff2346024",
	"7a0ce946db5bb41303922c8379944ef3321f310cd00a499a9caed101f467c8f2",
}

// RefusePublished returns an error that matches [ErrBadKey] if a secret is one
// of the test vectors', which anyone can read. [ParseKeys] accepts those, so
// that tests can use them.
func (k Keys) RefusePublished() error {
	for _, key := range k.list {
		secret := key.secret()
		if slices.Contains(published, hex.EncodeToString(secret[:])) {
			return fmt.Errorf("%w: key %d is a test key from Firn's manual, so anyone can decode its public IDs; %s",
				ErrBadKey, key.number, keygenAdvice)
		}
	}
	return nil
}

// GenerateKey returns a new key as a line for [ParseKeys]. Its number, from 0
// to 31, must never have been used for another secret.
func GenerateKey(number int) (string, error) {
	if number < 0 || number >= maxKeys {
		return "", fmt.Errorf("%w: a key's number is from 0 to %d, not %d", ErrBadKey, maxKeys-1, number)
	}
	var s secret
	for s.weak() {
		rand.Read(s[:])
	}
	return fmt.Sprintf("%d:%x", number, s), nil
}

// LoadKeys reads a file in the form that [ParseKeys] takes, saved as UTF-8,
// or as UTF-16 with a byte order mark.
func LoadKeys(path string) (Keys, error) {
	if _, err := os.Stat(path); err != nil && looksSecret(path) {
		return Keys{}, fmt.Errorf("%w: a key was given where the name of a key file belongs", ErrBadKey)
	}
	text, err := secretfile.Text(path)
	if err != nil {
		return Keys{}, fmt.Errorf("reading public ID keys: %w", err)
	}
	keys, err := ParseKeys(text)
	if err != nil {
		return Keys{}, fmt.Errorf("%s: %w", path, err)
	}
	return keys, nil
}

// KeysFromEnv reads the named variable, in the form that [ParseKeys] takes.
func KeysFromEnv(name string) (Keys, error) {
	if looksSecret(name) {
		return Keys{}, fmt.Errorf("%w: a key was given where the name of a variable belongs", ErrBadKey)
	}
	keys, err := ParseKeys(os.Getenv(name))
	if err != nil {
		return Keys{}, fmt.Errorf("$%s: %w", name, err)
	}
	return keys, nil
}

// looksSecret spots a key, even a damaged one, given in place of a name that an
// error would quote.
func looksSecret(name string) bool {
	return !strings.ContainsAny(name, `/\`) && slices.ContainsFunc(
		strings.FieldsFunc(name, func(r rune) bool { return !unicode.Is(unicode.ASCII_Hex_Digit, r) }),
		func(digits string) bool { return len(digits) >= 32 })
}

// ParseKeys reads up to 32 keys, separated by newlines or commas. Each is a
// number from 0 to 31, a colon and 64 random hexadecimal digits. A # starts a
// comment.
func ParseKeys(text string) (Keys, error) {
	if len(text) > secretfile.MaxSize {
		return Keys{}, fmt.Errorf("%w: the keys take %d bytes, more than the limit of %d",
			ErrBadKey, len(text), secretfile.MaxSize)
	}
	var keys Keys
	for _, line := range secretfile.Split(text) {
		line, _, _ = strings.Cut(line, "#")
		for field := range strings.SplitSeq(line, ",") {
			if field = strings.TrimSpace(field); field == "" {
				continue
			}
			if err := keys.add(field); err != nil {
				return Keys{}, fmt.Errorf("%w: entry %d %w", ErrBadKey, len(keys.list)+1, err)
			}
		}
	}
	if len(keys.list) == 0 {
		return Keys{}, fmt.Errorf("%w: there is no key; %s", ErrBadKey, keygenAdvice)
	}
	return keys, nil
}

func (k *Keys) add(field string) error {
	// Some readers of environment files keep the quotes.
	numeral, digits, ok := strings.Cut(strings.Trim(field, `"'`), ":")
	number, err := strconv.ParseUint(strings.TrimSpace(numeral), 10, 8)
	if !ok || err != nil || int(number) >= maxKeys {
		return fmt.Errorf("does not start with a number from 0 to %d and a colon, as in 1:SECRET", maxKeys-1)
	}
	raw, err := hex.DecodeString(strings.TrimSpace(digits))
	if err != nil || len(raw) != len(secret{}) {
		return errors.New("does not have a secret of 64 hexadecimal digits; " + keygenAdvice)
	}
	s := secret(raw)
	if s.weak() {
		return errors.New("is weak: its secret is a pattern or text, not random; " + keygenAdvice)
	}
	for _, other := range k.list {
		switch {
		case other.number == int(number):
			return fmt.Errorf("repeats the number %d; give each key its own", number)
		case other.secret() == s:
			return fmt.Errorf("repeats the secret of key %d; %s", other.number, keygenAdvice)
		}
	}
	k.list = append(k.list, key{int(number), func() secret { return s }})
	return nil
}

// weak catches what people type in place of random bytes: repeats, runs and
// text. It takes fewer than one random secret in a billion for one of those.
func (s secret) weak() bool {
	const minDistinct = 17
	values, steps := map[byte]bool{}, map[byte]bool{}
	var union byte
	for i, b := range s {
		values[b] = true
		steps[b-s[(i+1)%len(s)]] = true
		union |= b
	}
	return len(values) < minDistinct || len(steps) < minDistinct || union < 0x80
}
