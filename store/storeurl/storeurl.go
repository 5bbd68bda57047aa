// Package storeurl opens any of Firn's stores by URL.
//
//	local:DIR                  one file on this host; "local:" is the default directory
//	etcd://HOSTS[/PREFIX]
//	zookeeper://HOSTS[/PATH]
//	postgres://USER@HOST/DB    also postgresql://
//	mysql://USER@HOST/DB       also mariadb://
//	kubernetes://NAMESPACE
//	s3://BUCKET[/PREFIX]
//
// A password goes after the user, or in a file or a variable that the
// parameter password_file or password_env names. Each back end's Open lists
// its other parameters.
//
// This package links every driver. A program that needs one back end can
// import that alone.
package storeurl

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/etcdstore"
	"github.com/firnid/firn/store/kubestore"
	"github.com/firnid/firn/store/localstore"
	"github.com/firnid/firn/store/s3store"
	"github.com/firnid/firn/store/sqlstore/mysql"
	"github.com/firnid/firn/store/sqlstore/postgres"
	"github.com/firnid/firn/store/zkstore"
)

// ErrBadURL matches an error in a URL or in a file that it names. Such an
// error also matches [store.ErrUnusable].
var ErrBadURL = errors.New("bad store URL")

const forms = "local:DIR, etcd://HOSTS, zookeeper://HOSTS, postgres://USER@HOST/DB, " +
	"mysql://USER@HOST/DB, kubernetes://NAMESPACE or s3://BUCKET/PREFIX"

// Option adjusts [Open].
type Option func(*options)

type options struct{ logger *slog.Logger }

// WithLogger sends the store's warnings to l instead of [slog.Default].
func WithLogger(l *slog.Logger) Option { return func(o *options) { o.logger = l } }

// Open returns the store at a URL; the caller closes it. Open makes no
// connection and creates nothing, so it succeeds while the server is down.
// No error quotes a password.
func Open(ctx context.Context, url string, opts ...Option) (store.Store, error) {
	var o options
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	st, err := open(ctx, url, o.logger)
	if err == nil {
		return st, nil
	}
	if ctxErr := errs.ContextErr(ctx); ctxErr != nil {
		return nil, ctxErr
	}
	return nil, badURL{err}
}

// Redact returns url without its password and parameters, for a log. It is
// safe on a wrong URL too.
func Redact(url string) string { return storeconf.Redact(url) }

func open(ctx context.Context, url string, logger *slog.Logger) (store.Store, error) {
	if err := errs.ContextErr(ctx); err != nil {
		return nil, err
	}
	scheme, rest, err := storeconf.Scheme(url)
	if err != nil {
		return nil, fmt.Errorf("%w; write %s", err, forms)
	}
	switch scheme {
	case "local":
		return openLocal(rest)
	case "etcd":
		return etcdstore.Open(ctx, url, etcdstore.Options{Logger: logger})
	case "zookeeper":
		return zkstore.Open(ctx, url, zkstore.Options{Logger: logger})
	case "postgres", "postgresql":
		return postgres.Open(ctx, url, postgres.Options{Logger: logger})
	case "mysql", "mariadb":
		return mysql.Open(ctx, url, mysql.Options{Logger: logger})
	case "kubernetes":
		return kubestore.Open(ctx, url, kubestore.Options{Logger: logger})
	case "s3":
		return s3store.Open(ctx, url)
	case "http", "https", "etcds":
		return nil, fmt.Errorf("store URL has the scheme %q; for etcd write etcd://HOST:PORT, with ?tls=true for TLS, "+
			"and for a bucket s3://BUCKET?endpoint=URL", scheme)
	}
	if !strings.HasPrefix(rest, "//") {
		return nil, fmt.Errorf("store URL does not start with a scheme; write %s", forms)
	}
	return nil, fmt.Errorf("store URL has the unknown scheme %q; write %s", scheme, forms)
}

// openLocal takes the directory as written, without URL escapes.
func openLocal(dir string) (store.Store, error) {
	var err error
	switch dir = strings.TrimSpace(dir); {
	case dir == "":
		dir, err = localstore.DefaultDir()
	case strings.HasPrefix(dir, "///"):
		dir = dir[2:]
	case strings.HasPrefix(dir, "//"):
		err = errors.New("local://DIR is ambiguous; write local:/DIR for an absolute path or local:DIR for a relative one")
	case dir == "~" || strings.HasPrefix(dir, "~/"):
		// No shell expands a tilde after "local:", and a directory named "~"
		// would be another ID space in every working directory.
		var home string
		home, err = os.UserHomeDir()
		dir = filepath.Join(home, dir[1:])
	}
	if err != nil {
		return nil, err
	}
	return localstore.Open(dir)
}

// badURL adds no words, since its cause already speaks of the URL.
type badURL struct{ cause error }

func (e badURL) Error() string {
	return strings.TrimPrefix(e.cause.Error(), store.ErrUnusable.Error()+": ")
}

func (e badURL) Unwrap() []error { return []error{e.cause, ErrBadURL, store.ErrUnusable} }
