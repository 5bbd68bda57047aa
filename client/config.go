package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/text/human"
)

// Config tunes a [Client]. The zero Config suits most callers.
type Config struct {
	// Token is the bearer token, if the servers ask for one. It needs TLS,
	// unless every server is on loopback.
	Token string

	// AllowPlaintextTokens sends the Token without TLS to any server. Set it
	// only where something else encrypts the connections: a service mesh, or
	// credentials given to [NewWithOptions].
	AllowPlaintextTokens bool

	// TLS secures the connections; nil means plain text. A server's
	// certificate must match TLS.ServerName, or else the host in its address.
	TLS *tls.Config

	// Namespace names one of the servers' namespaces. The default is their own.
	Namespace string

	// Identity is the namespace identity that the servers must have. The
	// client then passes over any server that has another. If Identity is
	// empty, the first reply sets it, and a reply with another identity stops
	// the client for good, because it cannot know which of the two is right.
	//
	// To fail over between regions, list up to 64 identities with commas. You
	// vouch that they share a layout and no worker. Nothing keeps their
	// counters apart, so counters come from the first identity alone.
	Identity string

	// BatchSize is how many IDs Next fetches at a time while demand is low.
	// By default it starts with 16, and follows demand down to 2.
	BatchSize int

	// MaxBatchSize is the most IDs that one call to a server asks for, up to
	// 100,000. The default is 10,000, or BatchSize if that is larger. The
	// client adapts to a server that allows fewer.
	MaxBatchSize int

	// MaxAge is how long Next keeps an ID before dropping it, which bounds
	// how far IDs stray from time order. The default is one second.
	MaxAge time.Duration

	// Timeout bounds the fetching of one batch or block, retries included, and
	// so a call of Next. The default is five seconds.
	Timeout time.Duration
}

const (
	defaultMaxBatchSize = 10_000
	largestBatchSize    = 100_000 // as UUIDs, just under gRPC's 4 MiB
	defaultMaxAge       = time.Second
	defaultTimeout      = 5 * time.Second
	maxTokenLen         = 4096
)

// resolved checks c and fills in the defaults.
func (c Config) resolved() (Config, error) {
	switch {
	case c.BatchSize < 0 || c.BatchSize > largestBatchSize:
		return c, fmt.Errorf("BatchSize is %d; use 1 to %d", c.BatchSize, largestBatchSize)
	case c.MaxBatchSize < 0 || c.MaxBatchSize > largestBatchSize:
		return c, fmt.Errorf("MaxBatchSize is %d; use 1 to %d", c.MaxBatchSize, largestBatchSize)
	case c.MaxBatchSize > 0 && c.BatchSize > c.MaxBatchSize:
		return c, fmt.Errorf("BatchSize (%d) is above MaxBatchSize (%d)", c.BatchSize, c.MaxBatchSize)
	case c.MaxAge < 0:
		return c, fmt.Errorf("MaxAge is %v; it cannot be negative", c.MaxAge)
	case c.Timeout < 0:
		return c, fmt.Errorf("the Timeout is %v; it cannot be negative", c.Timeout)
	}
	c.Token = human.Trim(c.Token)
	if len(c.Token) > maxTokenLen {
		return c, fmt.Errorf("the token has %d bytes; the limit is %d", len(c.Token), maxTokenLen)
	}
	if strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return c, errors.New("the token must be one word of printable ASCII characters")
	}
	c.Namespace = human.Trim(c.Namespace)
	if c.Namespace != "" {
		name, err := record.NamespaceName(c.Namespace)
		if err != nil {
			return c, err
		}
		c.Namespace = name
	}
	c.Identity = strings.ToLower(human.Trim(c.Identity))
	c.MaxBatchSize = cmp.Or(c.MaxBatchSize, max(defaultMaxBatchSize, c.BatchSize))
	c.MaxAge = cmp.Or(c.MaxAge, defaultMaxAge)
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	return c, nil
}

// checkTokenIsProtected refuses to let the token cross a network in the clear.
func (c Config) checkTokenIsProtected(addrs []address) error {
	if c.Token == "" || c.TLS != nil || c.AllowPlaintextTokens {
		return nil
	}
	for _, addr := range addrs {
		if !addr.isLoopback() {
			return fmt.Errorf("%w to %s; set TLS, or AllowPlaintextTokens if a service mesh encrypts the connection",
				ErrPlaintextToken, addr)
		}
	}
	return nil
}
