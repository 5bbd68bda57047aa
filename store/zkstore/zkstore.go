// Package zkstore keeps Firn's records in ZooKeeper.
//
// Each key is a persistent node, and its lease is an ephemeral child of that
// node. The lease lasts as long as the session timeout that the server grants,
// which by default lies between 4 s and 40 s whatever was asked for.
package zkstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/firnid/firn/store"
)

const (
	defaultRoot = "/firn"
	// listWidth is how many reads a listing keeps in flight.
	listWidth = 64
	// partialKeys is how many a listing reads once it is past its limit.
	partialKeys = 12
)

// Options adjusts a [Store].
type Options struct {
	// Logger receives warnings. Nil means [slog.Default].
	Logger *slog.Logger

	// Root is the node under which the records live. Empty means "/firn". A
	// path in the URL wins over it.
	Root string

	// ACL is given to every node that the store creates. Nil means all rights
	// for the URL's user if it has one, and otherwise for everybody.
	ACL []zk.ACL
}

// Store is a [store.Store] in ZooKeeper.
type Store struct {
	root     string
	acl      []zk.ACL
	sessions sessions
	leases   *expirer
}

// New returns a store on a connection that the caller owns. It does no I/O.
//
// Every lease is granted for sessionTimeout, which must be the timeout that the
// server granted to conn: the one asked for, if that lies within the server's
// minSessionTimeout and maxSessionTimeout. The client does not reveal it, so
// prefer [Open], which learns it from the server. With too long a value a rival
// may claim a worker before its holder is fenced; IDs stay unique even so.
func New(conn *zk.Conn, sessionTimeout time.Duration, opts Options) (*Store, error) {
	switch {
	case conn == nil:
		return nil, fmt.Errorf("%w: zkstore.New needs a connection", store.ErrUnusable)
	case sessionTimeout <= 0:
		return nil, fmt.Errorf("%w: zkstore.New needs the connection's session timeout, not %v", store.ErrUnusable, sessionTimeout)
	}
	return newStore(&borrowed{conn: conn, timeout: sessionTimeout}, opts)
}

func newStore(sessions sessions, opts Options) (*Store, error) {
	root, err := cleanRoot(opts.Root)
	if err != nil {
		return nil, err
	}
	if len(opts.ACL) == 0 {
		opts.ACL = zk.WorldACL(zk.PermAll)
	}
	return &Store{root: root, acl: opts.ACL, sessions: sessions, leases: newExpirer(sessions)}, nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	if err := cmp.Or(s.made(), req.Validate()); err != nil {
		return store.GetResult{}, err
	}
	return call(ctx, s, 0, func(ses session) (store.GetResult, error) {
		if err := s.sync(ses); err != nil {
			return store.GetResult{}, err
		}
		entry, err := s.read(ses, req.Key)
		return store.GetResult{Entry: entry}, err
	})
}

// List implements [store.Store]. ZooKeeper needs one request for each key.
func (s *Store) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	if err := cmp.Or(s.made(), req.Validate()); err != nil {
		return store.ListResult{}, err
	}
	return call(ctx, s, 0, func(ses session) (store.ListResult, error) {
		if err := s.sync(ses); err != nil {
			return store.ListResult{}, err
		}
		names, _, err := ses.client().Children(s.root + "/" + strings.TrimSuffix(req.Prefix, "/"))
		if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return store.ListResult{}, err
		}
		keys := keysOf(req.Prefix, names)
		most := min(req.Limit, partialKeys)
		if req.IsPage() {
			keys, most = slices.DeleteFunc(keys, func(key string) bool { return key <= req.After }), req.Limit
			slices.Sort(keys)
		}
		partial := req.Limit > 0 && len(keys) > req.Limit
		if partial {
			keys = keys[:most]
		}
		entries, err := s.readAll(ctx, ses, keys)
		return store.ListResult{Entries: entries, Partial: partial, Paged: req.IsPage()}, err
	})
}

// Roots implements [store.RootLister]. A root whose records were deleted by hand
// is listed until its own node is deleted too.
func (s *Store) Roots(ctx context.Context) ([]string, error) {
	if err := s.made(); err != nil {
		return nil, err
	}
	return call(ctx, s, 0, func(ses session) ([]string, error) {
		if err := s.sync(ses); err != nil {
			return nil, err
		}
		names, _, err := ses.client().Children(s.root)
		if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return nil, err
		}
		return rootsOf(names), nil
	})
}

// ServerID implements [store.ServerNamer].
func (s *Store) ServerID(ctx context.Context) (string, error) {
	if err := s.made(); err != nil {
		return "", err
	}
	return call(ctx, s, 0, func(ses session) (string, error) {
		members, _, err := ses.client().Get("/zookeeper/config")
		switch {
		case errors.Is(err, zk.ErrNoNode), errors.Is(err, zk.ErrNoAuth):
			return "", nil
		case err != nil:
			return "", err
		case len(members) > 0:
			return fmt.Sprintf("zookeeper:%x", sha256.Sum256(members)), nil
		}
		// A standalone server lists no members. Its session IDs are the
		// millisecond of its start, followed by a count of 16 bits.
		return fmt.Sprintf("zookeeper:%x", ses.client().SessionID()>>16), nil
	})
}

// Swap implements [store.Store]. The TTL that it grants is a session timeout.
func (s *Store) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	if err := cmp.Or(s.made(), req.Validate()); err != nil {
		return store.SwapResult{}, err
	}
	// The write may still be queued after the caller has gone.
	req.Value = slices.Clone(req.Value)
	return call(ctx, s, req.TTL, func(ses session) (store.SwapResult, error) { return s.swap(ctx, ses, req) })
}

// Close closes the connections that the store opened. Leases that it took run
// to their end.
func (s *Store) Close() error {
	if s.made() == nil {
		s.sessions.close(s.leases.close())
	}
	return nil
}

func (s *Store) made() error {
	if s == nil || s.sessions == nil {
		return fmt.Errorf("%w: a zkstore.Store must come from Open or New", store.ErrUnusable)
	}
	return nil
}

// sync makes the session's server catch up with the leader.
func (s *Store) sync(ses session) error {
	_, err := ses.client().Sync(s.root)
	return err
}

func (s *Store) read(ses session, key string) (store.Entry, error) {
	value, stat, err := ses.client().Get(s.path(key))
	if errors.Is(err, zk.ErrNoNode) {
		return store.Entry{Key: key}, nil
	}
	if err != nil {
		return store.Entry{}, err
	}
	return store.Entry{Key: key, Value: value, Version: versionOf(stat), Held: held(stat)}, nil
}

func (s *Store) readAll(ctx context.Context, ses session, keys []string) ([]store.Entry, error) {
	entries := make([]store.Entry, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	for first := range min(listWidth, len(keys)) {
		group.Go(func() (err error) {
			for i := first; i < len(keys) && err == nil; i += listWidth {
				if err = ctx.Err(); err == nil {
					entries[i], err = s.read(ses, keys[i])
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries, func(e store.Entry) bool { return e.Version == "" }), nil
}
