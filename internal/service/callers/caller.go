// Package callers reads the file that names the service's callers, and says
// what each may do.
package callers

import (
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Action is a right within a namespace.
type Action string

// The actions. None implies another.
const (
	Issue  Action = "issue"  // take IDs and blocks
	Read   Action = "read"   // status, layout, workers, counters and decoding
	Public Action = "public" // encode and decode public IDs
	Admin  Action = "admin"  // create, raise, retire and revive counters
)

// Every stands for any namespace or counter.
const Every = "*"

// Grant allows actions in one namespace.
type Grant struct {
	Namespace string   `json:"namespace"`
	Actions   []Action `json:"actions"`
	// Counters are names, or prefixes that end in '*'.
	Counters []string `json:"counters,omitempty"`
}

// Caller is one entry of the file. It does not change once it is in a [Set].
type Caller struct {
	Name             string   `json:"name"`
	TokenSHA256      []string `json:"token_sha256,omitempty"`
	CertificateNames []string `json:"certificate_names,omitempty"`
	Allow            []Grant  `json:"allow"`
	// IDsPerSecond is zero if there is no limit.
	IDsPerSecond int `json:"ids_per_second,omitempty"`
	MaxBlock     int `json:"max_block,omitempty"`
	// KeysPerDay limits how many counters of families it starts. Zero is no
	// limit, which a caller from a file never has.
	KeysPerDay int `json:"keys_per_day,omitempty"`

	ids, keys *quota // outlive a reload
}

// May reports whether c has a right in a namespace and, unless counter is
// empty, on that counter. Both names are as keys spell them.
func (c *Caller) May(action Action, namespace, counter string) bool {
	for i := range c.Allow {
		g := &c.Allow[i]
		if g.Namespace != namespace && g.Namespace != Every {
			continue
		}
		if slices.Contains(g.Actions, action) && (counter == "" || g.covers(counter)) {
			return true
		}
	}
	return false
}

func (g *Grant) covers(counter string) bool {
	for _, pattern := range g.Counters {
		prefix, isPrefix := strings.CutSuffix(pattern, Every)
		if pattern == counter || isPrefix && strings.HasPrefix(counter, prefix) {
			return true
		}
	}
	return false
}

// Spend counts n IDs against c's rate, or returns how long to wait. A second's
// worth can be saved up.
func (c *Caller) Spend(n int) (wait time.Duration) {
	if c.ids == nil {
		return 0
	}
	return c.ids.spend(time.Now(), n)
}

// Refund undoes Spend, for IDs that could not be made.
func (c *Caller) Refund(n int) {
	if c.ids != nil {
		c.ids.refund(time.Now(), n)
	}
}

// SpendKey counts the start of a family's counter, or returns how long to
// wait. A day's worth can be saved up.
func (c *Caller) SpendKey() (wait time.Duration) {
	if c.keys == nil {
		return 0
	}
	return c.keys.spend(time.Now(), 1)
}

// RefundKey undoes SpendKey.
func (c *Caller) RefundKey() {
	if c.keys != nil {
		c.keys.refund(time.Now(), 1)
	}
}

// Digest is a token's SHA-256. Tokens are looked up by it, so the time that a
// lookup takes reveals none.
type Digest = [sha256.Size]byte

// Set is the callers of one file.
type Set struct {
	// All is in the file's order.
	All []*Caller

	byName        map[string]*Caller
	byToken       map[Digest]*Caller
	byCertificate map[string]*Caller
}

// ByName returns a caller, or nil.
func (s *Set) ByName(name string) *Caller { return s.byName[name] }

// ByToken returns a token's caller, or nil.
func (s *Set) ByToken(token Digest) *Caller { return s.byToken[token] }

// ByCertificate returns the caller of a verified certificate, or nil. It tries
// the URIs, the DNS names, the e-mail addresses and then the common name.
func (s *Set) ByCertificate(cert *x509.Certificate) *Caller {
	var names []string
	for _, uri := range cert.URIs {
		names = append(names, uri.String())
	}
	for _, name := range slices.Concat(names, cert.DNSNames, cert.EmailAddresses, []string{cert.Subject.CommonName}) {
		if c := s.byCertificate[certificateKey(name)]; c != nil {
			return c
		}
	}
	return nil
}

// certificateKey folds case, except in a URI, whose path tells case apart.
func certificateKey(name string) string {
	if strings.Contains(name, ":") {
		return name
	}
	return strings.ToLower(name)
}

// Summary says in one line what c may do. It holds no digest.
func (c *Caller) Summary() string {
	var parts []string
	for _, g := range c.Allow {
		part := fmt.Sprintf("%v in %s", g.Actions, g.Namespace)
		if len(g.Counters) > 0 {
			part += fmt.Sprintf(" with counters %v", g.Counters)
		}
		parts = append(parts, part)
	}
	if parts == nil {
		parts = append(parts, "no rights")
	}
	if c.IDsPerSecond > 0 {
		parts = append(parts, fmt.Sprintf("%d IDs a second", c.IDsPerSecond))
	}
	parts = append(parts, fmt.Sprintf("blocks up to %d", c.MaxBlock))
	if c.KeysPerDay != DefaultKeysPerDay {
		parts = append(parts, fmt.Sprintf("%d new keys a day", c.KeysPerDay))
	}
	if len(c.CertificateNames) > 0 {
		parts = append(parts, fmt.Sprintf("certificates %v", c.CertificateNames))
	}
	return strings.Join(parts, "; ")
}
