// Package pgurl opens a postgres:// URL with pgx.
package pgurl

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/backend/storeconf"
)

// Open checks the URL and does not connect.
func Open(raw string) (*sqldb.Pool, error) {
	u, err := storeconf.Parse(raw, "postgres", "postgresql")
	if err != nil {
		return nil, err
	}
	target, err := sqldb.NewTarget(u)
	if err != nil {
		return nil, err
	}
	password, err := u.Password()
	if err != nil {
		return nil, err
	}
	config, settings, err := configure(u)
	if err != nil {
		return nil, err
	}
	needsTLS := config.TLSConfig != nil &&
		!slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil })
	login := stdlib.OptionBeforeConnect(func(_ context.Context, c *pgx.ConnConfig) error {
		if current := password(); current != "" {
			c.Password = current
		} else if fresh, err := parse(settings); err == nil { // .pgpass may be rotated too
			c.Password = fresh.Password
		}
		return nil
	})
	return target.Open(newGraceConnector(*config, cancelGrace, login), func(err error) error {
		switch {
		case sqldb.Says(err, "received unexpected message", "unknown message type", "invalid body length", " body must have length", " body is invalid"):
			return errors.New("the server does not speak PostgreSQL's protocol; check the URL's scheme and port")
		case needsTLS && sqldb.Says(err, "server refused TLS connection"):
			return err
		}
		return nil
	}), nil
}

// configure also returns the libpq settings that the configuration came from.
func configure(u *storeconf.URL) (*pgx.ConnConfig, url.Values, error) {
	before := len(u.Rest())
	secure, err := u.TLS()
	if err != nil {
		return nil, nil, err
	}
	settings := u.Rest()
	if len(settings) < before { // The URL has Firn's own TLS parameters.
		for name := range settings {
			if strings.HasPrefix(name, "ssl") && !strings.HasPrefix(name, "ssl_") {
				return nil, nil, errors.New("the URL has both kinds of TLS parameter; keep sslmode and its like, or tls and ca_file and their like")
			}
		}
		settings.Set("sslmode", "disable") // secure takes its place below
	}
	if err := addAddress(settings, u); err != nil {
		return nil, nil, err
	}
	config, err := parse(settings)
	if err != nil {
		return nil, nil, err
	}
	if secure != nil {
		config.TLSConfig = forHost(secure, config.Host)
		for _, f := range config.Fallbacks {
			f.TLSConfig = forHost(secure, f.Host)
		}
	}
	if err := applyLibpq(config); err != nil {
		return nil, nil, err
	}
	// A named prepared statement would not survive a pooler in transaction mode. See preparingConn.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.Tracer, config.OnNotice = standbyWatch{}, standbyWatch{}.notice
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "firn"
	}
	if len(u.Hosts) > 1 && config.ValidateConnect == nil {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	return config, settings, nil
}

func addAddress(settings url.Values, u *storeconf.URL) error {
	if u.User != "" {
		settings.Set("user", u.User)
	}
	if u.Path != "" {
		settings.Set("dbname", u.Path)
	}
	if settings.Has("host") || len(u.Hosts) == 0 && (settings.Has("service") || os.Getenv("PGHOST") != "") {
		return nil
	}
	if addrs := cmp.Or(settings.Get("hostaddr"), os.Getenv("PGHOSTADDR")); len(u.Hosts) == 0 && addrs != "" {
		settings.Set("host", addrs)
		return nil
	}
	addrs, err := u.Addrs(5432)
	if err != nil {
		return err
	}
	hosts, ports := make([]string, len(addrs)), make([]string, len(addrs))
	for i, addr := range addrs {
		if hosts[i], ports[i], err = net.SplitHostPort(addr); err != nil {
			return err
		}
	}
	settings.Set("host", strings.Join(hosts, ","))
	// As in libpq, PGPORT or a service may give the port of a lone host.
	portless := len(u.Hosts) == 1 && strings.Trim(u.Hosts[0], "[]") == hosts[0]
	if !settings.Has("port") && !portless {
		settings.Set("port", strings.Join(ports, ","))
	}
	return nil
}

func parse(settings url.Values) (*pgx.ConnConfig, error) {
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	var text strings.Builder
	for name := range settings {
		// A URL copied from an application may configure its pgxpool.
		if !strings.HasPrefix(name, "pool_") {
			fmt.Fprintf(&text, "%s='%s' ", name, quote.Replace(settings.Get(name)))
		}
	}
	config, err := pgx.ParseConfig(text.String())
	var quoting *pgconn.ParseConfigError
	if errors.As(err, &quoting) {
		quoting.ConnString = "the URL" // pgx would quote every setting, sslpassword too
	}
	return config, err
}

func forHost(config *tls.Config, host string) *tls.Config {
	config = config.Clone()
	if config.ServerName == "" {
		config.ServerName = host
	}
	return config
}
