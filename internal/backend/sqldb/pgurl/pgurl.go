// Package pgurl opens a postgres:// URL with pgx.
package pgurl

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"maps"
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
	config, connURL, err := configure(u)
	if err != nil {
		return nil, err
	}
	needsTLS := config.TLSConfig != nil &&
		!slices.ContainsFunc(config.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.TLSConfig == nil })
	login := stdlib.OptionBeforeConnect(func(_ context.Context, c *pgx.ConnConfig) error {
		if current := password(); current != "" {
			c.Password = current
		} else if fresh, err := parse(connURL); err == nil { // .pgpass may be rotated too
			c.Password = fresh.Password
		}
		return nil
	})
	return target.Open(newGraceConnector(*config, cancelGrace, login), func(err error) error {
		switch {
		case sqldb.Says(err, "received unexpected message", "unknown message type",
			"invalid body length", " body must have length", " body is invalid"):
			return errors.New("the server does not speak PostgreSQL's protocol; check the URL's scheme and port")
		case needsTLS && sqldb.Says(err, "server refused TLS connection"):
			return err
		}
		return nil
	}), nil
}

// configure also returns the URL that the configuration came from.
func configure(u *storeconf.URL) (*pgx.ConnConfig, string, error) {
	before := len(u.Rest())
	secure, err := u.TLS()
	if err != nil {
		return nil, "", err
	}
	settings := u.Rest()
	if len(settings) < before { // The URL has Firn's own TLS parameters.
		for name := range settings {
			if strings.HasPrefix(name, "ssl") && !strings.HasPrefix(name, "ssl_") {
				return nil, "", errors.New("the URL has both kinds of TLS parameter; " +
					"keep sslmode and its like, or tls and ca_file and their like")
			}
		}
		settings.Set("sslmode", "disable") // secure takes its place below
	}
	connURL, err := pgxURL(u, settings)
	if err != nil {
		return nil, "", err
	}
	config, err := parse(connURL)
	if err != nil {
		return nil, "", err
	}
	if secure != nil {
		config.TLSConfig = forHost(secure, config.Host)
		for _, f := range config.Fallbacks {
			f.TLSConfig = forHost(secure, f.Host)
		}
	}
	if err := applyLibpq(config); err != nil {
		return nil, "", err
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
	return config, connURL, nil
}

// pgxURL returns the URL for pgx to read: u without its password, and with only the settings that are not Firn's.
func pgxURL(u *storeconf.URL, settings url.Values) (string, error) {
	hostaddr := cmp.Or(settings.Get("hostaddr"), os.Getenv("PGHOSTADDR"))
	switch {
	case settings.Has("host"):
	case len(u.Hosts) == 0 && (settings.Has("service") || os.Getenv("PGHOST") != ""):
	case len(u.Hosts) == 0 && hostaddr != "":
		settings.Set("host", hostaddr)
	default:
		// Without a host, pgx would try a local server, which may hold another ID space.
		if _, err := u.Addrs(defaultPort); err != nil {
			return "", err
		}
	}
	if u.User != "" {
		settings.Set("user", u.User)
	}
	if u.Path != "" {
		settings.Set("dbname", u.Path)
	}
	// A URL copied from an application may configure its pgxpool.
	maps.DeleteFunc(settings, func(name string, _ []string) bool { return strings.HasPrefix(name, "pool_") })
	query := strings.ReplaceAll(settings.Encode(), "+", "%20") // To libpq, a plus is no space.
	return "postgres://" + strings.Join(u.Hosts, ",") + "?" + query, nil
}

const defaultPort = 5432

func parse(connURL string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(connURL)
	if quoting, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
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
