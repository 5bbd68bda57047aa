package zkstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

const defaultPort = 2181

// Open returns the store at a URL:
//
//	zookeeper://[USER[:PASSWORD]@]HOST[:PORT][,HOST[:PORT]...][/PATH][?NAME=VALUE&...]
//
// A user logs in by digest authentication. The parameters are password_file,
// password_env, tls, ca_file, cert_file, key_file and server_name.
//
// Open connects on first use, so it succeeds while the servers are down.
func Open(ctx context.Context, url string, opts Options) (*Store, error) {
	if err := errs.ContextErr(ctx); err != nil {
		return nil, err
	}
	p, root, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnusable, err)
	}
	if p.logger = opts.Logger; p.logger == nil {
		p.logger = slog.Default()
	}
	if root != "" {
		opts.Root = "/" + root
	}
	if len(opts.ACL) == 0 && p.digest != nil {
		opts.ACL = zk.AuthACL(zk.PermAll)
	}
	return newStore(p, opts)
}

func parseURL(url string) (p *pool, root string, err error) {
	u, err := storeconf.Parse(url, "zookeeper")
	if err != nil {
		return nil, "", err
	}
	p = &pool{open: map[time.Duration]*owned{}, latest: firstTimeout}
	if p.addrs, err = u.Addrs(defaultPort); err != nil {
		return nil, "", err
	}
	password, err := u.Password()
	if err != nil {
		return nil, "", err
	}
	switch {
	case (u.User == "") != (password() == ""):
		return nil, "", errors.New("a ZooKeeper URL needs both a user and a password, or neither")
	case strings.Contains(u.User, ":"):
		return nil, "", errors.New("a ZooKeeper user's name cannot contain ':'")
	case len(u.User)+len(password()) > maxRequestLen/2:
		return nil, "", fmt.Errorf("a ZooKeeper user's name and password have at most %d bytes together", maxRequestLen/2)
	case u.User != "":
		p.digest = func() string { return u.User + ":" + password() }
	}
	if p.tls, err = u.TLS(); err != nil {
		return nil, "", err
	}
	return p, u.Path, u.Done()
}
