// Package s3store keeps Firn's records in a bucket of Amazon S3, or of a server
// that has S3's conditional writes.
//
// Each key is one object, PREFIX/records/KEY.json, and its ETag is the key's
// version. The server's clock judges when a lease ends. A bucket has no lineage.
package s3store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/firnid/firn/store"
)

const (
	// listWidth is how many reads a listing keeps in flight.
	listWidth = 64
	// partialKeys is how many records a listing reads once it is past its limit.
	partialKeys = 12
	// pageSize is the most names that S3 puts in one reply.
	pageSize = 1000
	// swapAttempts bounds the repeats of a write that the server turned away undecided.
	swapAttempts = 3
)

// Store is a [store.Store] in a bucket.
type Store struct {
	// name stands for the store in errors, and server for its server.
	name, server   string
	bucket, prefix string

	// reader repeats a request that fails. writer never does: the repeat of a
	// write that has landed would be reported as a conflict.
	reader, writer *minio.Core
	connections    *http.Transport
	closed         atomic.Bool
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	return call(ctx, s, req.Validate(), func(ctx context.Context) (store.GetResult, error) {
		entry, err := s.read(ctx, s.objectName(req.Key))
		entry.Key = req.Key
		return store.GetResult{Entry: entry, Now: serverTime(ctx)}, err
	})
}

// List implements [store.Store]. A bucket needs one request for each key.
func (s *Store) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	return call(ctx, s, req.Validate(), func(ctx context.Context) (store.ListResult, error) {
		if req.IsPage() {
			return s.page(ctx, req)
		}
		keys, err := s.keysBelow(ctx, req.Prefix, "", req.Limit)
		if err != nil {
			return store.ListResult{}, err
		}
		partial := req.Limit > 0 && len(keys) > req.Limit
		if partial {
			keys = keys[:min(req.Limit, partialKeys)]
		}
		entries, err := s.readAll(ctx, keys)
		return store.ListResult{Entries: entries, Partial: partial, Now: serverTime(ctx)}, err
	})
}

// Roots implements [store.RootLister].
func (s *Store) Roots(ctx context.Context) ([]string, error) {
	return call(ctx, s, nil, func(ctx context.Context) ([]string, error) {
		var roots []string
		err := s.eachName(ctx, "", "", pageSize, func(name string) bool {
			root := strings.TrimSuffix(strings.TrimSuffix(name, "/"), recordSuffix)
			if isKey(root) {
				roots = append(roots, root)
			}
			return true
		})
		slices.Sort(roots)
		return slices.Compact(roots), err
	})
}

// Swap implements [store.Store]. It rounds the TTL up to whole seconds.
func (s *Store) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	body := newObject(string(req.Value), req.TTL)
	return call(ctx, s, req.Validate(), func(ctx context.Context) (store.SwapResult, error) {
		version, err := s.swap(ctx, s.objectName(req.Key), req.Version, body)
		return store.SwapResult{Version: version, TTL: body.ttl(), Now: serverTime(ctx)}, err
	})
}

// ServerID implements [store.ServerNamer]. On Amazon S3 each bucket counts as a
// server. Elsewhere the endpoint does, since S3 has no way to ask a server's name.
func (s *Store) ServerID(ctx context.Context) (string, error) {
	return call(ctx, s, nil, func(context.Context) (string, error) { return "s3:" + s.server, nil })
}

// Close closes the store's connections. Leases that it took run to their end.
func (s *Store) Close() error {
	if s != nil && s.connections != nil {
		s.closed.Store(true)
		s.connections.CloseIdleConnections()
	}
	return nil
}

func (s *Store) swap(ctx context.Context, name string, version store.Version, body object) (store.Version, error) {
	for attempt := 1; ; attempt++ {
		// Some releases of MinIO let If-Match pass if the object is absent,
		// which would hide a deleted record from its holder. So look first.
		if version != "" {
			present, err := s.read(ctx, name)
			if err != nil {
				return "", err
			}
			if present.Version != version {
				return "", store.ErrConflict
			}
		}
		written, err := s.write(ctx, name, version, body)
		if !errors.Is(err, errRace) || attempt == swapAttempts {
			return written, err
		}
	}
}

func (s *Store) page(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	keys, err := s.keysBelow(ctx, req.Prefix, req.After, req.Limit)
	if err != nil {
		return store.ListResult{}, err
	}
	partial := len(keys) > req.Limit
	if partial {
		// S3 lists "a-b.json" before "a.json", so a key that belongs on this
		// page may be still to come. It can only be a part of the last one.
		last := keys[len(keys)-1]
		for end := len(req.Prefix) + 1; end < len(last); end++ {
			if last[end] == '-' && last[:end] > req.After {
				keys = append(keys, last[:end])
			}
		}
	}
	slices.Sort(keys)
	entries, err := s.readAll(ctx, keys)
	entries = entries[:min(len(entries), req.Limit)]
	return store.ListResult{Entries: entries, Partial: partial, Paged: true, Now: serverTime(ctx)}, err
}

// keysBelow returns the keys directly below a prefix that are above the key
// after. If limit is positive, it stops at one more than that.
func (s *Store) keysBelow(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	page := pageSize
	if limit > 0 && limit < pageSize {
		page = limit + 1
	}
	var keys []string
	err := s.eachName(ctx, prefix, after, page, func(name string) bool {
		key, isRecord := strings.CutSuffix(name, recordSuffix)
		if isRecord && isKey(key) && key > after {
			keys = append(keys, key)
		}
		return limit <= 0 || len(keys) <= limit
	})
	return keys, err
}

// eachName passes each object and folder directly below a prefix to visit, until that returns false.
func (s *Store) eachName(ctx context.Context, prefix, after string, page int, visit func(name string) bool) error {
	options := minio.ListObjectsOptions{Prefix: s.recordsPrefix() + prefix, MaxKeys: page, FetchOwner: new(false)}
	if after > prefix {
		options.StartAfter = s.recordsPrefix() + after
	}
	for listed := range s.reader.ListObjectsIter(ctx, s.bucket, options) {
		if listed.Err != nil {
			return listed.Err
		}
		if !visit(strings.TrimPrefix(listed.Key, s.recordsPrefix())) {
			return nil
		}
	}
	// The library cuts a listing short without an error when the context ends.
	return ctx.Err()
}

func (s *Store) readAll(ctx context.Context, keys []string) ([]store.Entry, error) {
	entries := make([]store.Entry, len(keys))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(listWidth)
	for i, key := range keys {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() (err error) {
			entries[i], err = s.read(groupCtx, s.objectName(key))
			entries[i].Key = key
			return err
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries, func(e store.Entry) bool { return e.Version == "" }), nil
}

func isKey(name string) bool { return store.GetRequest{Key: name}.Validate() == nil }

func (s *Store) made() error {
	switch {
	case s == nil || s.reader == nil:
		return fmt.Errorf("%w: an s3store.Store must come from Open", store.ErrUnusable)
	case s.closed.Load():
		return fmt.Errorf("%w: %s is closed", store.ErrUnusable, s.name)
	}
	return nil
}

// serverTime is the best guess at the server's clock, which replies cut to whole seconds.
func serverTime(ctx context.Context) time.Time {
	date := ctx.Value(dateKey{}).(*atomic.Int64).Load()
	return time.Unix(date, int64(time.Second/2))
}
