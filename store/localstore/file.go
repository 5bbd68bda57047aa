package localstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
)

const (
	// maxFileSize has room for over 50,000 records.
	maxFileSize = 64 << 20
	// growthStep is small, because bbolt refuses a step that would pass the limit.
	growthStep = 256 << 10
	// minFileSize is the four pages that every bbolt file starts with.
	minFileSize = 4 * 4096
)

func (s *Store) exists() (bool, error) {
	// A link to a disk that is not mounted is not an absent file.
	_, err := os.Lstat(s.path)
	switch {
	case err == nil:
		s.seen = true
		return true, nil
	case !errors.Is(err, fs.ErrNotExist):
		return false, err
	case s.seen:
		return false, fmt.Errorf("%w: local store %s was removed while in use; put it back", store.ErrUnusable, s.path)
	}
	return false, nil
}

// nearestExisting returns the path or, while that is absent, its nearest directory.
func nearestExisting(path string) string {
	for path != filepath.Dir(path) {
		if _, err := os.Stat(path); err == nil {
			break
		}
		path = filepath.Dir(path)
	}
	return path
}

// create makes the file if it is absent. The file appears whole or not at
// all, so that an empty one is always damage and never a fresh start.
func (s *Store) create() error {
	dir := filepath.Dir(s.path)
	if !s.seen {
		if err := makeDir(dir); err != nil {
			return err
		}
		draft, err := os.CreateTemp(dir, fileName+".new-*")
		if err != nil {
			return err
		}
		defer os.Remove(draft.Name())
		if err := errors.Join(draft.Close(), fill(draft.Name())); err != nil {
			return err
		}
		// Unlike a rename, a link never replaces the file of a quicker process.
		if err := os.Link(draft.Name(), s.path); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%w: the local store needs a file system with hard links: %w", store.ErrUnusable, err)
		}
		s.seen = true
	}
	// Whoever created the file may have died before its name was durable.
	if !s.dirSynced {
		if err := syncDir(dir); err != nil {
			return err
		}
		s.dirSynced = true
	}
	return nil
}

func fill(path string) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoGrowSync: true})
	if err != nil {
		return err
	}
	return errors.Join(db.Update(initialize), db.Close())
}

// makeDir is a durable os.MkdirAll. It syncs the parents that it finds too,
// since whoever made them may have died before doing so.
func makeDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if err := syncDir(filepath.Dir(dir)); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
			return err
		}
	}
	return nil
}

// transact opens and locks the file for one transaction, and returns its lineage.
func (s *Store) transact(ctx context.Context, write bool, body func(*bolt.Tx, *os.File) error) (string, error) {
	var file *os.File
	options := bolt.Options{
		ReadOnly: !write,
		// bbolt's own wait for the lock is coarse and knows no context.
		Timeout:      time.Nanosecond,
		MaxSize:      maxFileSize + growthStep,
		NoStatistics: true,
		OpenFile: func(path string, flag int, _ fs.FileMode) (f *os.File, err error) {
			file, err = openExisting(path, flag)
			return file, err
		},
	}
	system, backoff := host.NewSystem(), host.Backoff{Limit: 16 * time.Millisecond}
	for ctx.Err() == nil {
		db, err := bolt.Open(s.path, 0, &options)
		switch {
		case errors.Is(err, bolterrors.ErrTimeout):
			_ = backoff.Wait(ctx, system) // the loop sees the context end
			continue
		case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum), errors.Is(err, bolterrors.ErrVersionMismatch):
			return "", damage("its header is not valid")
		case err != nil:
			return "", err
		}
		defer db.Close()
		db.AllocSize = growthStep
		if write {
			return lineage(file), db.Update(func(tx *bolt.Tx) error { return body(tx, file) })
		}
		return lineage(file), db.View(func(tx *bolt.Tx) error { return body(tx, file) })
	}
	return "", ctx.Err()
}

// openExisting keeps bbolt from starting afresh on a missing or empty file.
func openExisting(path string, flag int) (*os.File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, damage("it is not a regular file")
	case info.Size() < max(minFileSize, 2*int64(os.Getpagesize())):
		return nil, damage(fmt.Sprintf("it is cut short at %d bytes", info.Size()))
	case info.Size() > 2*maxFileSize:
		return nil, damage(fmt.Sprintf("it has %d bytes, more than Firn ever writes", info.Size()))
	}
	return os.OpenFile(path, flag&^os.O_CREATE, 0)
}

// awaitPlace waits for this process's turn at the directory, and returns nil if
// ctx ends first. The next call then inherits the place, so that retries with
// short deadlines still reach the front of a long queue.
func (s *Store) awaitPlace(ctx context.Context) (leave func()) {
	for leave == nil {
		if s.place == nil {
			s.place = make(chan func())
			go func(place chan<- func()) {
				defer close(place)
				leave := queue(filepath.Dir(s.path))
				select {
				case place <- leave:
				case <-time.After(time.Millisecond): // Nobody wants it any more.
					leave()
				}
			}(s.place)
		}
		select {
		case leave = <-s.place:
			s.place = nil
		case <-ctx.Done():
			return nil
		}
	}
	return leave
}
