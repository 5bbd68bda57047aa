package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const maxIdentities = 64

// parseIdentities reads Config.Identity. It returns nil for an empty one.
func parseIdentities(text string) ([]string, error) {
	if text == "" {
		return nil, nil
	}
	list := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(list) < 1 || len(list) > maxIdentities {
		return nil, fmt.Errorf("the Identity lists %d identities; give 1 to %d", len(list), maxIdentities)
	}
	return list, nil
}

// checkIdentity must pass before any 64-bit ID from who is used.
func (c *Client) checkIdentity(who, got string) error {
	if got == "" {
		return errors.New("the reply names no namespace identity; is this a Firn server?")
	}
	c.identities.CompareAndSwap(nil, &[]string{got})
	want := *c.identities.Load()
	switch {
	case slices.Contains(want, got):
		return nil
	case c.cfg.Identity != "":
		return fmt.Errorf("%w: want %s, but %s has %.64q", ErrIdentityMismatch, strings.Join(want, " or "), who, got)
	}
	err := fmt.Errorf("%w: the first was %.64q, but %s has %.64q, so their IDs can collide; use the same store and namespace there and on every server at %s, then restart this client",
		ErrIdentityMismatch, want[0], who, got, c.servers)
	c.stop.CompareAndSwap(nil, &err)
	return err
}

// origin is a reply with 64-bit IDs.
type origin interface {
	GetNamespace() string
	GetNamespaceIdentity() string
}

// checkOrigin must pass before any ID of a reply is used.
func (c *Client) checkOrigin(reply origin, ofCounter bool) error {
	// Without an echo, only a given identity can vouch for the namespace.
	if want := c.cfg.Namespace; want != "" && reply.GetNamespace() != want && c.cfg.Identity == "" {
		return fmt.Errorf("%w: a server ignored the namespace %q, as those of the first release do; upgrade it, or set Identity", ErrIdentityMismatch, want)
	}
	got := reply.GetNamespaceIdentity()
	if err := c.checkIdentity("a server", got); err != nil {
		return err
	}
	// Two namespaces that share no worker still count from the same numbers.
	if first := (*c.identities.Load())[0]; ofCounter && got != first {
		return fmt.Errorf("%w: counters come only from the first identity, %s, but a server has %s", ErrIdentityMismatch, first, got)
	}
	return nil
}
