package client

import "context"

// NewWithLookup is New with a DNS of the test's own.
func NewWithLookup(addrs []string, cfg Config, lookup func(context.Context, string) ([]string, error)) (*Client, error) {
	cfg, err := cfg.resolved()
	if err != nil {
		return nil, err
	}
	parsed, err := parseAddresses(addrs)
	if err != nil {
		return nil, err
	}
	return newClient(listResolver{parsed, lookup}, cfg)
}
