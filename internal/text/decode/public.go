package decode

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"github.com/firnid/firn"
	"github.com/firnid/firn/publicid"
)

// ErrNeedsKeys is matched by [Parse]'s error for what may be a public ID.
var ErrNeedsKeys = errors.New("looks like a public ID, which takes its keys: give --key-file")

// nearlyPublic also matches a public ID with a typing error, so that the codec can say what is wrong with it.
var nearlyPublic = regexp.MustCompile(`^[a-zA-Z]\w*_[\w-]{24,32}$`)

func looksPublic(text []byte) bool { return bytes.IndexByte(text, '_') > 0 && nearlyPublic.Match(text) }

// AsPublic returns text in the spelling of public IDs, and reports whether it has their form. A codec takes only lower
// case, so that an API has one spelling for each ID, but a customer who writes to support may type capitals.
func AsPublic(text []byte) (public string, ok bool) {
	public = strings.ToLower(string(Clean(text)))
	_, err := publicid.Prefix(public)
	return public, err == nil
}

// maxCodecs bounds the memory that a list with ever new prefixes can take.
const maxCodecs = 256

// Keyring decodes public IDs of any prefix. It is not safe for concurrent use.
type Keyring struct {
	keys   publicid.Keys
	codecs map[string]*publicid.Codec
}

// NewKeyring returns a Keyring that holds keys.
func NewKeyring(keys publicid.Keys) *Keyring {
	return &Keyring{keys, map[string]*publicid.Codec{}}
}

// Decode returns the ID behind a public ID, by the codec of its own prefix.
func (k *Keyring) Decode(public string) (firn.ID, error) {
	prefix, err := publicid.Prefix(public)
	if err != nil {
		return 0, err
	}
	codec := k.codecs[prefix]
	if codec == nil {
		codec, err = publicid.New(prefix, k.keys)
		if err != nil {
			return 0, err
		}
		if len(k.codecs) == maxCodecs {
			clear(k.codecs)
		}
		k.codecs[prefix] = codec
	}
	return codec.Decode(public)
}
