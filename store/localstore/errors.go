package localstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/firnid/firn/store"
)

// damage says what is wrong with the file.
type damage string

func (d damage) Error() string { return string(d) }

func (s *Store) busy(ctx context.Context) error {
	return fmt.Errorf("local store %s is locked by another process, or its disk is slow: %w", s.path, ctx.Err())
}

// explain adds the remedy to an error, and marks those that waiting will not cure.
func (s *Store) explain(ctx context.Context, err error) error {
	var (
		damaged damage
		remedy  string
	)
	// bbolt flattens some system errors into text.
	is := func(errno syscall.Errno) bool {
		return errors.Is(err, errno) || strings.HasSuffix(err.Error(), errno.Error())
	}
	switch {
	case errors.Is(err, store.ErrConflict), errors.Is(err, store.ErrUnusable):
		return err
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return s.busy(ctx)
	case errors.As(err, &damaged):
		return fmt.Errorf("%w: local store %s is damaged (%w) and was left as it is. "+
			"To start again, stop its users, move the file away, "+
			"and set a floor above the highest ID in use with `firn namespace create --floor`",
			store.ErrUnusable, s.path, err)
	case is(errDiskFull), is(syscall.EDQUOT):
		remedy = "the disk is full; free some space"
	case is(syscall.EROFS), errors.Is(err, fs.ErrPermission):
		remedy = "make the directory and the file writable for this user, or name another directory"
	case errors.Is(err, bolterrors.ErrMaxSizeReached):
		remedy = fmt.Sprintf("its limit is %d MiB; use a networked store for this many records", maxFileSize>>20)
	case is(syscall.ENOTDIR), is(syscall.ENOENT), is(syscall.EEXIST):
		remedy = "name another directory"
	default:
		return fmt.Errorf("local store %s: %w", s.path, err)
	}
	return fmt.Errorf("%w: local store %s: %w: %s", store.ErrUnusable, s.path, err, remedy)
}
