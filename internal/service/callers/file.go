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
	"time"
	"unicode"

	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/text/human"
)

const (
	// DefaultMaxBlock is as large as a client's blocks grow by default.
	DefaultMaxBlock = 1_000_000
	// DefaultKeysPerDay lets 10,000 merchants begin a new year on one morning, in two families.
	// It is a fifth of the keys that a family has by default.
	DefaultKeysPerDay = 20_000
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
	var faults []error
	entries, err := splitEntries(text)
	if err != nil {
		faults = append(faults, err)
	}
	for i, entry := range entries {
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

var (
	comments       = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	counterPattern = regexp.MustCompile(`^(\*|[a-z0-9_.:/@{}-]+\*?)$`)
)

// Check validates c, gives its names their usual spelling, and fills in the defaults.
func (c *Caller) Check() error {
	name, err := record.Name("caller", c.Name)
	if err != nil {
		return err
	}
	c.Name = name
	c.MaxBlock = cmp.Or(c.MaxBlock, DefaultMaxBlock)
	c.KeysPerDay = cmp.Or(c.KeysPerDay, DefaultKeysPerDay)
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
			return fmt.Errorf("token_sha256 number %d is not 64 hexadecimal digits; "+
				"give the token's SHA-256, never the token", i+1)
		}
	}
	for i, name := range c.CertificateNames {
		c.CertificateNames[i] = human.Trim(name)
		if c.CertificateNames[i] == "" {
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
	g.Namespace = human.Trim(g.Namespace)
	if g.Namespace != Every {
		g.Namespace, err = record.Name("namespace", g.Namespace)
		if err != nil {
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
		g.Counters[i] = strings.ToLower(human.Trim(pattern))
		if !counterPattern.MatchString(g.Counters[i]) {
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
	c.ids = newQuota(c.IDsPerSecond, time.Second)
	c.keys = newQuota(c.KeysPerDay, 24*time.Hour)
	// A reload keeps what a caller has spent, unless its rate has changed: a debt
	// run up at the old rate would outlast the operator's remedy.
	if last != nil && last.byName[c.Name] != nil {
		old := last.byName[c.Name]
		if old.IDsPerSecond == c.IDsPerSecond {
			c.ids = old.ids
		}
		if old.KeysPerDay == c.KeysPerDay {
			c.keys = old.keys
		}
	}
	s.All = append(s.All, c)
	s.byName[c.Name] = c
	for _, token := range c.TokenSHA256 {
		s.byToken[digestOf(token)] = c
	}
	for _, name := range c.CertificateNames {
		s.byCertificate[certificateKey(name)] = c
	}
	return nil
}

// salvage keeps those of last's callers whose credentials still stand somewhere in a faulty text.
func (s *Set) salvage(last *Set, text string) {
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
			return unicode.IsSpace(r) || strings.ContainsRune(`"',[]{}`, r)
		})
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
