// Package pgurl opens a postgres:// URL with pgx.
package pgurl

import (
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
	config, err := configure(u)
	if err != nil {
		return nil, err
	}
	needsTLS := config.TLSConfig != nil &&
		!slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil })
	return target.Open(newGraceConnector(*config, cancelGrace), func(err error) error {
		switch {
		case sqldb.Says(err, "received unexpected message", "unknown message type", "invalid body length", " body must have length", " body is invalid"):
			return errors.New("the server does not speak PostgreSQL's protocol; check the URL's scheme and port")
		case needsTLS && sqldb.Says(err, "server refused TLS connection"):
			return err
		}
		return nil
	}), nil
}

func configure(u *storeconf.URL) (*pgx.ConnConfig, error) {
	password, err := u.Password()
	if err != nil {
		return nil, err
	}
	before := len(u.Rest())
	secure, err := u.TLS()
	if err != nil {
		return nil, err
	}
	settings := u.Rest()
	if len(settings) < before { // The URL has Firn's own TLS parameters.
		for name := range settings {
			if strings.HasPrefix(name, "ssl") {
				return nil, errors.New("the URL has both kinds of TLS parameter; keep sslmode and its like, or tls and ca_file and their like")
			}
		}
		settings.Set("sslmode", "disable") // secure takes its place below
	}
	if err := addAddress(settings, u); err != nil {
		return nil, err
	}
	config, err := parse(settings)
	if err != nil {
		return nil, err
	}
	if password != "" {
		config.Password = password
	}
	if secure != nil {
		config.TLSConfig = forHost(secure, config.Host)
		for _, f := range config.Fallbacks {
			f.TLSConfig = forHost(secure, f.Host)
		}
	}
	// A named prepared statement would not survive a pooler in transaction mode.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.Tracer, config.OnNotice = standbyWatch{}, standbyWatch{}.notice
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "firn"
	}
	if len(u.Hosts) > 1 && config.ValidateConnect == nil {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	return config, nil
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
