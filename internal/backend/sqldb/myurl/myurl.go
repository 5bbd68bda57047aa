// Package myurl opens a mysql:// URL with go-sql-driver.
package myurl

import (
	"context"
	"errors"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/backend/storeconf"
)

// Open checks the URL and does not connect.
func Open(raw string) (*sqldb.Pool, error) {
	u, err := storeconf.Parse(raw, "mysql", "mariadb")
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
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return target.Open(connector, hopeless), nil
}

func configure(u *storeconf.URL) (*mysql.Config, error) {
	config := mysql.NewConfig()
	config.User, config.DBName = u.User, u.Path
	config.InterpolateParams = true // one round trip for a statement, not three
	config.Params = map[string]string{"autocommit": "1"}
	config.Logger = &mysql.NopLogger{} // the default writes to standard error
	password, err := u.Password()
	if err != nil {
		return nil, err
	}
	err = config.Apply(mysql.BeforeConnect(func(_ context.Context, c *mysql.Config) error {
		c.Passwd = password()
		return nil
	}))
	if err != nil {
		return nil, err
	}
	if config.TLS, err = u.TLS(); err != nil {
		return nil, err
	}
	// PAM and LDAP accounts send the password as it is, which verified TLS protects.
	config.AllowCleartextPasswords = config.TLS != nil
	if config.Net, config.Addr, err = address(u); err != nil {
		return nil, err
	}
	if u.Path == "" {
		return nil, errors.New("the URL names no database; write mysql://USER@HOST:3306/DATABASE")
	}
	return config, u.Done()
}

func address(u *storeconf.URL) (network, addr string, err error) {
	if socket := u.Take("socket"); socket != "" {
		return "unix", socket, nil
	}
	switch {
	case len(u.Hosts) > 1:
		return "", "", errors.New("a mysql:// URL takes one host, the primary")
	case len(u.Hosts) == 1 && strings.HasPrefix(u.Hosts[0], "tcp("):
		return "", "", errors.New("the URL has tcp(HOST:PORT), as a Go DSN does; write mysql://USER@HOST:PORT/DATABASE")
	}
	addrs, err := u.Addrs(3306)
	if err != nil {
		return "", "", err
	}
	return "tcp", addrs[0], nil
}

func hopeless(err error) error {
	if errors.Is(err, mysql.ErrCleartextPassword) {
		return errors.New("this account sends its password as it is, which needs TLS; add tls=true to the URL")
	}
	for _, known := range []error{mysql.ErrNoTLS, mysql.ErrOldPassword, mysql.ErrUnknownPlugin} {
		if errors.Is(err, known) {
			return err
		}
	}
	return nil
}
