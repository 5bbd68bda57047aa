package client

import "context"

// NewWithLookup is New with a DNS of the test's own.
func NewWithLookup(addrs []string, cfg Config, lookup func(context.Context, string) ([]string, error)) (*Client, error) {
	return newClient(addrs, cfg, lookup, nil)
}
