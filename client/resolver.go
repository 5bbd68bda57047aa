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
	"sync"
	"time"

	"google.golang.org/grpc/resolver"

	"github.com/firnid/firn/internal/core/host"
)

const (
	defaultPort  = "8471"
	maxAddresses = 1000
	maxHostLen   = 253

	lookupEvery   = 10 * time.Second
	lookupAtMost  = time.Second // however often gRPC asks
	lookupTimeout = 5 * time.Second
)

// address is a server, or a DNS name that stands for several.
type address struct{ host, port string }

func (a address) String() string { return net.JoinHostPort(a.host, a.port) }

func parseAddresses(texts []string) ([]address, error) {
	if len(texts) > maxAddresses {
		return nil, fmt.Errorf("%d server addresses; the limit is %d", len(texts), maxAddresses)
	}
	var addrs []address
	for _, text := range texts {
		if text = strings.TrimSpace(text); text == "" {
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
		return address{}, fmt.Errorf("a server address is HOST:PORT, not a URL; the gRPC port is %s by default", defaultPort)
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), defaultPort
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return address{}, fmt.Errorf("server address %.300q: the port must be a number from 1 to 65535", text)
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return address{host, port}, nil
	}
	host = strings.ToLower(host)
	if host == "" || len(host) > maxHostLen || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
		return address{}, fmt.Errorf("server address %.300q is not one HOST:PORT", text)
	}
	return address{host, port}, nil
}

// listResolver gives gRPC every IP address of every name in a list. gRPC's
// own DNS resolver takes one name, and looks again only after a failure, so
// it would never notice servers that were added.
type listResolver struct {
	addrs  []address
	lookup func(ctx context.Context, host string) ([]string, error)
}

func (listResolver) Scheme() string { return "firn" }

func (l listResolver) Build(_ resolver.Target, conn resolver.ClientConn, _ resolver.BuildOptions) (resolver.Resolver, error) {
	ctx, cancel := context.WithCancel(context.Background())
	w := &watch{
		listResolver: l, conn: conn, cancel: cancel,
		ips: make([][]string, len(l.addrs)), errs: make([]error, len(l.addrs)),
	}
	// Each name has its own loop, so that a slow one delays no other.
	for i := range l.addrs {
		again := make(chan struct{}, 1)
		w.again = append(w.again, again)
		go w.follow(ctx, i, again)
	}
	return w, nil
}

// watch is a listResolver at work for one gRPC channel.
type watch struct {
	listResolver
	conn   resolver.ClientConn
	cancel context.CancelFunc
	again  []chan struct{}

	mu   sync.Mutex
	ips  [][]string // for each address, its last good answer
	errs []error
}

func (w *watch) Close() { w.cancel() }

func (w *watch) ResolveNow(resolver.ResolveNowOptions) {
	for _, again := range w.again {
		select {
		case again <- struct{}{}:
		default:
		}
	}
}

func (w *watch) follow(ctx context.Context, i int, again <-chan struct{}) {
	for {
		attempt, cancel := context.WithTimeout(ctx, lookupTimeout)
		ips, err := w.lookup(attempt, w.addrs[i].host)
		cancel()
		if ctx.Err() != nil {
			return
		}
		w.report(i, ips, err)
		if !host.Sleep(ctx, lookupAtMost) {
			return
		}
		if err != nil {
			continue
		}
		select {
		case <-again:
		case <-time.After(lookupEvery - lookupAtMost):
		case <-ctx.Done():
			return
		}
	}
}

// report keeps the last good answer through a failed lookup: a DNS outage
// must not take working servers away.
func (w *watch) report(i int, ips []string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.errs[i] = err
	if err == nil {
		slices.Sort(ips)
		if slices.Equal(ips, w.ips[i]) {
			return
		}
		w.ips[i] = ips
	}
	var state resolver.State
	for j, addr := range w.addrs {
		for _, ip := range w.ips[j] {
			server := resolver.Address{Addr: net.JoinHostPort(ip, addr.port), ServerName: addr.String()}
			state.Endpoints = append(state.Endpoints, resolver.Endpoint{Addresses: []resolver.Address{server}})
		}
	}
	switch {
	case len(state.Endpoints) == 0:
		w.conn.ReportError(errors.Join(w.errs...))
	case err == nil:
		_ = w.conn.UpdateState(state) // fails only for an empty list
	}
}
