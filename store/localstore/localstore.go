// Package localstore keeps Firn's records in one file on this host.
//
// Any number of processes on the host may share the directory: each call
// locks the file only while it runs, and each write is synced. The directory
// must be on a local disk that outlasts the processes. Two directories are two
// ID spaces, whose IDs collide unless their worker ranges are disjoint.
package localstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

const fileName = "firn.db"

// Store is a [store.Store] in a bbolt file. It reports no clock, because its
// clock is the caller's own.
type Store struct {
	path   string
	uptime func() time.Duration
	closed atomic.Bool

	// turn admits one call at a time, and guards the fields below.
	turn chan struct{}
	// seen says that the file has existed, so that its absence is a loss.
	seen      bool
	dirSynced bool
	// unpaid is what calls must pay off before the next check of the file; see checkPace.
	unpaid int64
	// place is this store's place in the queue of processes, if it has one.
	place chan func()
}

// DefaultDir returns the directory that the firn command uses when it is
// given no store: $XDG_STATE_HOME/firn if that variable is set, and otherwise
// ~/.local/state/firn, ~/Library/Application Support/firn on macOS, or
// %LocalAppData%\firn on Windows.
func DefaultDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "firn"), nil
	}
	base, below := os.UserHomeDir, ".local/state"
	switch runtime.GOOS {
	case "darwin":
		below = "Library/Application Support"
	case "windows":
		base, below = os.UserCacheDir, ""
	}
	dir, err := base()
	if err != nil {
		return "", fmt.Errorf("no state directory for the local store: %w; set XDG_STATE_HOME or name a directory", err)
	}
	return filepath.Join(dir, below, "firn"), nil
}

// Open returns the store in dir. The first write creates the directory and
// the file; until then the store reads as empty. Open refuses a network file system.
func Open(dir string) (*Store, error) {
	if dir == "" {
		return nil, fmt.Errorf("%w: the local store needs a directory", store.ErrUnusable)
	}
	// A later change of the working directory must not change the store.
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("%w: local store: %w", store.ErrUnusable, err)
	}
	switch info, err := os.Stat(dir); {
	case err == nil && !info.IsDir():
		return nil, fmt.Errorf("%w: %s is a file; the local store takes the directory that holds %s", store.ErrUnusable, dir, fileName)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w: local store: %w", store.ErrUnusable, err)
	}
	path := filepath.Join(dir, fileName)
	if kind := networkFileSystem(nearestExisting(path)); kind != "" {
		return nil, fmt.Errorf("%w: %s is on %s, where locks are not dependable and IDs could repeat; "+
			"use a directory on a local disk, or a networked store. If %s exists, stop its users and move it there",
			store.ErrUnusable, dir, kind, fileName)
	}
	return &Store{path: path, uptime: uptime, turn: make(chan struct{}, 1)}, nil
}

// DefaultTTL implements [store.TTLAdvisor]. With no network to fail, a short
// lease costs little and frees a crashed process's worker sooner.
func (*Store) DefaultTTL() time.Duration { return 3 * time.Second }

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	return call(ctx, s, req.Validate(), func() (store.GetResult, error) { return s.get(ctx, req.Key) })
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	return call(ctx, s, req.Validate(), func() (res store.ListResult, err error) {
		res.Paged = req.IsPage()
		if !res.Paged {
			req.After = ""
		}
		res.Lineage, err = s.view(ctx, func(records *bolt.Bucket) error {
			for name, raw := range children(records, req.Prefix, req.After) {
				if raw == nil {
					continue
				}
				if req.Limit > 0 && len(res.Entries) == req.Limit {
					res.Partial = true
					break
				}
				entry, err := s.entry(req.Prefix+name, raw)
				if err != nil {
					return err
				}
				res.Entries = append(res.Entries, entry)
			}
			return nil
		})
		return res, err
	})
}

// Roots implements [store.RootLister].
func (s *Store) Roots(ctx context.Context) ([]string, error) {
	return call(ctx, s, nil, func() ([]string, error) {
		roots := map[string]bool{}
		_, err := s.view(ctx, func(records *bolt.Bucket) error {
			for root := range children(records, "", "") {
				roots[root] = true
			}
			return nil
		})
		return slices.Collect(maps.Keys(roots)), err
	})
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	// A random version cannot come back even if an old copy of the file does.
	next := item{Version: store.Version(rand.Text()), Value: string(req.Value)}
	return call(ctx, s, req.Validate(), func() (store.SwapResult, error) {
		// Only a reader can check the file before bbolt trusts it.
		found, err := s.get(ctx, req.Key)
		if err == nil && found.Entry.Version != req.Version {
			err = store.ErrConflict
		}
		res := store.SwapResult{Version: next.Version, TTL: req.TTL}
		if err == nil {
			res.Lineage, err = s.write(ctx, req.Key, req.Version, next, req.TTL)
		}
		return res, err
	})
}

// Examine implements [store.Examiner]. It checks the whole file, and reports one
// that is filling up, and a directory that will not last or may not be written.
func (s *Store) Examine(ctx context.Context) ([]store.Finding, error) {
	return call(ctx, s, nil, func() ([]store.Finding, error) {
		found := inspectPath(s.path)
		s.unpaid = 0
		_, err := s.view(ctx, func(records *bolt.Bucket) error {
			if size := records.Tx().Size(); size > maxFileSize*3/4 {
				found = append(found, store.Finding{
					Kind:   store.FindingCapacity,
					Cause:  fmt.Sprintf("the file uses %d of the %d MiB that it may", size>>20, maxFileSize>>20),
					Remedy: "move the namespace to a networked store",
				})
			}
			return nil
		})
		return found, err
	})
}

// ServerID implements [store.ServerNamer]. Each directory is a server of its own.
func (s *Store) ServerID(ctx context.Context) (string, error) {
	return call(ctx, s, nil, func() (string, error) {
		dir, err := filepath.EvalSymlinks(filepath.Dir(s.path))
		if errors.Is(err, fs.ErrNotExist) {
			return "local:" + filepath.Dir(s.path), nil
		}
		return "local:" + dir, err
	})
}

// closeWait bounds the wait of Close for a stuck disk.
const closeWait = 2 * time.Second

// Close makes every later call fail. It waits up to two seconds for a call
// whose caller has given up, so that the directory can then be removed.
func (s *Store) Close() error {
	if s == nil || s.closed.Swap(true) || s.turn == nil {
		return nil
	}
	select {
	case s.turn <- struct{}{}:
		<-s.turn
	case <-time.After(closeWait):
	}
	return nil
}

// call runs op in a goroutine, so that a stuck disk cannot hold the caller
// past its context, and turns a fault in the mapped file into an error.
func call[R any](ctx context.Context, s *Store, invalid error, op func() (R, error)) (R, error) {
	var none, result R
	switch {
	case invalid != nil:
		return none, invalid
	case s == nil || s.turn == nil || s.closed.Load():
		return none, fmt.Errorf("%w: the local store is not open", store.ErrUnusable)
	case ctx == nil:
		return none, errs.ErrNilContext
	case ctx.Err() != nil:
		return none, ctx.Err()
	}
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return none, s.busy(ctx)
	}
	leave := s.awaitPlace(ctx)
	if leave == nil {
		<-s.turn
		return none, s.busy(ctx)
	}
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if fault := recover(); fault != nil {
				err = damage(fmt.Sprint(fault))
			}
			<-s.turn
			done <- err
		}()
		debug.SetPanicOnFault(true)
		defer leave()
		result, err = op()
	}()
	select {
	case err := <-done:
		if err != nil {
			return none, s.explain(ctx, err)
		}
		return result, nil
	case <-ctx.Done():
		return none, s.busy(ctx)
	}
}
