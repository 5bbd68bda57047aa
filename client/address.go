package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/host"
)

const (
	defaultPort    = "8471"
	maxAddresses   = 1000
	maxHostLen     = 253
	hostCharacters = "abcdefghijklmnopqrstuvwxyz0123456789.-_"

	lookupEvery   = 10 * time.Second
	minLookupGap  = time.Second // however often calls fail
	lookupTimeout = 5 * time.Second
)

// address is a server, or a DNS name that stands for several.
type address struct{ host, port string }

func (a address) String() string { return net.JoinHostPort(a.host, a.port) }

func (a address) isLoopback() bool {
	ip, err := netip.ParseAddr(a.host)
	if err != nil {
		return a.host == "localhost"
	}
	return ip.IsLoopback()
}

func parseAddresses(texts []string) ([]address, error) {
	if len(texts) > maxAddresses {
		return nil, fmt.Errorf("%d server addresses; the limit is %d", len(texts), maxAddresses)
	}
	var addrs []address
	for _, text := range texts {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		addr, err := parseAddress(text)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	if len(addrs) == 0 {
		return nil, errors.New("no server address; give at least one HOST:PORT")
	}
	return addrs, nil
}

func parseAddress(text string) (address, error) {
	if strings.ContainsAny(text, "/@?") { // not quoted: a URL may hold a password
		return address{}, errors.New("a server address is HOST:PORT, not a URL; " +
			"the gRPC port is " + defaultPort + " by default")
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), defaultPort
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return address{}, fmt.Errorf("server address %.300q: the port must be a number from 1 to 65535", text)
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return address{host, port}, nil
	}
	host = strings.ToLower(host)
	if host == "" || len(host) > maxHostLen || strings.Trim(host, hostCharacters) != "" {
		return address{}, fmt.Errorf("server address %.300q is not one HOST:PORT", text)
	}
	return address{host, port}, nil
}

// lookupFunc returns the IP addresses of a host.
type lookupFunc func(ctx context.Context, host string) ([]string, error)

// watch reports a's IP addresses until ctx ends: now and then, to notice
// servers that were added, and sooner when now is notified.
func (a address) watch(ctx context.Context, lookup lookupFunc, now host.Signal, report func(ips []string, err error)) {
	for {
		attempt, cancel := context.WithTimeout(ctx, lookupTimeout)
		ips, err := lookup(attempt, a.host)
		cancel()
		report(ips, err)
		if !host.Sleep(ctx, minLookupGap) {
			return
		}
		if err != nil {
			continue
		}
		select {
		case <-now:
		case <-time.After(lookupEvery - minLookupGap):
		case <-ctx.Done():
			return
		}
	}
}
