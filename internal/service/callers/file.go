package callers

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/pace"
	"github.com/firnid/firn/internal/text/human"
)

const (
	// DefaultMaxBlock is as large as a client's blocks grow by default.
	DefaultMaxBlock = 1_000_000
	// DefaultKeysPerDay is a tenth of the keys that a family has by default.
	DefaultKeysPerDay = 1000
	// MostKeys is the largest keys_per_day.
	MostKeys = block.MostKeys
	// MaxRate is the largest ids_per_second.
	MaxRate = 1_000_000_000
)

// Parse reads a callers file. last is the Set in force, or nil.
//
// Even with an error it returns the Set to enforce, so that a mistake neither
// undoes a removal nor shuts out the others: the entries that are valid, and
// for the rest, last's callers with those credentials that the text still has.
func Parse(text string, last *Set) (*Set, error) {
	s := &Set{byName: map[string]*Caller{}, byToken: map[Digest]*Caller{}, byCertificate: map[string]*Caller{}}
	var file struct {
		Callers []json.RawMessage `json:"callers"`
	}
	var faults []error
	if err := yaml.UnmarshalStrict([]byte(text), &file); err != nil {
		file.Callers, faults = nil, append(faults, plain(err))
	} else if file.Callers == nil {
		faults = append(faults, errors.New("there is no list of callers; `firn callers add` starts one, and `callers: []` admits nobody"))
	}
	for i, entry := range file.Callers {
		c := new(Caller)
		decoder := json.NewDecoder(bytes.NewReader(entry))
		decoder.DisallowUnknownFields()
		err := plain(decoder.Decode(c))
		if err == nil {
			err = c.Check()
		}
		if err == nil {
			err = s.add(c, last)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("caller %d (%.63q): %w", i+1, c.Name, err))
		}
	}
	if faults != nil && last != nil {
		s.salvage(last, text)
	}
	return s, errors.Join(faults[:min(len(faults), 10)]...)
}

// plain words a decoder's error for someone who wrote YAML, not JSON or Go.
func plain(err error) error {
	if err == nil {
		return nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := map[string]string{"slice": "a list, as in [a, b]", "string": "text; put it in quotes", "int": "a whole number"}[wrong.Type.Kind().String()]
		return fmt.Errorf("%s must be %s", cmp.Or(wrong.Field, "it"), cmp.Or(want, "made of `key: value` lines"))
	}
	return errors.New(decoderNoise.ReplaceAllString(err.Error(), ""))
}

var (
	decoderNoise   = regexp.MustCompile(`(error (converting YAML to|unmarshaling) JSON|while decoding JSON|json|yaml): `)
	comments       = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	counterPattern = regexp.MustCompile(`^(\*|[a-z0-9_.:-]+\*?)$`)
)

// Check validates c, gives its names their usual spelling, and fills in the defaults.
func (c *Caller) Check() error {
	name, err := record.Name("caller", c.Name)
	if err != nil {
		return err
	}
	c.Name, c.MaxBlock, c.KeysPerDay = name, cmp.Or(c.MaxBlock, DefaultMaxBlock), cmp.Or(c.KeysPerDay, DefaultKeysPerDay)
	switch {
	case len(c.TokenSHA256)+len(c.CertificateNames) == 0:
		return errors.New("it needs token_sha256 or certificate_names")
	case c.IDsPerSecond < 0 || c.IDsPerSecond > MaxRate:
		return fmt.Errorf("ids_per_second is from 1 to %d, not %d", MaxRate, c.IDsPerSecond)
	case c.KeysPerDay < 0 || c.KeysPerDay > MostKeys:
		return fmt.Errorf("keys_per_day is from 1 to %d, not %d", MostKeys, c.KeysPerDay)
	case c.MaxBlock < 0 || c.MaxBlock > block.MaxSize:
		return fmt.Errorf("max_block is from 1 to %d, not %d", block.MaxSize, c.MaxBlock)
	}
	for i, text := range c.TokenSHA256 {
		c.TokenSHA256[i] = strings.ToLower(human.Trim(text))
		if raw, err := hex.DecodeString(c.TokenSHA256[i]); err != nil || len(raw) != len(Digest{}) {
			return fmt.Errorf("token_sha256 number %d is not 64 hexadecimal digits; give the token's SHA-256, never the token", i+1)
		}
	}
	for i, name := range c.CertificateNames {
		if c.CertificateNames[i] = human.Trim(name); c.CertificateNames[i] == "" {
			return errors.New("a certificate name is empty")
		}
	}
	for i := range c.Allow {
		if err := c.Allow[i].check(); err != nil {
			return err
		}
	}
	return nil
}

func (g *Grant) check() (err error) {
	if g.Namespace = human.Trim(g.Namespace); g.Namespace != Every {
		if g.Namespace, err = record.Name("namespace", g.Namespace); err != nil {
			return err
		}
	}
	if len(g.Actions) == 0 {
		return fmt.Errorf("namespace %s has no actions; use issue, read, public or admin", g.Namespace)
	}
	for i, action := range g.Actions {
		g.Actions[i] = Action(strings.ToLower(human.Trim(string(action))))
		if !slices.Contains([]Action{Issue, Read, Public, Admin}, g.Actions[i]) {
			return fmt.Errorf("%.40q is no action; use issue, read, public or admin", action)
		}
	}
	for i, pattern := range g.Counters {
		if g.Counters[i] = strings.ToLower(human.Trim(pattern)); !counterPattern.MatchString(g.Counters[i]) {
			return fmt.Errorf("%.80q is neither a counter's name nor a prefix that ends in *", pattern)
		}
	}
	return nil
}

func digestOf(checked string) Digest {
	raw, _ := hex.DecodeString(checked)
	return Digest(raw)
}

func (s *Set) add(c *Caller, last *Set) error {
	if s.byName[c.Name] != nil {
		return errors.New("an earlier caller has that name")
	}
	for _, token := range c.TokenSHA256 {
		if other := s.byToken[digestOf(token)]; other != nil {
			return fmt.Errorf("it shares a token with %s", other.Name)
		}
	}
	for _, name := range c.CertificateNames {
		if other := s.byCertificate[certificateKey(name)]; other != nil {
			return fmt.Errorf("it shares the certificate name %q with %s", name, other.Name)
		}
	}
	c.rate, c.keys = new(pace.Limiter), new(pace.Limiter)
	// A debt run up at another rate would outlast the operator's remedy.
	if last != nil && last.byName[c.Name] != nil {
		old := last.byName[c.Name]
		if old.IDsPerSecond == c.IDsPerSecond {
			c.rate = old.rate
		}
		if old.KeysPerDay == c.KeysPerDay {
			c.keys = old.keys
		}
	}
	s.All, s.byName[c.Name] = append(s.All, c), c
	for _, token := range c.TokenSHA256 {
		s.byToken[digestOf(token)] = c
	}
	for _, name := range c.CertificateNames {
		s.byCertificate[certificateKey(name)] = c
	}
	return nil
}

func (s *Set) salvage(last *Set, text string) {
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"',[]{}`, r) })
	}
	present := map[string]bool{}
	for _, word := range words(comments.ReplaceAllString(text, "")) {
		present[word] = true
	}
	gone := func(credential string) bool {
		return slices.ContainsFunc(words(credential), func(word string) bool { return !present[word] })
	}
	for _, old := range last.All {
		c := *old
		c.TokenSHA256 = slices.DeleteFunc(slices.Clone(c.TokenSHA256), gone)
		c.CertificateNames = slices.DeleteFunc(slices.Clone(c.CertificateNames), gone)
		if len(c.TokenSHA256)+len(c.CertificateNames) > 0 {
			_ = s.add(&c, last) // a valid entry with its name or credential wins
		}
	}
}
