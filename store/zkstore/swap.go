package zkstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/firnid/firn/store"
)

// swapAttempts bounds the retries of a swap whose version still matched. One
// retry covers each cause: a missing parent, or a lease that ended meanwhile.
const swapAttempts = 3

// write is the transaction that carries out one swap.
type write struct {
	ops      []any // as zk.Conn.Multi takes them
	setData  int   // the index of the operation that sets the value
	replaces []string
}

func (s *Store) swap(ctx context.Context, ses session, req store.SwapRequest) (store.SwapResult, error) {
	node := s.path(req.Key)
	for attempt := 1; ; attempt++ {
		w, err := s.prepare(ses, node, req)
		if err != nil {
			return store.SwapResult{}, err
		}
		if err := ctx.Err(); err != nil {
			return store.SwapResult{}, err
		}
		res, err := s.commit(ses, node, w, req.TTL > 0)
		switch {
		case errors.Is(err, zk.ErrNodeExists), errors.Is(err, zk.ErrBadVersion):
			return store.SwapResult{}, store.ErrConflict
		case !errors.Is(err, zk.ErrNoNode) || attempt == swapAttempts:
			return res, err
		case req.Version == "":
			if err := s.createPath(ses, path.Dir(node)); err != nil {
				return store.SwapResult{}, err
			}
		}
	}
}

// prepare builds a transaction that succeeds only on the version in req.
func (s *Store) prepare(ses session, node string, req store.SwapRequest) (write, error) {
	if req.Version == "" {
		return write{setData: 2, ops: []any{
			&zk.CreateRequest{Path: node, Acl: s.acl},
			&zk.CreateRequest{Path: node + "/" + originPrefix + rand.Text(), Acl: s.acl},
			// Unlike a create, this returns the node's version.
			&zk.SetDataRequest{Path: node, Data: req.Value},
		}}, nil
	}

	children, stat, err := childrenAt(ses, node, req.Version)
	if errors.Is(err, store.ErrConflict) {
		// The version may have come from a server that is further on.
		if err = s.sync(ses); err == nil {
			children, stat, err = childrenAt(ses, node, req.Version)
		}
	}
	if err != nil {
		return write{}, err
	}
	return replacing(node, req.Value, children, stat)
}

// anyVersion turns a version check off.
const anyVersion = -1

// replacing builds the transaction that overwrites a record in the state given.
func replacing(node string, value []byte, children []string, stat *zk.Stat) (write, error) {
	if stat.Version == anyVersion {
		return write{}, fmt.Errorf("%w: ZooKeeper node %s has been written 2^32 times, and its version no longer guards a write; set it once by hand, to the value that it has",
			store.ErrUnusable, node)
	}
	w := write{ops: []any{&zk.SetDataRequest{Path: node, Data: value, Version: stat.Version}}}
	origins := 0
	for _, name := range children {
		child := node + "/" + name
		if strings.HasPrefix(name, originPrefix) {
			origins++
			w.ops = append(w.ops, &zk.CheckVersionRequest{Path: child, Version: anyVersion})
		} else {
			w.replaces = append(w.replaces, child)
			w.ops = append(w.ops, &zk.DeleteRequest{Path: child, Version: anyVersion})
		}
	}
	if origins != 1 {
		return write{}, fmt.Errorf("%w: ZooKeeper node %s has %d children named %s..., where Firn writes one; restore it, or use another path",
			store.ErrUnusable, node, origins, originPrefix)
	}
	return w, nil
}

// childrenAt reads a record's children, provided that it has the given version.
func childrenAt(ses session, node string, version store.Version) ([]string, *zk.Stat, error) {
	children, stat, err := ses.client().Children(node)
	if errors.Is(err, zk.ErrNoNode) || err == nil && versionOf(stat) != version {
		return nil, nil, store.ErrConflict
	}
	return children, stat, err
}

func (s *Store) commit(ses session, node string, w write, hold bool) (store.SwapResult, error) {
	lease := node + "/" + leasePrefix + rand.Text()
	if hold {
		w.ops = append(w.ops, &zk.CreateRequest{Path: lease, Acl: s.acl, Flags: zk.FlagEphemeral})
		if err := s.leases.expect(lease); err != nil {
			return store.SwapResult{}, err
		}
	}
	replies, err := ses.client().Multi(w.ops...)
	var ttl time.Duration
	switch {
	case !hold:
	case err != nil && len(replies) > 0, errors.Is(err, zk.ErrNoServer): // refused, or never sent
		s.leases.forget(lease)
	default: // also when the outcome is unknown
		ttl = ses.granted()
		s.leases.endAfter(lease, ttl)
	}
	if err != nil {
		return store.SwapResult{}, err
	}
	for _, old := range w.replaces {
		s.leases.forget(old)
	}
	if len(replies) != len(w.ops) || replies[w.setData].Stat == nil {
		return store.SwapResult{}, errors.New("the reply to a transaction is incomplete")
	}
	stat := replies[w.setData].Stat
	return store.SwapResult{Version: versionOf(stat), TTL: ttl, Now: time.UnixMilli(stat.Mtime)}, nil
}

// createPath works upwards, so that it needs no rights on nodes that exist.
func (s *Store) createPath(ses session, node string) error {
	_, err := ses.client().Create(node, nil, zk.FlagPersistent, s.acl)
	if errors.Is(err, zk.ErrNoNode) && path.Dir(node) != "/" {
		if err = s.createPath(ses, path.Dir(node)); err == nil {
			_, err = ses.client().Create(node, nil, zk.FlagPersistent, s.acl)
		}
	}
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}
