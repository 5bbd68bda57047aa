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
	// If the first two replies race, one sets the identity and the other is held to it.
	c.identities.CompareAndSwap(nil, &[]string{got})
	want := *c.identities.Load()
	if slices.Contains(want, got) {
		return nil
	}
	if c.cfg.Identity != "" {
		return fmt.Errorf("%w: want %s, but %s has %.64q", ErrIdentityMismatch, strings.Join(want, " or "), who, got)
	}
	err := fmt.Errorf("%w: the first was %.64q, but %s has %.64q, so their IDs can collide; "+
		"use the same store and namespace there and on every server at %s, then restart this client",
		ErrIdentityMismatch, want[0], who, got, c.servers)
	c.stopErr.CompareAndSwap(nil, &err)
	return err
}

// checkServerIdentity must pass before any ID of a reply is used.
func (c *Client) checkServerIdentity(got string, forCounter bool) error {
	if err := c.checkIdentity("a server", got); err != nil {
		return err
	}
	// Two regions that share no worker still count from the same numbers.
	first := (*c.identities.Load())[0]
	if forCounter && got != first {
		return fmt.Errorf("%w: counters come only from the first identity, %s, but a server has %s",
			ErrIdentityMismatch, first, got)
	}
	return nil
}
