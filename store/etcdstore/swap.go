package etcdstore

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/firnid/firn/store"
)

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	if err := req.Validate(); err != nil {
		return store.SwapResult{}, err
	}
	var res store.SwapResult
	err := s.do(ctx, func(ctx context.Context, c *clientv3.Client) (err error) {
		res, err = s.swap(ctx, c, req)
		if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			// The lease ended just before the transaction, which then did nothing.
			res, err = s.swap(ctx, c, req)
		}
		return err
	})
	return res, err
}

func (s *Store) swap(ctx context.Context, c *clientv3.Client, req store.SwapRequest) (store.SwapResult, error) {
	record, marker := s.records+req.Key, s.markers+req.Key
	conditions, ok := unchanged(record, req.Version)
	if !ok {
		return store.SwapResult{}, store.ErrConflict
	}
	l := s.leases.take(req.Key, req.Version)
	mark := clientv3.OpDelete(marker)
	if req.TTL > 0 && l.id == clientv3.NoLease {
		// Most claims in a crowd lose. A read tells them so, where a grant, the
		// swap and a revocation would be three writes for etcd to sync.
		res, err := c.Txn(ctx).If(conditions...).Commit()
		if err != nil {
			return store.SwapResult{}, err
		}
		if !res.Succeeded {
			return store.SwapResult{}, store.ErrConflict
		}
	}
	if req.TTL > 0 {
		if err := l.extend(ctx, c, req.TTL); err != nil {
			s.leases.put(req.Key, req.Version, l)
			return store.SwapResult{}, err
		}
		mark = clientv3.OpPut(marker, "", clientv3.WithLease(l.id))
	} else {
		l = lease{}
	}
	look := clientv3.OpGet(marker)
	res, err := c.Txn(ctx).If(conditions...).Then(look, clientv3.OpPut(record, string(req.Value)), mark).Else(look).Commit()
	if err != nil {
		if !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			s.leases.put(req.Key, req.Version, l) // for the next attempt
		}
		return store.SwapResult{}, err
	}
	before := clientv3.NoLease
	for _, kv := range found(res, 0) {
		before = clientv3.LeaseID(kv.Lease)
	}
	if !res.Succeeded {
		// The marker is on this lease if an earlier attempt landed unseen.
		if l.id != before {
			revoke(ctx, c, l.id)
		}
		return store.SwapResult{}, store.ErrConflict
	}
	written := version(res.Header.GetRevision(), req.Value)
	s.leases.put(req.Key, written, l)
	if l.id != before {
		revoke(ctx, c, before)
	}
	s.watchHistory(c, res.Header.GetRevision())
	return store.SwapResult{Version: written, TTL: l.granted, Lineage: lineage(res.Header)}, nil
}

// revoke ends a lease that holds no key. If it fails, the lease runs out by itself.
func revoke(ctx context.Context, c *clientv3.Client, id clientv3.LeaseID) {
	if id != clientv3.NoLease {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, _ = c.Revoke(ctx, id)
	}
}

// lease is an etcd lease that serves one key.
type lease struct {
	id             clientv3.LeaseID
	asked, granted time.Duration
}

// extend starts the lease's time again, or replaces it with a new one. That
// proves nothing by itself: only the transaction that follows does.
func (l *lease) extend(ctx context.Context, c *clientv3.Client, ttl time.Duration) error {
	if l.id != clientv3.NoLease && l.asked == ttl {
		res, err := c.KeepAliveOnce(ctx, l.id)
		if err == nil {
			l.granted = time.Duration(res.TTL) * time.Second
		}
		if !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
	}
	*l = lease{}
	seconds := min(int64((ttl-1)/time.Second)+1, clientv3.MaxLeaseTTL)
	res, err := c.Grant(ctx, seconds)
	if err == nil {
		*l = lease{res.ID, ttl, time.Duration(res.TTL) * time.Second}
	}
	return err
}

// leaseCache remembers the lease of each key that this store holds. A lease
// goes with a version, so a swap that is bound to fail extends nobody's.
type leaseCache struct {
	mu    sync.Mutex
	byKey map[string]cachedLease
}

type cachedLease struct {
	lease
	version store.Version
}

// take removes the lease, so that no two swaps use it at once.
func (c *leaseCache) take(key string, v store.Version) lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached := c.byKey[key]
	if cached.version != v {
		return lease{}
	}
	delete(c.byKey, key)
	return cached.lease
}

func (c *leaseCache) put(key string, v store.Version, l lease) {
	if l.id == clientv3.NoLease {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey == nil {
		c.byKey = map[string]cachedLease{}
	}
	c.byKey[key] = cachedLease{l, v}
}
