package pgurl

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// leftovers are the settings that pgx does not know, and would send to the server.
type leftovers map[string]string

// take removes a setting, which may also come from an environment variable.
func (l leftovers) take(name, variable string) string {
	defer delete(l, name)
	return cmp.Or(l[name], os.Getenv(variable))
}

// tuning lists the parameters of libpq that pgx lacks and that are safe to ignore. Go keeps connections alive by
// itself, each call has a deadline, and only the primary will do, so the order of hosts is of no account.
var tuning = []string{
	"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
	"load_balance_hosts", "fallback_application_name", "sslcompression", "gsslib", "gssdelegation",
}

// applyLibpq deals with the parameters of libpq that pgx lacks. Those that choose the server or protect the
// connection are carried out or refused, never ignored: another server would be another ID space.
func applyLibpq(config *pgx.ConnConfig) error {
	l := leftovers(config.RuntimeParams)
	for _, name := range tuning {
		delete(l, name)
	}
	mode := l.take("gssencmode", "PGGSSENCMODE")
	if mode != "" && mode != "disable" && mode != "prefer" {
		return errors.New("gssencmode must be disable or prefer, since Firn has no GSSAPI encryption; " +
			"use sslmode=verify-full")
	}
	if l.take("requirepeer", "") != "" || l.take("sslcrldir", "") != "" {
		return errors.New("requirepeer and sslcrldir are not supported; " +
			"remove them, and name one file of revocations with sslcrl")
	}
	return errors.Join(l.hostaddr(config), l.tls(config))
}

// hostaddr replaces the lookup of each host, whose name is still verified.
func (l leftovers) hostaddr(config *pgx.ConnConfig) error {
	text := l.take("hostaddr", "PGHOSTADDR")
	if text == "" {
		return nil
	}
	// pgx lists a host twice if it may be tried with TLS and without.
	type place struct {
		host string
		port uint16
	}
	places := []place{{config.Host, config.Port}}
	for _, f := range config.Fallbacks {
		places = append(places, place{f.Host, f.Port})
	}
	places = slices.Compact(places)
	addrs := strings.Split(text, ",")
	if len(addrs) != len(places) || strings.HasPrefix(config.Host, "/") {
		return fmt.Errorf("hostaddr has %d addresses, and needs one for each host name", len(addrs))
	}
	known, lookup := map[string][]string{}, config.LookupFunc
	for i, addr := range addrs {
		addr = strings.TrimSpace(addr)
		if net.ParseIP(addr) != nil {
			known[places[i].host] = append(known[places[i].host], addr)
		} else if addr != "" {
			return fmt.Errorf("entry %d of hostaddr is not an IP address", i+1)
		}
	}
	config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		if addrs := known[host]; addrs != nil {
			return addrs, nil
		}
		return lookup(ctx, host)
	}
	return nil
}

var tlsVersions = map[string]uint16{
	"":      0,
	"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

func (l leftovers) tls(config *pgx.ConnConfig) error {
	lowest, lowestOK := tlsVersions[strings.ToLower(l.take("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"))]
	highest, highestOK := tlsVersions[strings.ToLower(l.take("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"))]
	if !lowestOK || !highestOK || highest != 0 && highest < max(lowest, tls.VersionTLS12) {
		return errors.New("ssl_min_protocol_version and ssl_max_protocol_version must allow TLSv1.2 or TLSv1.3")
	}
	crl := l.take("sslcrl", "PGSSLCRL")
	if crl != "" {
		if _, err := readRevocations(crl); err != nil {
			return err
		}
	}
	configs := []*tls.Config{config.TLSConfig}
	for _, f := range config.Fallbacks {
		configs = append(configs, f.TLSConfig)
	}
	for _, c := range configs {
		if c == nil {
			continue
		}
		c.MinVersion, c.MaxVersion = max(lowest, tls.VersionTLS12), highest
		if crl != "" {
			c.VerifyConnection = func(state tls.ConnectionState) error { return checkRevocations(crl, state) }
		}
	}
	return nil
}
